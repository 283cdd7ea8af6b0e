"""The step between the encoders and the fusion."""

import keras
from keras import ops

from samv_keras.layers.masking import Tensor, zero_masked
from samv_keras.layers.saving import saveable


@saveable
class ViewStack(keras.layers.Layer):
    """Stacks each view's code (batch, width) and presence (batch,) as Z (batch, views, width) and its mask.

    Absent views are zeros in Z, so that a fusion which ignores the mask still learns nothing from them.
    """

    def call(self, codes: list[Tensor], present: list[Tensor]) -> tuple[Tensor, Tensor]:
        mask = ops.stack(present, axis=1)
        return zero_masked(ops.stack(codes, axis=1), mask), mask

    def compute_output_spec(self, codes: list[Tensor], present: list[Tensor]) -> tuple[Tensor, Tensor]:
        batch, width = codes[0].shape
        shape = (batch, len(codes))
        return keras.KerasTensor((*shape, width), self.compute_dtype), keras.KerasTensor(shape, "bool")
