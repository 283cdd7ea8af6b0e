"""A refit learns from every row, also where it must train on the labels."""

import keras
import pytest

import samv_keras as samv
from samv_keras.model import builder
from samv_keras.training.recipe import Selection, fit_recipe
from samv_keras.training.refit import refit
from tests.helpers import DISTILLED, estimator_options, make_data, record_calls, tiny_config, without_report

DATA = make_data()
OPTIONS = DISTILLED | {"epochs": 4}
STEPS_PER_EPOCH = 1  # Fine-tuning takes batches of 128.


def steps(model):
    return int(model.optimizer.iterations.numpy())


@without_report()
def test_the_final_model_of_a_cross_validation_trains_on_the_labels(many_rows, tmp_path):
    run = samv.train(DATA, tmp_path, cv=2, **OPTIONS)
    assert steps(run.model) == STEPS_PER_EPOCH * (run.metrics["epochs"] - 4) > 0
    assert run.metrics["train"]["accuracy"] > 0.9


@pytest.mark.parametrize("gives_validation", [True, False])
def test_an_estimators_refit_trains_on_the_labels(many_rows, gives_validation):
    estimator = samv.SAMVClassifier(refit=True, **estimator_options(OPTIONS))
    estimator.fit(DATA[:45], validation_data=DATA[45:]) if gives_validation else estimator.fit(DATA)
    assert steps(estimator.model_) >= STEPS_PER_EPOCH


def selections(*best_epochs):
    return [Selection(epoch, [{"temperature": epoch, "threshold": 0.5}]) for epoch in best_epochs]


def test_it_takes_the_median_epoch_and_calibration(many_rows):
    model = refit(DATA, tiny_config(**OPTIONS), selections(4, 7, 8)).model
    assert (steps(model), model.calibration["temperature"]) == (3 * STEPS_PER_EPOCH, 7)


def test_earlier_fits_that_kept_their_distilled_weights_do_not_set_its_epochs_or_calibration(many_rows):
    model = refit(DATA, tiny_config(**OPTIONS), selections(4, 4, 6)).model
    assert steps(model) >= STEPS_PER_EPOCH and model.calibration["temperature"] < 2


def test_within_the_teachers_capacity_it_only_distils():
    result = refit(DATA, tiny_config(**OPTIONS), selections(4))
    assert (steps(result.model), len(result.history), result.model.calibration["temperature"]) == (0, 4, 4)


def test_no_model_is_built_but_those_that_are_trained(monkeypatch, tmp_path):
    built = record_calls(monkeypatch, builder, "SAMVModel")
    samv.SAMVHyperModel(DATA)
    samv.compare(DATA, tmp_path, ["linear"], cv=2)
    assert not built
    samv.SAMVClassifier(**estimator_options(OPTIONS | {"distill_epochs": 0})).fit(DATA)
    assert len(built) == 1


@without_report()
def test_the_users_keras_settings_outlast_many_fits(tmp_path):
    settings = keras.config
    settings.disable_interactive_logging()
    settings.disable_traceback_filtering()
    try:
        with keras.saving.custom_object_scope({"Mine": int}):
            samv.train(DATA, tmp_path / "run", cv=2, **OPTIONS)
            samv.tune(DATA, tmp_path / "search", trials=1, folds=1, **OPTIONS)
            assert keras.saving.get_registered_object("Mine") is int
        assert not settings.is_interactive_logging_enabled() and not settings.is_traceback_filtering_enabled()
    finally:
        settings.enable_interactive_logging()
        settings.enable_traceback_filtering()


def test_a_second_model_brings_no_new_name_of_a_variable():
    """TensorFlow keeps a kernel for each name, so memory would grow with every fit."""

    def variable_names():
        model = fit_recipe(DATA, DATA, tiny_config(epochs=1)).model
        return {variable.value.name for variable in (*model.variables, *model.optimizer.variables)}

    assert variable_names() == variable_names()
