"""The examples of docs/guides/architecture.md work, with nothing changed but the tables that the page names."""

import json
import re
import sys
import types

import numpy as np
import pandas as pd
import pytest

import samv_keras as samv
from samv_data.readers.formats import READERS, Reader
from samv_data.targets import TARGETS
from samv_keras.heads import HEADS
from samv_keras.layers.fusions import FUSIONS
from tests.helpers import DISTILLED, LEAN, ROOT, call_eagerly, make_data, make_views, tiny_model

PAGE = (ROOT / "docs" / "guides" / "architecture.md").read_text(encoding="utf-8")


def example(heading):
    """The code of one section, as a module."""
    section = PAGE.split(f"## Adding a {heading}\n")[1].split("\n## ")[0]
    module = types.ModuleType("example")
    exec("\n".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL)), vars(module))
    return module


@pytest.mark.slow
@pytest.mark.extended
def test_a_new_kind_of_target(tmp_path, monkeypatch):
    code = example("kind of target")
    monkeypatch.setitem(TARGETS, "counts", code.CountTarget)
    monkeypatch.setitem(HEADS, "counts", code.CountHead)
    views, classes = make_views(rows=120)
    rates = np.array([3, 20, 60])[classes]
    table = pd.concat([pd.DataFrame(view).add_prefix(f"{name}_") for name, view in views.items()], axis=1)
    table.assign(visits=np.random.default_rng(0).poisson(rates)).to_csv(tmp_path / "study.csv", index=False)
    data = samv.load_views(tmp_path / "study.csv", label="visits", task="counts")

    samv.tune(data, tmp_path / "run", trials=1, folds=1, **DISTILLED | LEAN | {"distill_epochs": 12})
    run = samv.load_run(tmp_path / "run")
    assert isinstance(run.model.head, code.CountHead) and "Residuals" in (run.path / "report.html").read_text("utf-8")
    assert np.median(np.abs(run.predict(run.read(tmp_path / "study.csv"))["visits"] / rates - 1)) < 0.2
    assert samv.export_tflite(run.model, tmp_path / "model.tflite", data).largest_difference < 1e-5
    assert samv.compare(data, tmp_path / "comparison", ["linear", "guess"], cv=2).summary["r2"].idxmax() == "linear"
    with pytest.raises(samv.InputError, match="count is negative"):
        tiny_model(samv.MultiViewData(views, -rates, task="counts"))


def test_a_new_fusion(monkeypatch):
    monkeypatch.setitem(FUSIONS, "sum", example("fusion").SumFusion)
    data = make_data(names="z")  # The sum of one view is its mean.
    summed, averaged = (call_eagerly(tiny_model(data, fusion=name), data) for name in ("sum", "mean"))
    np.testing.assert_allclose(summed, averaged, atol=1e-6)


def test_a_new_file_format(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "samv_data.readers.formats.json_arrays", example("file format"))
    monkeypatch.setitem(READERS, ".json", Reader("json_arrays"))
    views, y = make_views()
    (tmp_path / "study.json").write_text(json.dumps({"y": y.tolist()} | {key: x.tolist() for key, x in views.items()}))
    data = samv.load_views(tmp_path / "study.json")
    np.testing.assert_array_equal(data.views["m"], views["m"])
    assert data.y.tolist() == y.tolist()
