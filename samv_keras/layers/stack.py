"""The step between the encoders and the fusion."""

from typing import Any

import keras
from keras import ops

from samv_keras.layers.dropout import HashedDropout
from samv_keras.masking import Tensor, zero_masked
from samv_keras.saving import saveable


@saveable
class ViewStack(keras.layers.Layer):
    """Stacks the views' codes into the one tensor, and the mask, that a fusion takes.

    Args:
        dropout: The chance that a view is made absent in training. A sample that would lose all its views keeps them.

    Call arguments:
        codes: For each view, (batch, width).
        present: For each view, (batch,), False where it is absent. With more axes, of steps or pixels, the view is
            present if any of those is.
        training: Whether views are dropped.

    Returns:
        Z (batch, views, width) and its mask (batch, views). Absent views are zeros in Z, so that a fusion which
        ignores the mask still learns nothing from them.
    """

    def __init__(self, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dropout = dropout
        if dropout:
            self.view_dropout = HashedDropout(dropout, dtype="float32", name="dropout")

    def call(self, codes: list[Tensor], present: list[Tensor], training: bool | None = None) -> tuple[Tensor, Tensor]:
        mask = ops.stack([_any_in_sample(view_present) for view_present in present], axis=1)
        if training and self.dropout:
            kept = self.view_dropout(ops.cast(mask, "float32"), training=True) > 0
            keeps_a_view = ops.any(kept, axis=1, keepdims=True)
            mask = ops.where(keeps_a_view, kept, mask)
        return zero_masked(ops.stack(codes, axis=1), mask), mask

    def compute_output_spec(
        self, codes: list[Tensor], present: list[Tensor], training: bool | None = None
    ) -> tuple[Tensor, Tensor]:
        batch_size, width = codes[0].shape
        stacked = keras.KerasTensor((batch_size, len(codes), width), self.compute_dtype)
        mask = keras.KerasTensor((batch_size, len(codes)), "bool")
        return stacked, mask

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "dropout": self.dropout}


def _any_in_sample(mask: Tensor) -> Tensor:
    """A mask (batch, ...) as (batch,)."""
    other_axes = tuple(range(1, len(mask.shape)))
    return ops.any(mask, axis=other_axes) if other_axes else mask
