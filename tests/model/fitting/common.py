"""The data and checks that the tests of `fit` share. Most use one network, so that they share its program too."""

import keras
import numpy as np

import samv_keras as samv
from tests.helpers import LEAN, EveryBatch, make_views

X, Y = make_views(rows=37, names="za", absent=0.2)
DATA = samv.MultiViewData(X, Y)
VALIDATION = make_views(rows=21, names="za", absent=0.2, seed=1)
OPTIONS = {"batch_size": 8, "epochs": 3, "verbose": 0}  # Five batches an epoch. The last has five rows.
QUICK_TO_COMPILE = LEAN | {"fusion": "mean", "dropout": 0}


def fit_compiled(model, *data, **options):
    history = model.fit(*(data or (X, Y)), **{**OPTIONS, **options})
    assert model.train_function is None, "Keras's own loop ran"
    return history


def fit_stepwise(model, *data, **options):
    """In Keras's own loop. For so few steps, TensorFlow is quicker without tracing, and JAX with it."""
    model.run_eagerly = keras.backend.backend() == "tensorflow"
    callbacks = [*options.pop("callbacks", []), EveryBatch()]
    history = model.fit(*(data or (X, Y)), callbacks=callbacks, **{**OPTIONS, **options})
    assert model.train_function is not None
    return history


def assert_same_history(history, expected):
    assert history.epoch == expected.epoch
    for name, values in expected.history.items():
        np.testing.assert_allclose(history.history[name], values, rtol=1e-5, atol=1e-6, err_msg=name)
