import keras
import numpy as np
import pytest

from samv_keras.model.builder import make_optimizer
from tests.helpers import lean_model, make_data, tiny_config

DATA = make_data(rows=32)
SHAPE = {"learning_rate": 0.01, "decay_epochs": 4, "decay_rate": 0.1, "warmup_epochs": 2, "plateau_epochs": 2}


def rates(model, *epochs, **options):
    return [
        rate
        for count in epochs
        for rate in model.fit(DATA, epochs=count, verbose=0, **options).history["learning_rate"]
    ]


@pytest.mark.parametrize(
    ("schedule", "oracle"),
    [
        ("exponential", keras.optimizers.schedules.ExponentialDecay(0.01, 4, 0.1)),
        ("cosine", keras.optimizers.schedules.CosineDecay(0.01 / 3, 4, 0.1, warmup_target=0.01, warmup_steps=2)),
    ],
)
def test_a_schedule_is_keras_own_by_epoch_and_outlasts_fit_and_saving(schedule, oracle, tmp_path):
    model = lean_model(DATA, schedule=schedule, **SHAPE)
    seen_rates = rates(model, 1, 3)
    model.save(tmp_path / "model.keras")
    seen_rates += rates(keras.models.load_model(tmp_path / "model.keras"), 4)
    np.testing.assert_allclose(seen_rates, [float(oracle(epoch)) for epoch in range(8)], rtol=1e-5)


def test_plateau_lowers_the_rate_after_epochs_with_no_gain():
    optimizer, seen_rates = make_optimizer(tiny_config(schedule="plateau", **SHAPE)), []
    for loss in (3, 2, 2.5, 2.1, 2.2, 1, 1.5, 1.5):
        optimizer.end_epoch(loss)
        seen_rates.append(float(optimizer.learning_rate.numpy()))
    np.testing.assert_allclose(seen_rates, [1e-2] * 3 + [1e-3] * 4 + [1e-4], rtol=1e-5)


@pytest.mark.parametrize("schedule", ["constant", "plateau"])
def test_a_users_own_callback_can_change_the_rate(schedule):
    halve = keras.callbacks.ReduceLROnPlateau("loss", factor=0.5, patience=0, min_delta=1e9)
    seen_rates = rates(lean_model(DATA, schedule=schedule, learning_rate=0.01), 4, callbacks=[halve])
    assert seen_rates[-1] <= 0.0025


def test_a_users_optimizer_is_never_altered():
    model = lean_model(DATA, schedule="exponential", **SHAPE)
    model.compile(keras.optimizers.Adam(0.25), model.loss, metrics=["accuracy"])
    model.fit(DATA, epochs=2, verbose=0)
    assert float(model.optimizer.learning_rate.numpy()) == 0.25
