"""Max pooling across views."""

from keras import ops

from samv_keras.layers.fusions.base import Fusion
from samv_keras.masking import Tensor, mask_or_ones, zero_masked
from samv_keras.saving import saveable

ABSENT_VALUE = -3e4  # Far below any code, and still finite in float16.


@saveable
class MaxFusion(Fusion):
    """Each unit's largest value among the present views, as one row."""

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        present = mask_or_ones(inputs, mask)
        codes = ops.where(ops.expand_dims(present, -1), inputs, ops.cast(ABSENT_VALUE, inputs.dtype))
        has_view = ops.any(present, axis=1, keepdims=True)
        return zero_masked(ops.max(codes, axis=1, keepdims=True), has_view)
