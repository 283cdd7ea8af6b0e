"""The blocks of the Transformer (Vaswani et al., 2017), on Keras's multi-head attention."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from samv_data import checks
from samv_keras.attention.restricted import RestrictedSelfAttention
from samv_keras.attention.sequences import SequenceLayer, check_sequence, multi_head
from samv_keras.masking import Shape, Tensor, zero_masked
from samv_keras.saving import saveable

EPSILON = 1e-5


class Block(SequenceLayer):
    """Self-attention and a feed-forward network, each with dropout, a residual connection and a normalisation."""

    OPTIONS = ("heads", "units", "dropout", "radius", "norm_first")
    CAUSAL = False

    def __init__(
        self,
        heads: int,
        units: int | None = None,
        *,
        dropout: float = 0.1,
        radius: int | None = None,
        norm_first: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.heads = checks.integer("heads", heads)
        self.units = None if units is None else checks.integer("units", units)
        self.dropout = checks.number("dropout", dropout, below=1)
        self.radius = None if radius is None else checks.integer("radius", radius)
        self.norm_first = checks.boolean("norm_first", norm_first)

    def _build_parts(self, shape: Shape) -> None:
        check_sequence(self, "inputs", shape)
        width, dtype = shape[-1], self.dtype_policy
        units = self.units or 4 * width
        if self.radius is None:
            self.self_attention = self.built_child(multi_head(self, self.heads, width, "self_attention"), shape, shape)
        else:
            near = RestrictedSelfAttention(self.heads, self.radius, self.CAUSAL, dtype=dtype, name="self_attention")
            self.self_attention = self.built_child(near, shape)
        self.self_norm = self._norm("self_norm", shape)
        self.hidden = self.built_child(keras.layers.Dense(units, "relu", dtype=dtype, name="hidden"), shape)
        self.back = self.built_child(keras.layers.Dense(width, dtype=dtype, name="back"), (*shape[:2], units))
        self.feed_norm = self._norm("feed_norm", shape)
        self.drop = keras.layers.Dropout(self.dropout, dtype=dtype, name="dropout")

    def _norm(self, name: str, shape: Shape) -> keras.layers.Layer:
        norm = keras.layers.LayerNormalization(epsilon=EPSILON, dtype=self.dtype_policy, name=name)
        return self.built_child(norm, shape)

    def _residual(self, x: Tensor, part: Callable[[Tensor], Tensor], norm: Any, training: bool | None) -> Tensor:
        if self.norm_first:
            return x + self.drop(part(norm(x)), training=training)
        return norm(x + self.drop(part(x), training=training))

    def _after_self_attention(self, inputs: Tensor, mask: Tensor | None, training: bool | None) -> Tensor:
        def attend(x: Tensor) -> Tensor:
            if self.radius is not None:
                return self.self_attention(x, mask=mask)
            return self.self_attention(x, x, attention_mask=_for_all_queries(mask), use_causal_mask=self.CAUSAL)

        return self._residual(zero_masked(inputs, mask), attend, self.self_norm, training)

    def _after_feed_forward(self, x: Tensor, mask: Tensor | None, training: bool | None) -> Tensor:
        return zero_masked(self._residual(x, lambda x: self.back(self.hidden(x)), self.feed_norm, training), mask)


@saveable
class TransformerEncoder(Block):
    """One encoder block. It takes and returns (batch, steps, width), with zeros for masked steps.

    Args:
        heads: Each has width / heads units, rounded up.
        units: The feed-forward network's hidden width. By default four times the input's.
        dropout: The share of each part's outputs that is dropped in training.
        radius: Restricts self-attention to this many steps on each side, which makes its cost linear in the length.
        norm_first: Normalises what goes into each part, and not the sum that comes out.

    Example:
        >>> TransformerEncoder(heads=4)(keras.Input((None, 32))).shape
        (None, None, 32)
    """

    def build(self, input_shape: Shape) -> None:
        self._build_parts(input_shape)

    def call(self, inputs: Tensor, mask: Tensor | None = None, training: bool | None = None) -> Tensor:
        return self._after_feed_forward(self._after_self_attention(inputs, mask, training), mask, training)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


@saveable
class TransformerDecoder(Block):
    """One decoder block: each step sees itself and earlier ones, and then all of an encoder's output.

    `layer(inputs, memory)` takes (batch, steps, width) and (batch, other steps, any width), and returns the shape of
    the first, with zeros for masked steps. Masks come from Keras, or as `inputs_mask` and `memory_mask`. The
    arguments are those of `TransformerEncoder`; `radius` does not restrict what it sees of the memory.

    Example:
        >>> TransformerDecoder(heads=4)(keras.Input((7, 32)), keras.Input((20, 16))).shape
        (None, 7, 32)
    """

    CAUSAL = True

    def build(self, inputs_shape: Shape, memory_shape: Shape) -> None:
        self._build_parts(inputs_shape)
        check_sequence(self, "memory", memory_shape)
        attention = multi_head(self, self.heads, inputs_shape[-1], "memory_attention")
        self.memory_attention = self.built_child(attention, inputs_shape, memory_shape)
        self.memory_norm = self._norm("memory_norm", inputs_shape)

    def call(
        self,
        inputs: Tensor,
        memory: Tensor,
        inputs_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        training: bool | None = None,
    ) -> Tensor:
        def recall(x: Tensor) -> Tensor:
            allowed = _for_all_queries(memory_mask)
            found = self.memory_attention(x, zero_masked(memory, memory_mask), attention_mask=allowed)
            return found if allowed is None else zero_masked(found, ops.any(allowed, axis=2))

        x = self._after_self_attention(inputs, inputs_mask, training)
        return self._after_feed_forward(self._residual(x, recall, self.memory_norm, training), inputs_mask, training)

    def compute_output_shape(self, inputs_shape: Shape, memory_shape: Shape) -> Shape:
        return inputs_shape


def _for_all_queries(mask: Tensor | None) -> Tensor | None:
    return None if mask is None else ops.expand_dims(ops.cast(mask, "bool"), 1)
