"""The default encoder of a sequence, whose steps are channels or tokens."""

import math
from typing import Any

from keras import ops

from samv_keras.attention.scores import project
from samv_keras.layers.pooled_encoder import FEATURE_WIDTH, PooledEncoder
from samv_keras.masking import Shape, Tensor, fixed_size, zero_masked
from samv_keras.saving import saveable

NUM_CONVOLUTIONS = 3
MIN_POSITIONS = 32
RESERVED_TOKENS = 2  # Padding and unknown, as in Keras's TextVectorization.


def strides_for(steps: int) -> list[int]:
    """Each convolution's stride, so that a sequence of this length keeps at least MIN_POSITIONS positions."""
    halvings = math.floor(math.log2(max(steps // MIN_POSITIONS, 1)))
    # The halvings are shared evenly, and the first convolutions take those that remain.
    each, remainder = divmod(halvings, NUM_CONVOLUTIONS)
    return [2 ** (each + 1)] * remainder + [2**each] * (NUM_CONVOLUTIONS - remainder)


def token_ids(codes: Tensor, filled: Tensor, vocabulary: int) -> Tensor:
    """The rows of an embedding table (batch, steps): 0 for padding, 1 for an unknown token, and then the known ones.

    Args:
        codes: (batch, steps, 1), each token's index in the vocabulary, as a float.
        filled: (batch, steps), False for padding.
        vocabulary: The number of known tokens.
    """
    indices = codes[:, :, 0]
    is_known = (indices >= 0) & (indices < vocabulary)
    ids = ops.where(is_known, indices + RESERVED_TOKENS, 1.0)
    return ops.cast(ops.where(filled, ids, 0.0), "int32")


@saveable
class SequenceEncoder(PooledEncoder):
    """Three strided convolutions over (batch, steps, channels), each with a kernel three times its stride.

    Tokens are embedded first, and each step gets its relative position as one more channel. Padding, before the steps
    or after them, does not change the output.

    Args:
        steps: The usual length, which sets the strides.
        vocabulary: For tokens, the number of known ones.
        **kwargs: Those of `PooledEncoder`.
    """

    CONFIG_KEYS = (*PooledEncoder.CONFIG_KEYS, "steps", "vocabulary")

    def __init__(self, steps: int, vocabulary: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.steps = steps
        self.vocabulary = vocabulary
        self.strides = strides_for(steps)

    def build(self, inputs_shape: Shape) -> None:
        if self.vocabulary is None:
            channels = fixed_size(inputs_shape, -1)
        else:
            channels = FEATURE_WIDTH
            table_shape = (self.vocabulary + RESERVED_TOKENS, FEATURE_WIDTH)
            self.table = self.add_weight(name="table", shape=table_shape, initializer="random_uniform")
        channels += 1  # The relative position.

        self.kernels = []
        self.biases = []
        for number, stride in enumerate(self.strides, start=1):
            kernel_shape = (3 * stride * channels, FEATURE_WIDTH)
            self.kernels.append(self.add_weight(name=f"kernel_{number}", shape=kernel_shape, initializer="he_uniform"))
            self.biases.append(self.add_weight(name=f"bias_{number}", shape=(FEATURE_WIDTH,), initializer="zeros"))
            channels = FEATURE_WIDTH
        self.build_pooling()

    def extract_features(self, inputs: Tensor, filled: Tensor) -> tuple[Tensor, Tensor]:
        x, mask, positions = _left_align(inputs, filled)
        if self.vocabulary is not None:
            x = self._embed(token_ids(x, mask, self.vocabulary))
        x = ops.cast(ops.concatenate([x, positions], axis=2), self.compute_dtype)
        x = zero_masked(x, mask)
        for stride, kernel, bias in zip(self.strides, self.kernels, self.biases, strict=True):
            x, mask = _convolve(x, mask, ops.cast(kernel, x.dtype), ops.cast(bias, x.dtype), stride)
        return x, mask

    def _embed(self, ids: Tensor) -> Tensor:
        """`ids` (batch, steps) as (batch, steps, FEATURE_WIDTH)."""
        # The factor, which the Transformer's embeddings also have, speeds up learning.
        embeddings = ops.take(self.table * FEATURE_WIDTH**0.5, ids, axis=0)
        # No training row has an unknown token, so its embedding was never learned.
        return zero_masked(embeddings, ids >= RESERVED_TOKENS)


def _left_align(x: Tensor, filled: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Move each sequence of `x` (batch, steps, channels) so that it has no padding in front.

    Returns:
        The moved steps, their mask (batch, steps), and their relative positions (batch, steps, 1), from -1 at the
        start of the sequence to 1 at its end.
    """
    batch_size, num_steps, num_channels = ops.shape(x)
    steps = ops.arange(num_steps, dtype="int32")
    start = ops.min(ops.where(filled, steps, num_steps), axis=1, keepdims=True)
    stop = ops.max(ops.where(filled, steps + 1, 0), axis=1, keepdims=True)
    length = stop - start

    # The mask moves along as one more channel, in one gather from the flattened batch.
    flat = ops.reshape(ops.concatenate([x, _as_channel(filled)], axis=2), (-1, num_channels + 1))
    samples = ops.expand_dims(ops.arange(batch_size, dtype="int32"), 1)
    source_steps = ops.minimum(steps + start, num_steps - 1)
    moved = ops.take(flat, samples * num_steps + source_steps, axis=0)
    mask = (moved[:, :, -1] > 0) & (steps < length)

    positions = ops.cast(2 * steps + 1, "float32") / ops.cast(ops.maximum(length, 1), "float32") - 1
    return moved[:, :, :-1], mask, _as_channel(positions)


def _convolve(x: Tensor, mask: Tensor, kernel: Tensor, bias: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """A strided convolution with ReLU of `x` (batch, steps, channels), and its new mask (batch, steps / stride).

    It is written as a matrix product, which XLA does well: each group of `stride` steps is joined with the groups on
    both sides, and multiplied by `kernel` (3 * stride * channels, filters).
    """
    groups = _group_steps(x, stride)
    group_mask = ops.max(_group_steps(_as_channel(mask), stride), axis=2) > 0
    padded = ops.pad(groups, ((0, 0), (1, 1), (0, 0)))
    windows = ops.concatenate([padded[:, :-2], groups, padded[:, 2:]], axis=2)
    return zero_masked(ops.relu(project(windows, kernel) + bias), group_mask), group_mask


def _group_steps(x: Tensor, size: int) -> Tensor:
    """`x` (batch, steps, channels) as (batch, groups, size * channels). The last group is filled up with zeros."""
    batch_size, num_steps, num_channels = ops.shape(x)
    num_groups = (num_steps + size - 1) // size  # Rounded up, in a form that also takes a tensor.
    padded = ops.pad(x, ((0, 0), (0, size - 1), (0, 0)))[:, : num_groups * size]
    return ops.reshape(padded, (batch_size, num_groups, size * num_channels))


def _as_channel(x: Tensor) -> Tensor:
    """`x` (batch, steps) as float32 (batch, steps, 1). TFLite cannot add an axis by indexing."""
    return ops.expand_dims(ops.cast(x, "float32"), 2)
