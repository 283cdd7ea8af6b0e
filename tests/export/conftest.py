import runpy
import sys

import numpy as np
import pandas as pd
import pytest

import samv_keras as samv
from tests.helpers import ROOT, make_views, tiny_model


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """A model whose names no signature can carry, with categories, counts and a huge mean, and its two exports."""
    arrays, y = make_views(rows=40, names="zam", absent=0.3)
    random = np.random.default_rng(0)
    clinic = pd.DataFrame({"site": random.choice(["north", "south"], 40), "stamp": 1e6 + random.integers(99, size=40)})
    views = {
        "Gene expression (log2)": pd.DataFrame(arrays["z"], columns=list("pqrs")),
        "基因": arrays["a"],
        "present": arrays["m"],
        "head": clinic,
        "Head": random.poisson(0.1, (40, 200)),
    }
    data = samv.MultiViewData(views, np.array(["naïve", "=1+1", "ill"])[y])
    model, folder = tiny_model(data, encoder_units=(64, 8)), tmp_path_factory.mktemp("awkward")
    version = samv.export_saved_model(model, folder / "serving")
    return model, data, version, samv.export_tflite(model, folder / "model.tflite", data)


@pytest.fixture
def client_in_process(monkeypatch, capsys):
    """Runs a client with this process's imports, which is quick. Returns its output, or else its error."""
    monkeypatch.syspath_prepend(ROOT / "export")

    def run(name, *arguments, status=0):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        capsys.readouterr()
        if status == 0:
            runpy.run_module(name, run_name="__main__")
            return capsys.readouterr().out
        with pytest.raises(SystemExit) as raised:
            runpy.run_module(name, run_name="__main__")
        assert raised.value.code == status
        return capsys.readouterr().err

    return run
