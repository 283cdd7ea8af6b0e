"""The step between the encoders and the fusion."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from samv_data import checks
from samv_data.errors import InputError
from samv_keras.layers.dropout import HashedDropout
from samv_keras.masking import Tensor, zero_masked
from samv_keras.saving import saveable

Masks = Sequence[Tensor | None] | None


@saveable
class StackViews(keras.layers.Layer):
    """Stacks the views' codes into the one tensor that a fusion takes. Unlike `keras.ops.stack`, it keeps their masks.

    Args:
        dropout: The chance that a view is made absent in training. A sample that would lose all its views keeps them.
            It needs `return_mask`, since a Keras mask is the same in training as outside it.
        return_mask: Returns the mask as a second output, and not as the Keras mask of Z.

    Call arguments:
        inputs: A list with each view's code (batch, width).
        mask: For each view, (batch,), False where it is absent, or None if it never is. By default the Keras masks of
            the codes. With more axes, of steps or pixels, the view is present if any of those is.
        training: Whether views are dropped.

    Returns:
        Z (batch, views, width), with the mask (batch, views). Absent views are zeros in Z, so that a fusion which
        ignores the mask still learns nothing from them.

    Example:
        >>> StackViews()([keras.Input((16,)), keras.Input((16,))]).shape
        (None, 2, 16)
    """

    def __init__(self, dropout: float = 0.0, return_mask: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dropout = checks.number("dropout", dropout, below=1)
        self.return_mask = checks.boolean("return_mask", return_mask)
        if dropout and not return_mask:
            raise InputError("StackViews drops views only with return_mask=True. Give the fusion that mask as `mask`.")
        if dropout:
            self.view_dropout = HashedDropout(dropout, dtype="float32", name="dropout")

    def call(
        self, inputs: Sequence[Tensor], mask: Masks = None, training: bool | None = None
    ) -> Tensor | tuple[Tensor, Tensor]:
        _check_codes(inputs)
        stacked = ops.stack(inputs, axis=1)
        present = _stack_masks(mask)
        if not self.return_mask:
            return zero_masked(stacked, present)
        present = ops.ones_like(stacked[..., 0], dtype="bool") if present is None else present
        if training and self.dropout:
            kept = self.view_dropout(ops.cast(present, "float32"), training=True) > 0
            keeps_a_view = ops.any(kept, axis=1, keepdims=True)
            present = ops.where(keeps_a_view, kept, present)
        return zero_masked(stacked, present), present

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Masks = None) -> Tensor | None:
        return None if self.return_mask else _stack_masks(previous_mask)

    def compute_output_spec(
        self, inputs: Sequence[Tensor], mask: Masks = None, training: bool | None = None
    ) -> Tensor | tuple[Tensor, Tensor]:
        _check_codes(inputs)
        batch_size, width = inputs[0].shape
        stacked = keras.KerasTensor((batch_size, len(inputs), width), self.compute_dtype)
        return (stacked, keras.KerasTensor((batch_size, len(inputs)), "bool")) if self.return_mask else stacked

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "dropout": self.dropout, "return_mask": self.return_mask}


def _check_codes(codes: Sequence[Tensor]) -> None:
    is_list = isinstance(codes, list | tuple)
    shapes = [tuple(code.shape) for code in keras.tree.flatten(codes)]
    if not is_list or {len(shape) for shape in shapes} != {2} or len({shape[1] for shape in shapes}) > 1:
        raise InputError(
            f"StackViews expected a list of codes (batch, width) of one width, but received a {type(codes).__name__}"
            f" with the shapes {shapes}. End every encoder in the same number of units."
        )


def _stack_masks(masks: Masks) -> Tensor | None:
    """(batch, views), or None if no view has a mask."""
    by_view = [None if mask is None else _any_in_sample(mask) for mask in masks or ()]
    given = [mask for mask in by_view if mask is not None]
    if not given:
        return None
    return ops.stack([ops.ones_like(given[0]) if mask is None else mask for mask in by_view], axis=1)


def _any_in_sample(mask: Tensor) -> Tensor:
    """A mask (batch, ...) as (batch,)."""
    other_axes = tuple(range(1, len(mask.shape)))
    return ops.any(mask, axis=other_axes) if other_axes else mask
