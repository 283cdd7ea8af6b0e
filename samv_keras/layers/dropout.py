"""Dropout that is cheap to compile and to run."""

from typing import Any

import keras
from keras import ops

from samv_keras.masking import Shape, Tensor
from samv_keras.saving import saveable
from samv_keras.seeds import named_seed_generator

RANDOM_BITS = 24  # The low bits of a hash that are read as a uniform draw.
# The multipliers of MurmurHash3's finaliser, as signed 32-bit integers.
FIRST_MULTIPLIER = 0x85EBCA6B - 2**32
SECOND_MULTIPLIER = 0xC2B2AE35 - 2**32


@saveable
class HashedDropout(keras.layers.Layer):
    """Dropout for (batch, ..., width), with the mask drawn from a hash of the seed and each cell's position.

    On a CPU, XLA's own generator costs a small network a quarter of each step and a third of its compilation.
    The hash fuses into the layer before it, and gives the same mask with and without XLA, on every backend.
    """

    def __init__(self, rate: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.seed = seed
        self.supports_masking = True
        if rate:
            self.seed_generator = named_seed_generator(seed)
        self.built = True

    def call(self, inputs: Tensor, training: bool | None = False) -> Tensor:
        if not training or not self.rate:
            return inputs
        # A seed generator's state is its seed, and a counter that goes up with each call.
        seed, counter = ops.unstack(ops.cast(self.seed_generator.next(), "int32"))
        positions = ops.reshape(ops.arange(ops.size(inputs), dtype="int32"), ops.shape(inputs))
        first_key = _hash(_hash(seed) + counter)
        second_key = _hash(counter - seed)
        hashes = _hash(ops.bitwise_xor(positions, first_key) + second_key)
        draws = ops.bitwise_and(hashes, 2**RANDOM_BITS - 1)
        keep = draws >= round(self.rate * 2**RANDOM_BITS)
        return inputs * (ops.cast(keep, inputs.dtype) / (1 - self.rate))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rate": self.rate, "seed": self.seed}


def _hash(x: Tensor) -> Tensor:
    """MurmurHash3's finaliser on int32, whose products wrap around."""
    x = _xorshift(x, 16) * FIRST_MULTIPLIER
    x = _xorshift(x, 13) * SECOND_MULTIPLIER
    return _xorshift(x, 16)


def _xorshift(x: Tensor, shift: int) -> Tensor:
    # The bit mask undoes the sign extension of a shift on signed numbers.
    shifted = ops.bitwise_and(ops.right_shift(x, shift), 2 ** (32 - shift) - 1)
    return ops.bitwise_xor(x, shifted)
