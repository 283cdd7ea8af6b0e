"""What the encoders of sequences and of images share."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from samv_keras.attention.sequences import SequenceLayer
from samv_keras.attention.sublayers import build_sublayer
from samv_keras.attention.transformer import TransformerEncoder
from samv_keras.layers.encoder import ViewEncoder
from samv_keras.layers.fusions.attention import StructuredSelfAttention
from samv_keras.masking import Tensor

FEATURE_WIDTH = 64
POOLING_HOPS = 4
TRANSFORMER_HEADS = 4


class PooledEncoder(SequenceLayer):
    """Features at each position, pooled by SAMVDPC's self-attention, and then a `ViewEncoder`.

    A subclass provides `extract_features`, and ends its `build` with `build_pooling`.

    Args:
        units: The widths of the `ViewEncoder`'s layers.
        dropout: The `ViewEncoder`'s.
        linear_path: The `ViewEncoder`'s.
        penalty: The weight of the pooling's penalty on hops that attend to the same positions.
        transformer: Lets the positions attend to each other, in one Transformer block, before they are pooled.

    Call arguments:
        inputs: The scaled view (batch, ..., channels).
        filled: (batch, ...), False for padding and for missing steps or pixels.
        training: Whether dropout applies.

    Returns:
        The view's code (batch, units[-1]).
    """

    CONFIG_KEYS: tuple[str, ...] = ("units", "dropout", "linear_path", "penalty", "transformer")

    def __init__(
        self, units: Sequence[int], dropout: float, linear_path: bool, penalty: float, transformer: bool, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)  # Half precision would round the codes of tokens.
        self.units = list(units)
        self.dropout = dropout
        self.linear_path = linear_path
        self.penalty = penalty
        self.transformer = transformer

    def extract_features(self, inputs: Tensor, filled: Tensor) -> tuple[Tensor, Tensor]:
        """The features (batch, positions, FEATURE_WIDTH), and their mask (batch, positions)."""
        raise NotImplementedError

    def build_pooling(self) -> None:
        """Build the layers that follow `extract_features`."""
        features_shape = (None, None, FEATURE_WIDTH)
        dtype = self.dtype_policy
        if self.transformer:
            block = TransformerEncoder(
                TRANSFORMER_HEADS, 2 * FEATURE_WIDTH, dropout=0.0, norm_first=True, dtype=dtype, name="block"
            )
            self.block = build_sublayer(self, block, features_shape)
        pooling = StructuredSelfAttention(FEATURE_WIDTH, POOLING_HOPS, self.penalty, dtype=dtype, name="pooling")
        self.pooling = build_sublayer(self, pooling, features_shape)
        dense = ViewEncoder(self.units, self.dropout, self.linear_path, dtype=dtype, name="dense")
        self.dense = build_sublayer(self, dense, (None, POOLING_HOPS * FEATURE_WIDTH))

    def call(self, inputs: Tensor, filled: Tensor, training: bool | None = None) -> Tensor:
        features, mask = self.extract_features(inputs, filled)
        if self.transformer:
            features = self.block(features, mask=mask)
        pooled = self.pooling(features, mask=mask)
        return self.dense(ops.reshape(pooled, (-1, POOLING_HOPS * FEATURE_WIDTH)), training=training)

    def compute_output_spec(self, inputs: Tensor, filled: Tensor, training: bool | None = None) -> Tensor:
        return keras.KerasTensor((inputs.shape[0], self.units[-1]), self.compute_dtype)
