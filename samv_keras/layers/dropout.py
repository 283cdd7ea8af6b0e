"""Dropout that is cheap to compile and to run."""

import keras
from keras import ops

from samv_keras.masking import Tensor
from samv_keras.saving import saveable

BITS = 24


@saveable
class HashedDropout(keras.layers.Dropout):
    """Keras's dropout for (batch, ..., width), with the mask drawn from a hash of the seed and each cell's position.

    On a CPU, XLA's own generator costs a small network a quarter of each step and a third of its compilation.
    The hash fuses into the layer before it, and gives the same mask with and without XLA, on every backend.
    """

    def call(self, inputs: Tensor, training: bool | None = False) -> Tensor:
        if not training or not self.rate:
            return inputs
        seed, calls = ops.unstack(ops.cast(self.seed_generator.next(), "int32"))
        cells = ops.reshape(ops.arange(ops.size(inputs), dtype="int32"), ops.shape(inputs))
        draws = _mix(ops.bitwise_xor(cells, _mix(_mix(seed) + calls)) + _mix(calls - seed))
        kept = ops.bitwise_and(draws, 2**BITS - 1) >= round(self.rate * 2**BITS)
        return inputs * (ops.cast(kept, inputs.dtype) / (1 - self.rate))


def _mix(x: Tensor) -> Tensor:
    """MurmurHash3's finaliser on int32, whose products wrap around."""
    for shift, factor in ((16, 0x85EBCA6B - 2**32), (13, 0xC2B2AE35 - 2**32)):
        x = _fold(x, shift) * factor
    return _fold(x, 16)


def _fold(x: Tensor, shift: int) -> Tensor:
    # The mask undoes the sign extension of a shift on signed numbers.
    return ops.bitwise_xor(x, ops.bitwise_and(ops.right_shift(x, shift), 2 ** (32 - shift) - 1))
