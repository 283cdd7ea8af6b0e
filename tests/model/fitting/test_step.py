"""The pure step on a padded batch, beside Keras's step on the real rows. Both run eagerly."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import samv_keras as samv
from samv_keras.layers.fusions import FUSIONS
from samv_keras.model.fitting.adam import EXTRA_OPTIONS, adam_settings, apply_adam
from samv_keras.model.fitting.fingerprint import fingerprint
from samv_keras.model.fitting.state import StateScope, build_variables, values_of, variables_of
from samv_keras.model.fitting.step import Batch, train_step
from samv_keras.model.fitting.tensorflow_program import differentiate
from samv_keras.model.rows import labelled_rows
from tests.helpers import lean_model, tiny_model
from tests.model.fitting.common import DATA, X, Y
from tests.views.shaped import shaped_data

REAL_ROWS, PADDED_ROWS = 5, 8


def assert_pure_step_equals_keras_step(model, rows):
    build_variables(model, rows)
    assert fingerprint(model) is not None
    variables = variables_of(model, training=True)
    state = tf.nest.map_structure(tf.identity, values_of(variables))

    padded = rows.batch(np.arange(PADDED_ROWS))
    for view in padded[0].values():
        view[REAL_ROWS:] = np.nan
    x, y, weights = keras.utils.unpack_x_y_sample_weight(tf.nest.map_structure(tf.constant, padded))
    state = train_step(model, state, Batch(x, y, weights, tf.constant(REAL_ROWS)), differentiate)
    assert int(model.optimizer.iterations.numpy()) == 0

    expected_metrics = model.train_step(tf.nest.map_structure(tf.constant, rows.batch(slice(REAL_ROWS))))
    # Adam's moments hold the gradients. The weights would magnify the rounding of a gradient that is nearly zero.
    compared = zip(
        [*state.optimizer, *state.non_trainable], [*variables.optimizer, *variables.non_trainable], strict=True
    )
    for value, variable in compared:
        np.testing.assert_allclose(value, variable.numpy(), rtol=1e-4, atol=1e-6, err_msg=variable.path)
    with StateScope(model, state):
        metrics = model.get_metrics_result()
    for name, expected in expected_metrics.items():
        np.testing.assert_allclose(metrics[name], expected, rtol=1e-5, err_msg=name)


@pytest.mark.parametrize("fusion", FUSIONS)
def test_padding_changes_no_fusions_step(fusion):
    model = lean_model(DATA, fusion=fusion, penalty=0.5, trust=True)
    assert_pure_step_equals_keras_step(model, labelled_rows(model.schema, DATA))


@pytest.mark.parametrize("encoder", ["auto", "transformer"])
def test_padding_changes_no_encoders_step(encoder):
    data = shaped_data()
    model = tiny_model(data, encoder={"words": encoder}, dropout=0)
    assert_pure_step_equals_keras_step(model, labelled_rows(model.schema, data))


@pytest.mark.parametrize("task", ["regression", {"stage": "classification", "age": "regression"}])
def test_padding_changes_no_step_on_weighted_targets(task):
    targets = pd.DataFrame({"stage": Y, "age": np.random.default_rng(0).normal(50, 9, len(Y))})
    data = samv.MultiViewData(X, targets, task=task)
    model = tiny_model(data)
    assert_pure_step_equals_keras_step(
        model, labelled_rows(model.schema, data, sample_weight=np.linspace(0.2, 2, len(data)))
    )


@pytest.mark.parametrize("scaled", [False, True])
def test_the_update_equals_that_of_keras_adam(scaled):
    def make_optimizer_and_weights():
        weights = [keras.Variable(np.ones(shape, "float32"), name=f"weight_{len(shape)}") for shape in ((3,), (2, 2))]
        optimizer = keras.optimizers.Adam(0.1, beta_1=0.8, beta_2=0.9, epsilon=1e-3)
        if scaled:
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer, initial_scale=4.0, dynamic_growth_steps=3)
        optimizer.build(weights)
        return optimizer, weights

    optimizer, weights = make_optimizer_and_weights()
    keras_optimizer, keras_weights = make_optimizer_and_weights()
    assert adam_settings(optimizer, weights) is not None
    assert adam_settings(optimizer, weights[::-1]) is None
    random = np.random.default_rng(0)
    for step in range(7):
        overflow = np.inf if scaled and step == 1 else 1
        gradients = [tf.constant(overflow * random.normal(size=weight.shape), "float32") for weight in weights]
        variables = [*weights, *optimizer.variables]
        with keras.StatelessScope([(variable, variable.numpy()) for variable in variables]) as scope:
            apply_adam(optimizer, gradients, weights)
        keras_optimizer.apply(gradients, keras_weights)
        for variable, expected in zip(variables, [*keras_weights, *keras_optimizer.variables], strict=True):
            variable.assign(scope.get_current_value(variable))
            np.testing.assert_allclose(variable.numpy(), expected.numpy(), rtol=1e-6, err_msg=variable.path)


def test_keras_adam_has_no_option_that_the_update_overlooks():
    handled = {"name", "learning_rate", "beta_1", "beta_2", "epsilon", "weight_decay"}
    only_with_use_ema = {"ema_momentum", "ema_overwrite_frequency"}
    assert set(keras.optimizers.Adam().get_config()) == {*handled, *only_with_use_ema, *EXTRA_OPTIONS}
