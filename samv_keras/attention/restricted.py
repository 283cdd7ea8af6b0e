"""Self-attention within a radius, in time and memory that are linear in the length."""

from typing import Any

import numpy as np
from keras import ops

from samv_data import checks
from samv_keras.attention.sequences import SequenceLayer, check_sequence, multi_head
from samv_keras.masking import Shape, Tensor, view_mask, zero_masked
from samv_keras.saving import saveable

SMALLEST_BLOCK = 32  # Smaller matrices are no faster to multiply.


@saveable
class RestrictedSelfAttention(SequenceLayer):
    """Multi-head self-attention in which step i sees step j only if |i - j| <= radius.

    It has the weights and the answers of `keras.layers.MultiHeadAttention(sliding_window=radius + 1)`, which scores
    every pair and then masks. Here each block of steps is scored against itself and its margins alone.

    Takes and returns (batch, steps, width). Masked steps give zeros.

    Args:
        heads: Each has width / heads units, rounded up.
        radius: How many steps it sees to each side.
        causal: It sees no later step.

    Example:
        >>> RestrictedSelfAttention(heads=4, radius=64)(ops.ones((1, 1000, 8))).shape[1]
        1000
    """

    OPTIONS = ("heads", "radius", "causal")

    def __init__(self, heads: int, radius: int, causal: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = checks.integer("heads", heads)
        self.radius = checks.integer("radius", radius)
        self.causal = checks.boolean("causal", causal)

    def build(self, input_shape: Shape) -> None:
        check_sequence(self, "inputs", input_shape)
        shape = (None, None, input_shape[-1])
        self.attention = self.built_child(multi_head(self, self.heads, shape[-1], "attention"), shape, shape)

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        batch, steps, width = ops.shape(inputs)
        longest = steps if isinstance(steps, int) else max(self.radius, SMALLEST_BLOCK)
        radius = min(self.radius, longest)
        block, ahead = min(max(radius, SMALLEST_BLOCK), longest), 0 if self.causal else radius
        count = (steps + block - 1) // block

        def with_margins(x: Tensor) -> Tensor:
            """(batch, steps, columns) as (batch * count, radius + block + ahead, columns)."""
            x = ops.pad(x, ((0, 0), (block, (count + 1) * block - steps), (0, 0)))
            x = ops.reshape(x, (batch, count + 2, block, x.shape[-1]))
            x = ops.concatenate([x[:, :-2, -radius:], x[:, 1:-1], x[:, 2:, :ahead]], axis=2)
            return ops.reshape(x, (-1, radius + block + ahead, x.shape[-1]))

        seen = with_margins(zero_masked(inputs, mask))
        present = with_margins(ops.cast(view_mask(inputs, mask), "int32")[:, :, None]) > 0
        distances = np.arange(-radius, block + ahead) - np.arange(block)[:, None]
        allowed = ops.logical_and(ops.swapaxes(present, 1, 2), (-radius <= distances) & (distances <= ahead))
        answers = self.attention(seen[:, radius : radius + block], seen, attention_mask=allowed)
        answers = ops.reshape(answers, (batch, count * block, width))[:, :steps]
        return zero_masked(answers, mask)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
