"""The encoder of one view."""

from collections.abc import Sequence
from typing import Any

import keras

from samv_data import checks
from samv_keras.layers.dropout import HashedDropout
from samv_keras.layers.wide_dense import WideDense
from samv_keras.masking import Shape, Tensor, zero_masked
from samv_keras.saving import saveable


@saveable
class ViewEncoder(keras.layers.Layer):
    """Dense ReLU layers, each followed by dropout: the encoder block of SAMVDPC (Liu, Ding, Lu and Luo).

    Takes (batch, ..., columns) and returns (batch, ..., units[-1]). A row whose mask is False gives zeros,
    whatever it holds, and the mask is passed on.

    Args:
        units: The width of each layer.
        dropout: The share of each layer's outputs that is dropped in training.
        linear_path: Adds a linear map of the input to the output. The paper has none.

    Example:
        >>> ViewEncoder((64, 32, 16))(keras.Input((100,))).shape
        (None, 16)
    """

    def __init__(
        self, units: Sequence[int] = (1024, 512, 128), dropout: float = 0.5, linear_path: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = checks.widths("units", units)
        self.dropout = checks.number("dropout", dropout, below=1)
        self.linear_path = checks.boolean("linear_path", linear_path)
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        if self.linear_path:
            self.linear = WideDense(self.units[-1], linear=True, dtype=self.dtype_policy, name="linear")
            self.linear.build(input_shape)
            self.linear.trainable = self.trainable
        self.dense_layers, self.dropout_layers = [], []
        for number, units in enumerate(self.units, 1):
            common = {"dtype": self.dtype_policy, "name": f"dense_{number}"}
            dense = WideDense(units, **common) if number == 1 else keras.layers.Dense(units, "relu", **common)
            dense.build(input_shape)
            dense.trainable = self.trainable
            input_shape = dense.compute_output_shape(input_shape)
            self.dense_layers.append(dense)
            self.dropout_layers.append(HashedDropout(self.dropout, dtype=self.dtype_policy, name=f"dropout_{number}"))

    def call(self, inputs: Tensor, mask: Tensor | None = None, training: bool | None = None) -> Tensor:
        x = inputs = zero_masked(inputs, mask)
        for dense, dropout in zip(self.dense_layers, self.dropout_layers, strict=True):
            x = dropout(dense(x, training=training), training=training)
        return zero_masked(x + self.linear(inputs, training=training) if self.linear_path else x, mask)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units[-1])

    def get_config(self) -> dict[str, Any]:
        own = {"units": list(self.units), "dropout": self.dropout, "linear_path": self.linear_path}
        return {**super().get_config(), **own}
