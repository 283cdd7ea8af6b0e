import numpy as np
import pytest

import samv_keras as samv
from samv_keras.training.recipe import fit_recipe
from tests.helpers import call_eagerly, make_data, tiny_config, tiny_model

TRAIN, VALIDATION = make_data(rows=32, absent=0.2), make_data(rows=15, seed=1)


def test_pretraining_moves_the_encoders_alone_and_reads_no_label():
    model, unlabelled = (
        tiny_model(TRAIN, learning_rate=0.02, dropout=0),
        tiny_model(TRAIN, learning_rate=0.02, dropout=0),
    )
    before = {layer.name: layer.get_weights() for layer in model.layers if layer.weights}
    losses = samv.pretrain_encoders(model, TRAIN, epochs=80).history["loss"]
    samv.pretrain_encoders(unlabelled, TRAIN.views, epochs=80)
    # Answering zeros would cost 1 for each standardised column of each present view.
    assert losses[-1] < 0.1 * 4 * TRAIN.present.sum(axis=1).mean()
    moved = {
        name
        for name, weights in before.items()
        if not np.array_equal(weights[0], model.get_layer(name).get_weights()[0])
    }
    assert moved == {"z_encoder", "a_encoder", "m_encoder"}
    assert int(model.optimizer.iterations.numpy()) == 0
    np.testing.assert_array_equal(call_eagerly(model, VALIDATION), call_eagerly(unlabelled, VALIDATION))


def test_early_stopping_restores_the_best_epoch():
    noise = samv.MultiViewData(VALIDATION.views, np.roll(VALIDATION.classes[VALIDATION.y], 1))
    result = fit_recipe(TRAIN, noise, tiny_config(learning_rate=0.05, patience=4, calibration=False))
    model, history = result.model, result.history
    best = max(history, key=lambda logs: (logs["val_accuracy"], -logs["val_loss"]))
    assert best["epoch"] == result.selection.best_epoch < len(history) < model.config.epochs
    assert model.evaluate(noise, verbose=0) == pytest.approx([best["val_loss"], best["val_accuracy"]], abs=1e-5)


def test_divergence_is_an_error_that_names_the_rate():
    with pytest.raises(samv.InputError, match=r"diverged.*learning_rate"):
        fit_recipe(TRAIN, VALIDATION, tiny_config(learning_rate=1e30))
