"""Operations that leave out absent views and padded steps."""

from typing import Any

from keras import ops

Tensor = Any
Shape = tuple[Any, ...]

LOWEST = -3e4  # Far below any score, and still finite in float16.


def zero_masked(x: Tensor, mask: Tensor | None) -> Tensor:
    """x (..., width) with zeros, even in place of NaN, wherever mask (...) is False."""
    if mask is None:
        return x
    return ops.where(ops.expand_dims(ops.cast(mask, "bool"), -1), x, ops.cast(0, x.dtype))


def where_present(present: Tensor, view: Tensor) -> Tensor:
    """A view's raw values (batch, ...), with NaN in the samples where `present` (batch,) is False."""
    return ops.where(ops.reshape(present, (-1, *[1] * (len(view.shape) - 1))), view, float("nan"))


def view_mask(z: Tensor, mask: Tensor | None) -> Tensor:
    """A boolean (batch, views) mask for z (batch, views, width). With none given, every view is present."""
    return ops.ones_like(z[..., 0], dtype="bool") if mask is None else ops.cast(mask, "bool")


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Float32 softmax over the last axis: exactly zero where masked, and all zeros for a fully masked row."""
    scores = ops.where(mask, ops.cast(scores, "float32"), LOWEST)
    weights = 1 + 0 * scores if scores.shape[-1] == 1 else ops.softmax(scores, axis=-1)  # Keras warns of a lone view.
    return weights * ops.cast(mask, "float32")


def batch_mean(values: Tensor) -> Tensor:
    """The mean of one value a sample. Zero, not NaN, for the empty batch that a replica may get."""
    return ops.sum(values) / ops.maximum(ops.cast(ops.shape(values)[0], values.dtype), 1)
