"""Sequencing counts, and adapting a model to another platform."""

import numpy as np
import pandas as pd
import pytest

import samv_keras as samv
from samv_keras.model.config import Config
from samv_keras.model.plan import plan_model
from samv_keras.model.rows import input_rows
from tests.helpers import call_eagerly, make_data, tiny_model, warnings_of

RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.poisson(
    np.exp(RANDOM.uniform(3, 8, 80) + RANDOM.normal(size=(60, 80)) / 2 + RANDOM.normal(size=(60, 1)))
)


def test_log_cpm_is_the_z_score_of_log_counts_per_million():
    scaling = samv.ViewScaling("log_cpm")
    scaling.adapt(COUNTS)
    totals = COUNTS.sum(axis=1, keepdims=True)
    logs = np.log2(1e6 * COUNTS / totals + 1e6 / totals.mean())
    for depth in (1, 7):
        np.testing.assert_allclose(scaling(depth * COUNTS), (logs - logs.mean(axis=0)) / logs.std(axis=0), atol=1e-3)
    with pytest.raises(samv.InputError, match="negative"):
        scaling.adapt(-COUNTS)


def test_auto_tells_read_counts_from_other_whole_numbers():
    views = {
        "reads": COUNTS,
        "pixels": RANDOM.integers(256, size=(60, 80)),
        "words": RANDOM.poisson(0.1, (60, 80)),
        "logs": np.log1p(COUNTS),
    }
    scalings = plan_model(samv.MultiViewData(views, np.arange(60) % 2), Config()).config.scaling
    assert scalings == {"reads": "log_cpm", "pixels": "standard", "words": "counts", "logs": "standard"}


def test_adapting_undoes_a_change_of_units_and_leaves_the_model_and_the_categories_alone():
    views = {name: pd.DataFrame(view - 20).add_prefix(name) for name, view in make_data().views.items()}
    views["z"]["sex"] = np.where(np.arange(60) % 3, "f", "m")
    model = tiny_model(samv.MultiViewData(views, make_data().y), bins=4, fusion="mean")
    moved = {name: view.apply(lambda x: x if x.name == "sex" else 30 * x - 500) for name, view in views.items()}
    expected = call_eagerly(model, views)
    assert "--adapt" in warnings_of(model.warn_of_drift, input_rows(model.schema, moved))
    np.testing.assert_allclose(call_eagerly(model.adapted_to(moved), moved), expected, atol=1e-4)
    assert np.abs(call_eagerly(model, moved) - expected).max() > 0.1

    few = samv.MultiViewData(moved)
    with pytest.warns(UserWarning, match="only 12 samples"):
        model.adapted_to(few[:12])
    with pytest.raises(samv.InputError, match="needs a cohort"):
        model.adapted_to(few[:2])
