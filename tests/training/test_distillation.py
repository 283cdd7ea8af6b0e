import keras
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special

import samv_keras as samv
from samv_keras.training.recipe import fit_recipe
from tests.helpers import (
    DISTILLED,
    assert_same_weights,
    call_eagerly,
    make_data,
    make_views,
    tiny_config,
    tiny_model,
    without_report,
)

TRAIN, VALIDATION, TEST = make_data(absent=0.2), make_data(rows=21, seed=1), make_data(rows=90, absent=0.3, seed=2)


def accuracy(model, data):
    return np.mean(call_eagerly(model, data).argmax(axis=1) == data.y)


@without_report()
def test_the_default_run_is_distilled_and_calibrated_and_exports(tmp_path):
    run = samv.train(TRAIN, tmp_path / "run", **DISTILLED)
    model = samv.load_run(run.path).model
    assert accuracy(model, TEST) > 0.9
    assert int(model.optimizer.iterations.numpy()) == 0
    assert model.get_layer("probabilities").temperature.numpy() != 1
    assert pd.read_csv(run.path / "history.csv")["val_accuracy"].iloc[-1] == run.metrics["validation"]["accuracy"]
    assert samv.export_tflite(model, tmp_path / "model.tflite", TEST).largest_difference < 1e-5


def test_validation_rows_are_not_learned():
    """A class that only they hold stays unknown."""
    model = tiny_model(TRAIN[TRAIN.y < 2], **DISTILLED)
    samv.distill(model, TRAIN[TRAIN.y < 2], VALIDATION)
    assert np.mean(call_eagerly(model, VALIDATION)[VALIDATION.y == 2].argmax(axis=1) == 2) < 0.2


def test_sparse_views_and_a_seed_give_the_same_weights_and_zero_weights_drop_rows():
    dense, sparse, weighted = (tiny_model(TRAIN, **DISTILLED) for _ in range(3))
    samv.distill(dense, TRAIN)
    samv.distill(sparse, ({name: scipy.sparse.csr_array(view) for name, view in TRAIN.views.items()}, TRAIN.y))
    assert_same_weights(dense, sparse)
    padded = {name: np.vstack([view, -9 * view]) for name, view in TRAIN.views.items()}
    samv.distill(weighted, (padded, np.tile(TRAIN.y, 2)), sample_weight=np.repeat([2, 0], 60))
    assert_same_weights(dense, weighted)


def test_many_rows_are_fine_tuned_on(many_rows):
    result = fit_recipe(TRAIN, VALIDATION, tiny_config(**DISTILLED, epochs=5))
    model, history = result.model, result.history
    assert ["accuracy" in logs for logs in history] == [False] * 4 + [True] * 5
    assert [logs["epoch"] for logs in history] == list(range(1, 10))
    assert result.selection.best_epoch >= 4
    assert accuracy(model, TEST) > 0.9


def test_ctrl_c_keeps_what_has_been_distilled():
    def interrupt(stage, done, most, logs):
        if done == 3:
            raise KeyboardInterrupt

    result = fit_recipe(TRAIN, VALIDATION, tiny_config(**DISTILLED), progress=interrupt)
    assert (len(result.history), result.selection.best_epoch, result.interrupted) == (3, 3, True)
    assert accuracy(result.model, TEST) > 0.8


def test_what_cannot_be_distilled_is_named():
    with pytest.raises(samv.InputError, match=r"diverged.*learning_rate"):
        fit_recipe(TRAIN, VALIDATION, tiny_config(**DISTILLED | {"learning_rate": 1e30}))
    model = tiny_model(TRAIN)
    with pytest.raises(samv.InputError, match="at least zero"):
        samv.distill(model, TRAIN, sample_weight=-np.ones(60))
    with pytest.raises(samv.InputError, match="A stream takes only fit"):
        samv.distill(model, iter([]))
    model.get_layer("z_encoder").trainable = False
    with pytest.raises(samv.InputError, match="frozen"):
        samv.distill(model, TRAIN)


def test_calibration_finds_a_planted_temperature_is_saved_and_is_cleared_by_training(tmp_path):
    model, (views, _) = tiny_model(TRAIN), make_views(rows=6000, seed=3)
    head = model.get_layer("head")
    head.set_weights([4 * weight for weight in head.get_weights()])
    true = scipy.special.softmax(np.log(call_eagerly(model, views).astype(float) + 1e-300) / 2.5, axis=1)
    y = np.random.default_rng(0).multinomial(1, true).argmax(axis=1)
    assert samv.calibrate(model, (views, y)) == pytest.approx(2.5, rel=0.05)
    assert samv.calibrate(model, (views, y)) == pytest.approx(2.5, rel=0.05)
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(call_eagerly(loaded, views), true, atol=0.02)
    with pytest.warns(UserWarning, match="clears the model's calibration"):
        loaded.fit(TRAIN, epochs=0)
    assert loaded.get_layer("probabilities").temperature.numpy() == 1
