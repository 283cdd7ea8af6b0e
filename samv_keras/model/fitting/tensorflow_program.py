"""The driver for TensorFlow: the steps of a chunk as one XLA program."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from samv_keras.model.fitting import step
from samv_keras.model.fitting.chunks import Chunk, ChunkFormat
from samv_keras.model.fitting.state import Groups, State, StateScope, Variables, values_of, variables_of

Metrics = dict[str, tf.Tensor]


class Program:
    """Traced once, for any number of steps and any batch size. XLA compiles it when it first runs on each."""

    def __init__(self, training: bool, standard: bool) -> None:
        self.training = training
        self.standard = standard
        self.function: tf.types.experimental.ConcreteFunction = None

    def trace(self, model: keras.Model, chunk_format: ChunkFormat, empty_chunk: Chunk) -> Callable[[], object]:
        variables = variables_of(model, self.training)
        if self.function is None:
            loop = _loop_pure_step if self.standard else _loop_keras_step
            function = tf.function(loop(model, chunk_format, self.training), jit_compile=True, autograph=False)
            specs = tf.nest.map_structure(_open_spec, (empty_chunk, np.array(True)))
            # Only the concrete function is kept, since it does not refer to the model.
            self.function = function.get_concrete_function(*specs, self._variable_arguments(variables))
        return lambda: self.run(variables, empty_chunk, reset_metrics=True)

    def run(self, variables: Variables, chunk: Chunk, reset_metrics: bool) -> Metrics:
        with tf.device(variables.metrics[0].value.device):  # XLA cannot reach variables on another device.
            return self.function(chunk, reset_metrics, self._variable_arguments(variables))

    def _variable_arguments(self, variables: Variables) -> State | None:
        return values_of(variables) if self.standard else None


def _loop_pure_step(model: keras.Model, chunk_format: ChunkFormat, training: bool) -> Callable[..., Metrics]:
    """The variables are arguments, which XLA updates in place. Nothing of `model` stays in the trace."""

    def take_step(state: State, batch: step.Batch) -> State:
        if training:
            return step.train_step(model, state, batch, differentiate)
        return step.evaluation_step(model, state, batch)

    def run_chunk(chunk: Chunk, reset_metrics: tf.Tensor, variables: Groups[tf.Variable]) -> Metrics:
        state = tf.nest.map_structure(tf.convert_to_tensor, variables)
        state = step.reset_metrics_if(reset_metrics, model, state)
        state = chunk_format.loop(take_step, state, chunk)
        if training:
            _assign(variables.flatten(), state.flatten())
        else:
            _assign(variables.metrics, state.metrics)
        with StateScope(model, state):
            return model.get_metrics_result()

    return run_chunk


def _loop_keras_step(model: keras.Model, chunk_format: ChunkFormat, training: bool) -> Callable[..., Metrics]:
    """The model's own `train_step` or `test_step`, which assigns to its variables and so has no state to carry."""
    keras_step = model.train_step if training else model.test_step

    def take_step(no_state: tuple[()], batch: step.Batch) -> tuple[()]:
        keras_step(keras.utils.pack_x_y_sample_weight(batch.x, batch.y, batch.sample_weight))
        return no_state

    def run_chunk(chunk: Chunk, reset_metrics: tf.Tensor, no_variables: None) -> Metrics:
        tf.cond(reset_metrics, model.reset_metrics, lambda: None)
        chunk_format.loop(take_step, (), chunk)
        return model.get_metrics_result()

    return run_chunk


def differentiate(loss_function: step.LossFunction, weights: list[tf.Tensor]) -> tuple[list[tf.Tensor | None], State]:
    with tf.GradientTape() as tape:
        tape.watch(weights)
        loss, state = loss_function(weights)
    gradients = tape.gradient(loss, weights)
    # An embedding's gradient comes as slices.
    return [None if gradient is None else tf.convert_to_tensor(gradient) for gradient in gradients], state


def _assign(variables: list[tf.Variable], values: list[tf.Tensor]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value, read_value=False)


def _open_spec(array: np.ndarray) -> tf.TensorSpec:
    """For arrays like this one, with any number of steps and of rows in a batch."""
    return tf.TensorSpec((None, None, *array.shape[2:]) if array.ndim else (), array.dtype)
