"""Max pooling across views."""

from keras import ops

from samv_keras.layers.fusions.base import Fusion
from samv_keras.masking import LOWEST, Tensor, view_mask, zero_masked
from samv_keras.saving import saveable


@saveable
class MaxFusion(Fusion):
    """Each unit's largest value among the present views, as one row."""

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        present = view_mask(inputs, mask)
        candidates = ops.where(ops.expand_dims(present, -1), inputs, ops.cast(LOWEST, inputs.dtype))
        return zero_masked(ops.max(candidates, axis=1, keepdims=True), ops.any(present, axis=1, keepdims=True))
