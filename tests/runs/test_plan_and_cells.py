"""A run stores its plan, reads new data by an edited one, and writes its predictions back into a MuData object."""

import json

import numpy as np
import pandas as pd
import pytest

import samv_keras as samv
from tests.helpers import TINY, make_views, without_report

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


@pytest.fixture(autouse=True)
def no_reports():
    with without_report():
        yield


def test_a_run_stores_its_plan_and_reads_new_data_by_one_that_was_given(tmp_path):
    views, y = make_views()
    table = pd.concat([pd.DataFrame(view).add_prefix(name) for name, view in views.items()], axis=1).assign(kind=y)
    for name, rows in {"study.log": table, "new.log": table[:5].drop(columns="kind")}.items():
        rows.to_csv(tmp_path / name, sep="|", index_label="key")
    planned = {"table": "t", "file": "study.log", "format": "text", "separator": "|", "header": 1, "id": "key"}
    planned |= {"roles": {"label": "kind"}, "views": {name: f"{name}*" for name in views}}
    data = samv.load_views(tmp_path / "study.log", plan={"inputs": [planned]})

    run = samv.train(data, tmp_path / "run", epochs=1, **TINY)
    assert json.loads((run.path / "plan.json").read_bytes()) == data.source.plan
    assert run.own_data().ids.tolist() == data.ids.tolist()
    table[:5].to_csv(tmp_path / "plain.csv", index_label="key")  # The plan does not fit it.
    for name in ("new.log", "plain.csv"):
        pd.testing.assert_frame_equal(run.predict(run.read(tmp_path / name)), run.predict(data[:5]), atol=1e-6)


def test_predictions_go_back_into_obs_and_obsm(tmp_path):
    anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
    views, y = make_views()
    with pd.option_context("future.infer_string", False):
        cells = mudata.MuData({name: anndata.AnnData(view) for name, view in views.items()})
        cells.obs["kind"] = pd.Categorical(np.array(["cat", "dog", "eel"])[y])
    run = samv.train(cells, tmp_path / "run", epochs=1, **TINY)
    expected = run.model.predict(views, verbose=0)

    cells.obs = cells.obs.drop(columns="kind")
    run.annotate(cells)
    np.testing.assert_allclose(cells.obs.filter(like="samv_probability"), expected, atol=1e-5)
    assert cells.obs["samv_prediction"].cat.codes.tolist() == expected.argmax(axis=1).tolist()
    assert len(cells.obsm["X_samv"]) == len(y) and np.isfinite(cells.obsm["X_samv"]).all()
    cells.write(tmp_path / "annotated.h5mu")
    np.testing.assert_allclose(run.model.predict(cells, verbose=0), expected, atol=1e-5)
