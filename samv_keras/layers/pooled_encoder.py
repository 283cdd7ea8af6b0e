"""What the encoders of sequences and of images share."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from samv_keras.attention.sequences import SequenceLayer
from samv_keras.attention.transformer import TransformerEncoder
from samv_keras.layers.encoder import ViewEncoder
from samv_keras.layers.fusions.attention import StructuredSelfAttention
from samv_keras.masking import Tensor

WIDTH = 64
HOPS = HEADS = 4


class PooledEncoder(SequenceLayer):
    """Features at each place, pooled by SAMVDPC's self-attention, and then a `ViewEncoder`.

    A subclass gives `places`. It is called with scaled values, and `filled` (batch, ...), which is False for padding.

    Args:
        transformer: Lets the places read each other, in one Transformer block, before they are pooled.
    """

    OPTIONS: tuple[str, ...] = ("units", "dropout", "linear_path", "penalty", "transformer")

    def __init__(
        self, units: Sequence[int], dropout: float, linear_path: bool, penalty: float, transformer: bool, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)  # Half precision would round the codes of tokens.
        self.units, self.dropout, self.linear_path = list(units), dropout, linear_path
        self.penalty, self.transformer = penalty, transformer

    def places(self, inputs: Tensor, filled: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, places, WIDTH), and which of them are real."""
        raise NotImplementedError

    def build_pooling(self) -> None:
        shape, dtype = (None, None, WIDTH), self.dtype_policy
        if self.transformer:
            block = TransformerEncoder(HEADS, 2 * WIDTH, dropout=0.0, norm_first=True, dtype=dtype, name="block")
            self.block = self.built_child(block, shape)
        pooling = StructuredSelfAttention(WIDTH, HOPS, self.penalty, dtype=dtype, name="pooling")
        self.pooling = self.built_child(pooling, shape)
        dense = ViewEncoder(self.units, self.dropout, self.linear_path, dtype=dtype, name="dense")
        self.dense = self.built_child(dense, (None, HOPS * WIDTH))

    def call(self, inputs: Tensor, filled: Tensor, training: bool | None = None) -> Tensor:
        x, real = self.places(inputs, filled)
        x = self.block(x, mask=real) if self.transformer else x
        return self.dense(ops.reshape(self.pooling(x, mask=real), (-1, HOPS * WIDTH)), training=training)

    def compute_output_spec(self, inputs: Tensor, filled: Tensor, training: bool | None = None) -> Tensor:
        return keras.KerasTensor((inputs.shape[0], self.units[-1]), self.compute_dtype)
