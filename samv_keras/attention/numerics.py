"""Arithmetic in log space, and a loop, that stay differentiable on every backend and under XLA."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from samv_data.errors import InputError
from samv_keras.masking import Tensor

IMPOSSIBLE = -1e20  # The log of zero. Finite, since a sum over nothing but -inf has NaN for a gradient.


def as_scores(x: Any) -> Tensor:
    """x in float32, or in float64 if it is that already: half precision cannot hold sums of scores."""
    if isinstance(x, keras.KerasTensor):
        raise InputError("Expected scores with values, not a symbolic KerasTensor. Call this inside a layer.")
    x = ops.convert_to_tensor(x)
    return x if ops.dtype(x) == "float64" else ops.cast(x, "float32")


def finite(scores: Tensor) -> Tensor:
    return ops.clip(scores, IMPOSSIBLE, -IMPOSSIBLE)


def log_add(first: Tensor, second: Tensor) -> Tensor:
    """`ops.logaddexp` for finite numbers, without its tests for the others."""
    top = ops.stop_gradient(ops.maximum(first, second))
    return top + ops.log(ops.exp(first - top) + ops.exp(second - top))


def log_sum(terms: Tensor, axis: int) -> Tensor:
    """`ops.logsumexp` for finite numbers. It keeps the axis."""
    top = ops.stop_gradient(ops.max(terms, axis=axis, keepdims=True))
    return top + ops.log(ops.sum(ops.exp(terms - top), axis=axis, keepdims=True))


def softmax_among(scores: Tensor, allowed: Tensor, axis: int = -1) -> Tensor:
    """A softmax that is exactly zero where not allowed, however low the other scores. It may be zero throughout."""
    scores = ops.where(allowed, scores, IMPOSSIBLE)
    odds = ops.exp(scores - ops.stop_gradient(ops.max(scores, axis=axis, keepdims=True)))
    return odds / ops.sum(odds, axis=axis, keepdims=True) * ops.cast(allowed, scores.dtype)


def repeat(step: Callable[[Any, Tensor], Tensor], state: Tensor, count: Any) -> Tensor:
    """`state = step(index, state)` for each index below `count`, which may be a tensor."""
    # JAX cannot differentiate `while_loop`, and TensorFlow under XLA no other loop.
    if keras.backend.backend() == "jax":
        return ops.fori_loop(0, count, step, state)
    return ops.while_loop(
        lambda index, _: index < count, lambda index, state: (index + 1, step(index, state)), (0, state), count
    )[1]
