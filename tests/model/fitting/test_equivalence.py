"""The compiled loop gives the weights and history of Keras's own. test_jax.py runs this file on JAX too."""

import gc
import signal
import weakref

import keras
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import samv_keras as samv
from samv_keras.model.fitting import chunks
from tests.helpers import EveryBatch, assert_same_weights, tiny_model
from tests.model.fitting.common import (
    DATA,
    QUICK_TO_COMPILE,
    VALIDATION,
    X,
    Y,
    assert_same_history,
    fit_compiled,
    fit_stepwise,
)

WEIGHTS = np.linspace(0.2, 2, len(Y))


def plain_keras_twin(weight_decay=None, **options):
    """The same network as a functional model, with none of our `fit`."""
    twin = tiny_model(DATA, **options)
    plain = keras.Model(twin.input, twin.output)
    plain.compile(keras.optimizers.Adam(weight_decay=weight_decay), twin.loss, metrics=["accuracy"])
    return plain


def test_weighted_rows_give_the_weights_and_history_of_a_plain_keras_model():
    model, plain = tiny_model(DATA, penalty=0.5), plain_keras_twin(weight_decay=2.0, penalty=0.5)
    model.optimizer.weight_decay = 2.0
    options = {"validation_data": (*VALIDATION, WEIGHTS[:21]), "shuffle": False}
    options |= {"initial_epoch": 1, "epochs": 5, "validation_freq": 2}
    class_weights = np.array([3.0, 1.0, 0.5])

    history = fit_compiled(model, sample_weight=WEIGHTS, class_weight=dict(enumerate(class_weights)), **options)
    expected = fit_stepwise(plain, sample_weight=WEIGHTS * class_weights[Y], validation_batch_size=21, **options)

    assert_same_weights(model, plain, 2e-6)
    assert_same_history(history, expected)
    assert history.params == expected.params
    assert set(history.history) == {*expected.history, "penalty", "val_penalty"}


@pytest.mark.slow
def test_a_users_optimizer_loss_and_metrics_give_those_of_a_plain_keras_model():
    def worst_loss(y, probabilities):
        """Not a mean over rows, so it shows any change in how they are batched."""
        return keras.ops.max(keras.losses.sparse_categorical_crossentropy(y, probabilities))

    model, plain = tiny_model(DATA, **QUICK_TO_COMPILE), plain_keras_twin(**QUICK_TO_COMPILE)
    for each in (model, plain):
        each.get_layer("z_encoder").trainable = False
        each.get_layer("a_encoder").trainable_weights[0].regularizer = keras.regularizers.L2(1.0)
        schedule = keras.optimizers.schedules.ExponentialDecay(0.1, 3, 0.5)
        optimizer = keras.optimizers.SGD(schedule, momentum=0.9, clipnorm=1, use_ema=True)
        top_two = keras.metrics.SparseTopKCategoricalAccuracy(2)
        each.compile(optimizer, worst_loss, metrics=[top_two], weighted_metrics=["acc"])
    options = {"validation_data": ({name: view[:16] for name, view in X.items()}, Y[:16]), "shuffle": False}

    history = fit_compiled(model, **options)
    expected = fit_stepwise(plain, **options)

    assert_same_weights(model, plain, 2e-6)
    assert_same_history(history, expected)


class ChangeWeightsAndRate(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs=None):
        kernel = self.model.trainable_weights[0]
        logs["kernel_norm"] = np.linalg.norm(kernel.numpy())
        kernel.assign(kernel * 0.5)
        self.model.optimizer.learning_rate = 0.01 * (epoch + 1)


def test_shuffled_epochs_with_a_callback_that_changes_the_model_equal_those_of_keras_loop():
    compiled, stepwise = tiny_model(DATA), tiny_model(DATA)
    history = fit_compiled(compiled, validation_data=VALIDATION, callbacks=[ChangeWeightsAndRate()])
    expected = fit_stepwise(
        stepwise, validation_data=VALIDATION, validation_batch_size=21, callbacks=[ChangeWeightsAndRate()]
    )
    assert_same_weights(compiled, stepwise, 1e-5)
    assert_same_history(history, expected)
    assert float(compiled.get_metrics_result()["loss"]) == history.history["val_loss"][-1]


def test_several_calls_of_fit_shuffle_as_one_does():
    at_once, in_parts, unshuffled = (tiny_model(DATA) for _ in range(3))
    fit_compiled(at_once)
    fit_compiled(in_parts, epochs=1)
    fit_compiled(in_parts, epochs=2)
    fit_compiled(unshuffled, shuffle=False)
    assert_same_weights(in_parts, at_once)
    assert not np.allclose(unshuffled.trainable_weights[0].numpy(), at_once.trainable_weights[0].numpy(), atol=1e-5)


def test_sparse_views_in_several_chunks_with_two_targets_train_as_in_keras_loop(monkeypatch):
    targets = pd.DataFrame({"stage": Y, "age": np.random.default_rng(0).normal(50, 9, len(Y))})
    tasks = {"stage": "classification", "age": "regression"}
    data = samv.MultiViewData(X, targets, task=tasks)
    sparse_data = samv.MultiViewData({name: scipy.sparse.csr_array(X[name]) for name in X}, targets, task=tasks)
    compiled, stepwise = (tiny_model(data, **QUICK_TO_COMPILE) for _ in range(2))
    monkeypatch.setattr(chunks, "MAX_DENSE_CELLS", 1)
    monkeypatch.setattr(chunks, "MAX_CHUNK_STEPS", 3)
    history = fit_compiled(compiled, sparse_data)
    expected = fit_stepwise(stepwise, data)
    assert_same_weights(compiled, stepwise, 2e-6)
    assert_same_history(history, expected)


@pytest.mark.slow
def test_pretraining_equals_that_of_keras_loop():
    compiled, stepwise = (tiny_model(DATA, **QUICK_TO_COMPILE) for _ in range(2))
    history = samv.pretrain_encoders(compiled, DATA, 2)
    expected = samv.pretrain_encoders(stepwise, DATA, 2, callbacks=[EveryBatch()])
    assert history.model.train_function is None
    assert_same_weights(compiled, stepwise, 2e-6)
    assert_same_history(history, expected)


@pytest.mark.slow
def test_a_users_own_steps_are_taken_and_their_model_can_be_freed():
    model = tiny_model(DATA, **QUICK_TO_COMPILE)

    class AlwaysTheFirstClass(type(model)):
        def train_step(self, *arguments):
            *state, (x, y) = arguments  # On JAX the state comes first.
            return super().train_step(*state, (x, 0 * y))

        def test_step(self, *arguments):
            *state, (x, y) = arguments
            return super().test_step(*state, (x, 0 * y))

    model.__class__ = AlwaysTheFirstClass
    rows = {name: view[:32] for name, view in X.items()}
    history = fit_compiled(model, rows, Y[:32], validation_data=(rows, Y[:32]))
    relabelled = tiny_model(DATA, **QUICK_TO_COMPILE)
    expected = fit_stepwise(relabelled, rows, 0 * Y[:32], validation_data=(rows, 0 * Y[:32]))
    assert_same_weights(model, relabelled, 2e-6)
    assert_same_history(history, expected)

    reference = weakref.ref(model)
    del model, history
    gc.collect()
    assert reference() is None


def test_a_program_is_shared_without_its_first_models_weights():
    options = QUICK_TO_COMPILE | {"head_units": 9}  # A network that no other test has compiled.
    first = tiny_model(DATA, **options)
    fit_compiled(first)
    expected = first.get_weights()
    references = [weakref.ref(first), weakref.ref(first.trainable_weights[0].value)]
    del first
    gc.collect()
    assert [reference() for reference in references] == [None, None]

    other_seed, same_seed = tiny_model(DATA, **options, seed=1), tiny_model(DATA, **options)
    fit_compiled(same_seed)
    fit_compiled(other_seed)
    for weight, expected_weight in zip(same_seed.get_weights(), expected, strict=True):
        np.testing.assert_array_equal(weight, expected_weight)


@pytest.mark.skipif(keras.backend.backend() != "jax", reason="Only JAX hands the state back after each chunk.")
def test_ctrl_c_while_the_state_is_handed_back_leaves_a_whole_model(monkeypatch):
    interrupted, expected = tiny_model(DATA), tiny_model(DATA)
    fit_compiled(expected, epochs=1)
    first_weight = interrupted.trainable_weights[0]
    assign = first_weight.assign

    def interrupt_and_assign(value):
        signal.raise_signal(signal.SIGINT)
        assign(value)

    monkeypatch.setattr(first_weight, "assign", interrupt_and_assign)
    with pytest.raises(KeyboardInterrupt):
        fit_compiled(interrupted)
    assert_same_weights(interrupted, expected)
