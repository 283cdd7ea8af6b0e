"""Arithmetic in log space, and a loop, that stay differentiable on every backend and under XLA."""

from collections.abc import Callable
from typing import TypeAlias

import keras
import numpy.typing as npt
from keras import ops

from samv_data.errors import InputError
from samv_keras.masking import Tensor

# A size or an index: a Python number where it is known while tracing, and otherwise a scalar tensor.
Integer: TypeAlias = int | Tensor

LOG_ZERO = -1e20  # Finite, since a log-sum-exp over nothing but -inf has NaN for a gradient.


def as_scores(x: Tensor | npt.ArrayLike) -> Tensor:
    """`x` in float32, or in float64 if it is that already: half precision cannot hold sums of scores."""
    if isinstance(x, keras.KerasTensor):
        raise InputError("Expected scores with values, not a symbolic KerasTensor. Call this inside a layer.")
    scores = ops.convert_to_tensor(x)
    return scores if ops.dtype(scores) == "float64" else ops.cast(scores, "float32")


def clip_to_finite(scores: Tensor) -> Tensor:
    """Replace -inf and inf by large numbers, which can be added and subtracted without giving NaN."""
    return ops.clip(scores, LOG_ZERO, -LOG_ZERO)


def logaddexp(first: Tensor, second: Tensor) -> Tensor:
    """`ops.logaddexp` for finite numbers, without its tests for the others."""
    largest = ops.stop_gradient(ops.maximum(first, second))
    return largest + ops.log(ops.exp(first - largest) + ops.exp(second - largest))


def logsumexp(terms: Tensor, axis: int) -> Tensor:
    """`ops.logsumexp` for finite numbers. It keeps the axis."""
    largest = ops.stop_gradient(ops.max(terms, axis=axis, keepdims=True))
    return largest + ops.log(ops.sum(ops.exp(terms - largest), axis=axis, keepdims=True))


def differentiable_loop(step: Callable[[Integer, Tensor], Tensor], state: Tensor, count: Integer) -> Tensor:
    """Run `state = step(index, state)` for each index below `count`, and return the last state."""
    # JAX cannot differentiate `while_loop`, and TensorFlow under XLA can differentiate no other loop.
    if keras.backend.backend() == "jax":
        return ops.fori_loop(0, count, step, state)
    _, state = ops.while_loop(
        cond=lambda index, _: index < count,
        body=lambda index, state: (index + 1, step(index, state)),
        loop_vars=(0, state),
        maximum_iterations=count,
    )
    return state
