"""The default encoder of a sequence, whose steps are channels or tokens."""

from typing import Any

from keras import ops

from samv_keras.attention.scores import project
from samv_keras.layers.pooled_encoder import WIDTH, PooledEncoder
from samv_keras.masking import Shape, Tensor, zero_masked
from samv_keras.saving import saveable

CONVOLUTIONS = 3
FEWEST_PLACES = 32
RESERVED_TOKENS = 2  # Padding and unknown, as in Keras's TextVectorization.


def strides_for(steps: int) -> list[int]:
    """Those that leave a sequence of the usual length at least FEWEST_PLACES. The first layers take the most."""
    halvings = max(steps // FEWEST_PLACES, 1).bit_length() - 1
    return [2 ** ((halvings + later) // CONVOLUTIONS) for later in reversed(range(CONVOLUTIONS))]


def token_ids(codes: Tensor, filled: Tensor, vocabulary: int) -> Tensor:
    """From codes (batch, steps, 1) to rows of an embedding: 0 for padding, 1 for an unknown token, then the known."""
    known = (codes[:, :, 0] >= 0) & (codes[:, :, 0] < vocabulary)
    return ops.cast(ops.where(filled, ops.where(known, codes[:, :, 0] + RESERVED_TOKENS, 1.0), 0.0), "int32")


@saveable
class SequenceEncoder(PooledEncoder):
    """Three convolutions, each over three groups of `stride` steps. Each step also gets its share of the way.

    Padding, before the steps or after them, changes no answer.

    Args:
        steps: The usual length, which sets the strides.
        vocabulary: For tokens, the number of known ones.
    """

    OPTIONS = (*PooledEncoder.OPTIONS, "steps", "vocabulary")

    def __init__(self, steps: int, vocabulary: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.steps, self.vocabulary, self.strides = steps, vocabulary, strides_for(steps)

    def build(self, inputs_shape: Shape) -> None:
        channels = inputs_shape[-1] if self.vocabulary is None else WIDTH
        if self.vocabulary is not None:
            shape = (self.vocabulary + RESERVED_TOKENS, WIDTH)
            self.table = self.add_weight(name="table", shape=shape, initializer="random_uniform")
        self.kernels, self.biases = [], []
        for number, stride in enumerate(self.strides, 1):
            shape = (3 * stride * (channels + 1 if number == 1 else WIDTH), WIDTH)
            self.kernels.append(self.add_weight(name=f"kernel_{number}", shape=shape, initializer="he_uniform"))
            self.biases.append(self.add_weight(name=f"bias_{number}", shape=(WIDTH,), initializer="zeros"))
        self.build_pooling()

    def places(self, inputs: Tensor, filled: Tensor) -> tuple[Tensor, Tensor]:
        x, real, way = _from_first_step(inputs, filled)
        if self.vocabulary is not None:
            ids = token_ids(x, real, self.vocabulary)
            # No training row has an unknown token, so it says nothing. The factor speeds up the others' learning.
            x = zero_masked(ops.take(self.table * WIDTH**0.5, ids, axis=0), ids >= RESERVED_TOKENS)
        dtype = self.compute_dtype
        x = zero_masked(ops.cast(ops.concatenate([x, way], axis=2), dtype), real)
        for stride, kernel, bias in zip(self.strides, self.kernels, self.biases, strict=True):
            x, real = _grouped(x, stride), ops.max(_grouped(_as_channel(real), stride), axis=2) > 0
            around = ops.pad(x, ((0, 0), (1, 1), (0, 0)))
            windows = ops.concatenate([around[:, :-2], x, around[:, 2:]], axis=2)
            x = zero_masked(ops.relu(project(windows, ops.cast(kernel, dtype)) + ops.cast(bias, dtype)), real)
        return x, real


def _from_first_step(x: Tensor, filled: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The steps and their mask with no padding in front, and each step's place from -1 to 1."""
    batch, count = ops.shape(x)[0], ops.shape(x)[1]
    steps, rows = ops.arange(count, dtype="int32"), ops.expand_dims(ops.arange(batch, dtype="int32"), 1)
    first = ops.min(ops.where(filled, steps, count), axis=1, keepdims=True)
    length = ops.max(ops.where(filled, steps + 1, 0), axis=1, keepdims=True) - first
    flat = ops.reshape(ops.concatenate([x, _as_channel(filled)], axis=2), (-1, x.shape[2] + 1))
    moved = ops.take(flat, rows * count + ops.minimum(steps + first, count - 1), axis=0)
    way = ops.cast(2 * steps + 1, "float32") / ops.cast(ops.maximum(length, 1), "float32") - 1
    return moved[:, :, :-1], (moved[:, :, -1] > 0) & (steps < length), _as_channel(way)


def _as_channel(x: Tensor) -> Tensor:
    return ops.expand_dims(ops.cast(x, "float32"), 2)  # TFLite cannot add an axis by indexing.


def _grouped(x: Tensor, size: int) -> Tensor:
    """Every `size` steps side by side as one. A strided convolution is then a plain product, which XLA does well."""
    groups = (ops.shape(x)[1] + size - 1) // size
    whole = ops.pad(x, ((0, 0), (0, size - 1), (0, 0)))[:, : groups * size]
    return ops.reshape(whole, (ops.shape(x)[0], groups, size * x.shape[2]))
