"""Files that are read with the schema of a trained model."""

import numpy as np
import pandas as pd
import pytest

from samv_data import InputError, load_views
from tests.helpers import call_eagerly, tiny_model

IDS = [f"{row:03}" for row in range(1, 13)]
NUMBERS = np.arange(12) + 0.25


@pytest.fixture(scope="module")
def training_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    columns_by_table = {
        "base": {"u": NUMBERS, "v": NUMBERS},
        "x": {"stage": ["1", "2", "3b"] * 4, "c": NUMBERS},
        "labels": {"label": ["a", "b"] * 6},
    }
    for name, columns in columns_by_table.items():
        pd.DataFrame({"id": IDS, **columns}).to_csv(folder / f"{name}.csv", index=False)
    return load_views(folder, categorical="stage")


@pytest.fixture(scope="module")
def model(training_data):
    return tiny_model(training_data)


@pytest.fixture
def folder(tmp_path):
    """It has the view "base" of the third sample, with the features as rows and in another order."""
    (tmp_path / "base.csv").write_text("feature,003\nv,2.25\nu,2.25\n")
    return tmp_path


def test_the_schema_decides_the_orientation_and_the_columns(model, training_data, folder):
    (folder / "x.csv").write_text("c,id,stage,comment\n2.25,003,3b,fine\n")
    data = load_views(folder, schema=model.schema)
    assert data.ids.tolist() == ["003"]
    assert data.source.options == {}
    np.testing.assert_allclose(call_eagerly(model, data), call_eagerly(model, training_data[2]), atol=1e-6)


def test_a_missing_column_is_refused_or_imputed(model, folder):
    (folder / "x.csv").write_text("id,stage\n003,4\n")
    with pytest.raises(InputError, match=r"x.csv lacks the column 'c'.*--impute-missing"):
        load_views(folder, schema=model.schema)
    imputed = load_views(folder, schema=model.schema, impute_missing=True)
    unseen_stage_and_mean = {"base": np.full((1, 2), 2.25), "x": np.array([[-1, NUMBERS.mean()]])}
    np.testing.assert_allclose(call_eagerly(model, imputed), call_eagerly(model, unseen_stage_and_mean), atol=1e-6)
