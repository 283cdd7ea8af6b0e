"""Operations that leave out absent views and padded steps, and the types of tensors and their shapes."""

from typing import Any, Protocol, TypeAlias

import numpy as np
from keras import ops

from samv_data.errors import InputError

# None is a size that is known only when the graph runs, such as that of the batch.
Shape: TypeAlias = tuple[int | None, ...]

# The lowest float32, so that no finite score is lower. With -inf, the softmax of a fully masked row would be NaN.
MASKED_SCORE = float(np.finfo("float32").min)


class Tensor(Protocol):
    """A tensor of any Keras backend, a symbolic `KerasTensor` or a NumPy array.

    These have no common base class, so this lists what they share. Everything else goes through `keras.ops`.
    """

    @property
    def shape(self) -> tuple[int | Any, ...]: ...  # A size is None only while a graph is traced.
    @property
    def dtype(self) -> Any: ...
    def __array__(self) -> np.ndarray: ...
    def __getitem__(self, index: Any, /) -> "Tensor": ...
    def __neg__(self) -> "Tensor": ...
    def __invert__(self) -> "Tensor": ...
    def __add__(self, other: Any, /) -> "Tensor": ...
    def __radd__(self, other: Any, /) -> "Tensor": ...
    def __sub__(self, other: Any, /) -> "Tensor": ...
    def __rsub__(self, other: Any, /) -> "Tensor": ...
    def __mul__(self, other: Any, /) -> "Tensor": ...
    def __rmul__(self, other: Any, /) -> "Tensor": ...
    def __truediv__(self, other: Any, /) -> "Tensor": ...
    def __rtruediv__(self, other: Any, /) -> "Tensor": ...
    def __floordiv__(self, other: Any, /) -> "Tensor": ...
    def __pow__(self, other: Any, /) -> "Tensor": ...
    def __rpow__(self, other: Any, /) -> "Tensor": ...
    def __and__(self, other: Any, /) -> "Tensor": ...
    def __or__(self, other: Any, /) -> "Tensor": ...
    def __lt__(self, other: Any, /) -> "Tensor": ...
    def __le__(self, other: Any, /) -> "Tensor": ...
    def __gt__(self, other: Any, /) -> "Tensor": ...
    def __ge__(self, other: Any, /) -> "Tensor": ...


def fixed_size(shape: Shape, axis: int) -> int:
    """The size of an axis that must be known when a layer is built, such as the width."""
    size = shape[axis]
    if size is None:
        raise InputError(f"Expected a fixed size for axis {axis}, but received the shape {tuple(shape)}.")
    return size


def zero_masked(x: Tensor, mask: Tensor | None) -> Tensor:
    """`x` (..., width) with zeros, even in place of NaN, wherever `mask` (...) is False."""
    if mask is None:
        return x
    keep = ops.expand_dims(ops.cast(mask, "bool"), -1)
    return ops.where(keep, x, ops.cast(0, x.dtype))


def times_weight(x: Tensor, weight: Tensor) -> Tensor:
    """`x * weight`, for a weight that may be zero throughout.

    TFLite's converter folds a product with such a constant into a tensor with no rows, and the file then crashes.
    """
    weight = ops.convert_to_tensor(weight)  # JAX's `where` takes no variable.
    is_used = ops.any(ops.not_equal(weight, 0))
    return ops.where(is_used, x, 0.0) * ops.where(is_used, weight, 1.0)


def where_present(present: Tensor | np.ndarray, view: Tensor | np.ndarray) -> Tensor:
    """A view's raw values (batch, ...), with NaN in the samples where `present` (batch,) is False."""
    broadcast_shape = (-1,) + (1,) * (len(view.shape) - 1)
    return ops.where(ops.reshape(present, broadcast_shape), view, float("nan"))


def mask_or_ones(x: Tensor, mask: Tensor | None) -> Tensor:
    """The boolean mask (...) of `x` (..., width). With none given, it is True throughout."""
    if mask is None:
        return ops.ones_like(x[..., 0], dtype="bool")
    return ops.cast(mask, "bool")


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """The softmax over the last axis, among the entries where `mask` is True.

    Args:
        scores: (..., choices), of any float type. A masked score may hold anything, NaN included.
        mask: Boolean, and broadcastable to the shape of `scores`.

    Returns:
        Float32 weights (..., choices). They are exactly zero where masked, so a fully masked row is all zeros.
    """
    scores = ops.where(mask, ops.cast(scores, "float32"), MASKED_SCORE)
    # Keras warns of a softmax over one entry. The difference keeps a gradient, of zero, for the scores.
    weights = 1 + (scores - scores) if scores.shape[-1] == 1 else ops.softmax(scores, axis=-1)
    return weights * ops.cast(mask, "float32")


def batch_mean(values: Tensor) -> Tensor:
    """The mean of `values` (batch,). It is zero, not NaN, for the empty batch that a replica may get."""
    batch_size = ops.cast(ops.shape(values)[0], values.dtype)
    return ops.sum(values) / ops.maximum(batch_size, 1)
