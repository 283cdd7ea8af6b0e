from functools import partial
from unittest import mock

import keras
import keras_tuner
import numpy as np
import pytest

import samv_keras as samv
from samv_keras.model.rows import unpack_labelled
from samv_keras.training import pretraining
from samv_keras.training.calibration import fit_calibration
from samv_keras.training.recipe import fit_recipe
from tests.helpers import DISTILLED, EXTENDED, LEAN, TINY, assert_same_weights, make_data, record_calls, warnings_of

TRAIN, VALIDATION = make_data(), make_data(rows=30, seed=1)
SMALL = TINY | LEAN | {"batch_size": 32}
SPACE = {"learning_rate": [0.01, 0.03], "schedule": ["constant", "plateau"], "decay_rate": None, "plateau_epochs": None}
SEEN = []


class Watch(keras.callbacks.Callback):
    """KerasTuner copies its callbacks, so this one reports to the module."""

    def on_train_begin(self, logs=None):
        SEEN.append({"start": self.model.get_weights(), "rates": {}, "ends": []})

    def on_epoch_end(self, epoch, logs=None):
        SEEN[-1]["rates"][epoch] = logs["learning_rate"]
        SEEN[-1]["ends"].append(self.model.get_weights())


@pytest.mark.parametrize(
    "kind",
    ["RandomSearch", *(pytest.param(kind, marks=EXTENDED) for kind in ("BayesianOptimization", "GridSearch"))],
)
def test_a_stock_tuner_scores_on_the_rows_that_it_is_given(kind, tmp_path):
    hypermodel = samv.SAMVHyperModel(TRAIN, space=SPACE, epochs=3, **SMALL)
    tuner = getattr(keras_tuner, kind)(hypermodel, "val_loss", max_trials=3, directory=tmp_path, seed=1)
    tuner.search(TRAIN, validation_data=VALIDATION, verbose=0)
    assert [trial.status for trial in tuner.oracle.trials.values()] == ["COMPLETED"] * 3
    (best,), (model,) = tuner.oracle.get_best_trials(), tuner.get_best_models()
    assert model.config.learning_rate == best.hyperparameters["learning_rate"]
    assert model.test_on_batch(VALIDATION)[0] == pytest.approx(best.score, abs=1e-5)


@pytest.mark.slow
@pytest.mark.extended
def test_a_promoted_model_goes_on_from_its_weights_and_its_place_in_the_schedule(tmp_path, monkeypatch):
    calls = record_calls(monkeypatch, pretraining, "pretrain_encoders")
    options = SMALL | {"schedule": "exponential", "decay_epochs": 1, "decay_rate": 0.5, "pretrain_epochs": 1}
    worst_first = keras_tuner.Objective("val_loss", "max")  # So that the checkpoint is not of the last epoch.
    tuner = keras_tuner.Hyperband(samv.SAMVHyperModel(TRAIN, **options), worst_first, 4, 2, seed=1, directory=tmp_path)
    tuner.search(TRAIN, validation_data=VALIDATION, callbacks=[Watch()], verbose=0)
    seen = dict(zip(tuner.oracle.trials, SEEN, strict=True))
    assert len(calls) == 1
    behind = 0
    for trial in tuner.oracle.trials.values():
        values, watched = trial.hyperparameters.values, seen[trial.trial_id]
        for epoch, rate in watched["rates"].items():
            assert rate == pytest.approx(values["learning_rate"] * 0.5**epoch, rel=1e-5)
        if parent := values.get("tuner/trial_id"):
            ends, step = seen[parent]["ends"], tuner.oracle.trials[parent].best_step
            behind += step < len(ends) - 1
            assert all(map(np.array_equal, watched["start"], ends[step]))
    assert behind


def test_the_best_model_of_a_stock_tuner_is_that_of_the_whole_recipe(tmp_path):
    hypermodel = samv.SAMVHyperModel(TRAIN, **DISTILLED | LEAN | {"batch_size": 32, "distill_epochs": 1})
    tuner = keras_tuner.RandomSearch(hypermodel, "val_loss", max_trials=1, directory=tmp_path, seed=1)
    tuner.search(TRAIN, validation_data=VALIDATION, verbose=0)
    (best,), (model,) = tuner.oracle.get_best_trials(), tuner.get_best_models()
    assert_same_weights(model, fit_recipe(TRAIN, VALIDATION, model.config).model)
    assert model.calibration["temperature"] != 1 and model.config.kernel_width == best.hyperparameters["kernel_width"]
    assert model.evaluate(VALIDATION, verbose=0)[0] == pytest.approx(best.score, abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "obstacle"),
    [
        ({"shuffle": False}, "the argument shuffle"),
        ({"callbacks": [Watch()]}, "your callbacks"),
        ({"validation_data": (VALIDATION.views, VALIDATION.y)}, "rows that are no MultiViewData"),
    ],
)
def test_plain_fit_stands_in_for_the_recipe_only_with_a_warning_or_on_request(arguments, obstacle):
    for recipe in (True, False):
        hp = keras_tuner.HyperParameters()
        hypermodel = samv.SAMVHyperModel(TRAIN, recipe=recipe, **SMALL | {"distill_epochs": 1})
        model = hypermodel.build(hp)
        model.fit = mock.Mock(return_value=mock.Mock(history={"loss": [1.0]}))
        warned = warnings_of(partial(hypermodel.fit, hp, model, TRAIN, **arguments))
        assert model.fit.called and (f"cannot take {obstacle}" in warned) == recipe


def test_a_stock_tuner_finds_the_whole_default_space(tmp_path):
    space = (
        keras_tuner.RandomSearch(samv.SAMVHyperModel(TRAIN), "val_loss", directory=tmp_path).oracle.get_space().space
    )
    assert {hp.name for hp in space if not hp.conditions} == {
        "attention_units",
        "batch_size",
        "learning_rate",
        "schedule",
        *("kernel_width", "kernel_whitening", "kernel_distance", "kernel_ridge"),
    }
    assert {hp.name for hp in space if hp.conditions} == {
        "decay_epochs",
        "decay_rate",
        "warmup_epochs",
        "plateau_epochs",
    }


def test_a_users_own_hyperparameter_takes_the_place_of_ours():
    hp = keras_tuner.HyperParameters()
    hp.Choice("attention_units", [5, 6])
    hp.Fixed("hops", 2)
    fusion = samv.SAMVHyperModel(TRAIN).build(hp).get_layer("fusion")
    assert (fusion.attention_units, fusion.hops) == (5, 2)


def test_divergence_fails_a_trial_and_bad_data_stops_the_search(tmp_path):
    hypermodel = samv.SAMVHyperModel(TRAIN, space={"learning_rate": [1e30, 0.01]}, schedule="constant", **SMALL)
    tuner = keras_tuner.GridSearch(hypermodel, "val_accuracy", directory=tmp_path / "a")
    tuner.search(TRAIN, validation_data=VALIDATION, epochs=2, verbose=0)
    failed, completed = tuner.oracle.trials.values()
    assert (failed.status, completed.status) == ("FAILED", "COMPLETED")
    assert "diverged" in failed.message
    with pytest.raises(ValueError, match="Unknown view 'q'"):
        keras_tuner.GridSearch(hypermodel, "val_accuracy", directory=tmp_path / "b").search(make_data(names="q"))


@pytest.mark.parametrize("class_weight", ["balanced", {"cat": 9}])
def test_the_option_class_weight_trains_as_that_argument_of_fit_does(class_weight):
    train, hp = TRAIN[(TRAIN.y > 0) | (np.arange(60) < 20)], keras_tuner.HyperParameters()
    hypermodel = samv.SAMVHyperModel(train, class_weight=class_weight, **SMALL)
    searched, weighted, unweighted = (hypermodel.build(hp) for _ in range(3))
    hypermodel.fit(hp, searched, train, epochs=2, verbose=0)
    weighted.fit(train, epochs=2, verbose=0, class_weight=class_weight)
    unweighted.fit(train, epochs=2, verbose=0)
    assert_same_weights(searched, weighted)
    assert not np.allclose(searched.get_layer("head").get_weights()[0], unweighted.get_layer("head").get_weights()[0])


@pytest.mark.parametrize("options", [{"threshold": 0.2}, pytest.param({"metric": "balanced_accuracy"}, marks=EXTENDED)])
def test_the_best_model_of_a_stock_tuner_has_its_threshold(options, tmp_path):
    train, validation = (samv.MultiViewData(data.views, data.y == 0) for data in (TRAIN, VALIDATION))
    hypermodel = samv.SAMVHyperModel(train, **SMALL, **options)
    tuner = keras_tuner.RandomSearch(hypermodel, "val_loss", max_trials=1, directory=tmp_path, seed=1)
    tuner.search(train, validation_data=validation, epochs=2, verbose=0)
    (model,) = tuner.get_best_models()
    searched = model.calibration["threshold"]
    fit_calibration(model, unpack_labelled(model.schema, validation), with_temperature=False)
    assert searched == pytest.approx(model.calibration["threshold"]) and searched != 0.5
