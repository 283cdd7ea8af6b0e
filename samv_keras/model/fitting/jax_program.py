"""The driver for JAX: the steps of a chunk as one jitted loop."""

import contextlib
import signal
import threading
from collections.abc import Callable, Hashable, Iterator

import jax
import keras

from samv_keras.model.fitting import step
from samv_keras.model.fitting.chunks import Chunk, ChunkFormat
from samv_keras.model.fitting.state import Groups, State, StateScope, Variables, values_of, variables_of

Metrics = dict[str, jax.Array]


class Program:
    """Keeps an executable for each shape of chunk. Unlike a jitted function, that does not refer to the model."""

    def __init__(self, training: bool, standard: bool) -> None:
        self.training = training
        self.standard = standard
        self.executables: dict[Hashable, jax.stages.Compiled] = {}

    def trace(self, model: keras.Model, chunk_format: ChunkFormat, empty_chunk: Chunk) -> Callable[[], object]:
        take_step = _pure_step(model, self.training) if self.standard else _keras_step(model, self.training)

        def run_chunk(chunk: Chunk, reset_metrics: jax.Array, state: State) -> tuple[Metrics, State]:
            state = step.reset_metrics_if(reset_metrics, model, state)
            state = chunk_format.loop(take_step, state, chunk)
            with StateScope(model, state):
                return model.get_metrics_result(), state

        # The state is donated: its memory is updated in place, and the arrays that were passed in become invalid.
        function = jax.jit(run_chunk, donate_argnames="state")
        lowered = function.lower(empty_chunk, True, values_of(variables_of(model, self.training)))

        def compile_lowered() -> None:
            self.executables[_shapes(empty_chunk)] = lowered.compile()

        return compile_lowered

    def run(self, variables: Variables, chunk: Chunk, reset_metrics: bool) -> Metrics:
        with _interrupt_deferred():
            metrics, state = self.executables[_shapes(chunk)](chunk, reset_metrics, values_of(variables))
            for variable, value in zip(variables.flatten(), state.flatten(), strict=True):
                variable.assign(value)
        return metrics


def _shapes(chunk: Chunk) -> Hashable:
    return tuple(array.shape for array in jax.tree.leaves(chunk))


def _pure_step(model: keras.Model, training: bool) -> Callable[[State, step.Batch], State]:
    if training:
        return lambda state, batch: step.train_step(model, state, batch, differentiate)
    return lambda state, batch: step.evaluation_step(model, state, batch)


def _keras_step(model: keras.Model, training: bool) -> Callable[[State, step.Batch], State]:
    """The model's own `train_step` or `test_step`, which on JAX are pure."""

    def take_step(state: State, batch: step.Batch) -> State:
        data = keras.utils.pack_x_y_sample_weight(batch.x, batch.y, batch.sample_weight)
        if training:
            _, new_state = model.train_step(tuple(state), data)
            return Groups(*new_state)
        _, (trainable, non_trainable, metrics) = model.test_step(
            (state.trainable, state.non_trainable, state.metrics), data
        )
        return Groups(trainable, non_trainable, state.optimizer, metrics)

    return take_step


def differentiate(loss_function: step.LossFunction, weights: list[jax.Array]) -> tuple[list[jax.Array], State]:
    return jax.grad(loss_function, has_aux=True)(weights)


@contextlib.contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """Ctrl-C takes effect after this block. Inside it, it would leave the model with arrays that were donated."""
    if threading.current_thread() is not threading.main_thread():  # Only the main thread gets signals.
        yield
        return
    received = []
    handler = signal.signal(signal.SIGINT, lambda *_: received.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if received:
        signal.raise_signal(signal.SIGINT)
