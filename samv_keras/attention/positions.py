"""The Transformer's position code."""

import numpy as np
from keras import ops

from samv_keras.attention.sequences import SequenceLayer, check_sequence
from samv_keras.masking import Shape, Tensor, view_mask, zero_masked
from samv_keras.saving import saveable

SLOWEST = 10_000


@saveable
class SinusoidalPositions(SequenceLayer):
    """Adds sin(p / 10000^(2i / width)) to column 2i of the step at position p, and the cosine to column 2i + 1.

    Takes and returns (batch, steps, width). Masked steps give zeros and have no position, so padding may be on either
    side. It does not scale its input.

    Example:
        >>> ops.convert_to_numpy(SinusoidalPositions()(ops.zeros((1, 2, 2)))).round(2)
        array([[[0.  , 1.  ],
                [0.84, 0.54]]], dtype=float32)
    """

    def build(self, input_shape: Shape) -> None:
        check_sequence(self, "inputs", input_shape)

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        columns = np.arange(inputs.shape[-1])
        rates = (SLOWEST ** -(columns // 2 * 2 / len(columns))).astype("float32")
        positions = ops.cumsum(ops.cast(view_mask(inputs, mask), "float32"), axis=1) - 1
        angles = ops.expand_dims(positions, -1) * rates
        code = ops.where(columns % 2 == 0, ops.sin(angles), ops.cos(angles))
        return zero_masked(inputs + ops.cast(code, inputs.dtype), mask)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
