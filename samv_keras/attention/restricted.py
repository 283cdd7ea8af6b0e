"""Self-attention within a radius, in time and memory that are linear in the length."""

from typing import Any

import numpy as np
from keras import ops

from samv_data import checks
from samv_keras.attention.sequences import SequenceLayer, check_sequence_shape
from samv_keras.attention.sublayers import build_sublayer, multi_head_attention
from samv_keras.masking import Shape, Tensor, fixed_size, mask_or_ones, zero_masked
from samv_keras.saving import saveable

MIN_BLOCK_SIZE = 32  # Smaller matrices are no faster to multiply.


@saveable
class RestrictedSelfAttention(SequenceLayer):
    """Multi-head self-attention in which step i attends to step j only if |i - j| <= radius.

    It has the weights and the outputs of `keras.layers.MultiHeadAttention(sliding_window=radius + 1)`, which scores
    every pair and then masks. Here the steps are cut into blocks, and a block is scored only against a window of
    itself and `radius` steps to each side.

    Args:
        heads: The number of attention heads. Each has width / heads units, rounded up.
        radius: How many steps to each side a step attends to.
        causal: Whether later steps are hidden.

    Call arguments:
        inputs: (batch, steps, width).
        mask: (batch, steps), False for padding. By default Keras's mask of `inputs`.

    Returns:
        (batch, steps, width), with zeros for masked steps.

    Example:
        >>> tuple(RestrictedSelfAttention(heads=4, radius=64)(ops.ones((1, 1000, 8))).shape)
        (1, 1000, 8)
    """

    CONFIG_KEYS = ("heads", "radius", "causal")

    def __init__(self, heads: int, radius: int, causal: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = checks.integer("heads", heads)
        self.radius = checks.integer("radius", radius)
        self.causal = checks.boolean("causal", causal)

    def build(self, input_shape: Shape) -> None:
        check_sequence_shape(self, "inputs", input_shape)
        width = fixed_size(input_shape, -1)
        block_shape = (None, None, width)
        attention = multi_head_attention(self, self.heads, width, "attention")
        self.attention = build_sublayer(self, attention, block_shape, block_shape)

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        batch_size, num_steps, width = ops.shape(inputs)
        block_size = max(self.radius, MIN_BLOCK_SIZE)
        if isinstance(num_steps, int):
            block_size = min(block_size, num_steps)
        before = min(self.radius, block_size)
        after = 0 if self.causal else before

        windows = _windows(zero_masked(inputs, mask), block_size, before, after)
        mask_column = ops.cast(mask_or_ones(inputs, mask), "int32")[:, :, None]
        key_mask = _windows(mask_column, block_size, before, after) > 0

        # (block_size, window): how far each key of a window lies after each query of its block.
        offsets = np.arange(-before, block_size + after) - np.arange(block_size)[:, None]
        within_radius = (-before <= offsets) & (offsets <= after)
        allowed = ops.logical_and(ops.swapaxes(key_mask, 1, 2), within_radius)

        queries = windows[:, before : before + block_size]
        outputs = self.attention(queries, windows, attention_mask=allowed)
        padded_steps = (num_steps + block_size - 1) // block_size * block_size
        outputs = ops.reshape(outputs, (batch_size, padded_steps, width))
        return zero_masked(outputs[:, :num_steps], mask)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


def _windows(x: Tensor, block_size: int, before: int, after: int) -> Tensor:
    """`x` (batch, steps, width) as overlapping windows (batch * blocks, before + block_size + after, width)."""
    batch_size, num_steps, width = ops.shape(x)
    num_blocks = (num_steps + block_size - 1) // block_size  # Rounded up, in a form that also takes a tensor.
    # The last block is filled up with zeros, and a block of zeros is added at each end.
    end_padding = (num_blocks + 1) * block_size - num_steps
    padded = ops.pad(x, ((0, 0), (block_size, end_padding), (0, 0)))
    blocks = ops.reshape(padded, (batch_size, num_blocks + 2, block_size, width))
    end_of_previous = blocks[:, :-2, -before:]
    start_of_next = blocks[:, 2:, :after]
    windows = ops.concatenate([end_of_previous, blocks[:, 1:-1], start_of_next], axis=2)
    return ops.reshape(windows, (-1, before + block_size + after, width))
