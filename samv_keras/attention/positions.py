"""The Transformer's positional encoding."""

import numpy as np
from keras import ops

from samv_keras.attention.sequences import SequenceLayer, check_sequence_shape
from samv_keras.masking import Shape, Tensor, fixed_size, mask_or_ones, zero_masked
from samv_keras.saving import saveable

MAX_WAVELENGTH = 10_000


@saveable
class SinusoidalPositions(SequenceLayer):
    """Adds sin(p / 10000^(2i / width)) to column 2i of the step at position p, and the cosine to column 2i + 1.

    It does not scale its input. Masked steps have no position, so padding may be on either side.

    Args:
        **kwargs: Those of every Keras layer, such as `name` and `dtype`.

    Call arguments:
        inputs: (batch, steps, width).
        mask: (batch, steps), False for padding. By default Keras's mask of `inputs`.

    Returns:
        (batch, steps, width), with zeros for masked steps.

    Example:
        >>> ops.convert_to_numpy(SinusoidalPositions()(ops.zeros((1, 2, 2)))).round(2)
        array([[[0.  , 1.  ],
                [0.84, 0.54]]], dtype=float32)
    """

    def build(self, input_shape: Shape) -> None:
        check_sequence_shape(self, "inputs", input_shape)

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        width = fixed_size(inputs.shape, -1)
        columns = np.arange(width)
        exponents = columns // 2 * 2 / width  # A sine and the cosine after it share a frequency.
        frequencies = (MAX_WAVELENGTH**-exponents).astype("float32")
        positions = ops.cumsum(ops.cast(mask_or_ones(inputs, mask), "float32"), axis=1) - 1
        angles = ops.expand_dims(positions, -1) * frequencies
        encoding = ops.where(columns % 2 == 0, ops.sin(angles), ops.cos(angles))
        return zero_masked(inputs + ops.cast(encoding, inputs.dtype), mask)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
