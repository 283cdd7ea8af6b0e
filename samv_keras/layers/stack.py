"""The step between the encoders and the fusion."""

from typing import Any

import keras
from keras import ops

from samv_keras.layers.dropout import HashedDropout
from samv_keras.masking import Tensor, zero_masked
from samv_keras.saving import saveable


@saveable
class ViewStack(keras.layers.Layer):
    """Stacks each view's code (batch, width) and presence (batch,) as Z (batch, views, width) and its mask.

    The presence may have more axes, of steps or pixels. The view is then present if any of them is.
    Absent views are zeros in Z, so that a fusion which ignores the mask still learns nothing from them.

    Args:
        dropout: The chance that a view is made absent in training. A sample that would lose all keeps all.
    """

    def __init__(self, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dropout = dropout
        if dropout:
            self.view_dropout = HashedDropout(dropout, dtype="float32", name="dropout")

    def call(self, codes: list[Tensor], present: list[Tensor], training: bool | None = None) -> tuple[Tensor, Tensor]:
        present = [ops.any(own, axis=tuple(range(1, len(own.shape)))) if own.shape[1:] else own for own in present]
        mask = ops.stack(present, axis=1)
        if training and self.dropout:
            kept = self.view_dropout(ops.cast(mask, "float32"), training=True) > 0
            mask = ops.where(ops.any(kept, axis=1, keepdims=True), kept, mask)
        return zero_masked(ops.stack(codes, axis=1), mask), mask

    def compute_output_spec(
        self, codes: list[Tensor], present: list[Tensor], training: bool | None = None
    ) -> tuple[Tensor, Tensor]:
        batch, width = codes[0].shape
        shape = (batch, len(codes))
        return keras.KerasTensor((*shape, width), self.compute_dtype), keras.KerasTensor(shape, "bool")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dropout": self.dropout}
