"""The classifier on top of the fused rows."""

import math
from typing import Any

import keras
from keras import ops

from samv_data import checks
from samv_data.errors import InputError
from samv_keras.layers.dropout import HashedDropout
from samv_keras.masking import Shape, Tensor, zero_masked
from samv_keras.saving import saveable


@saveable
class DiversityHead(keras.layers.Layer):
    """The classifier of SAMVDPC: activation(Dense(Dropout(ReLU(Dense(flatten M))))).

    Takes (batch, hops, width), or any other fixed shape, and returns (batch, num_classes). Rows whose mask is
    False count as zeros. Under mixed precision the activation, and so the output, is float32.

    Args:
        num_classes: The number of outputs.
        units: The width of the hidden layer.
        dropout: The share of the hidden layer's outputs that is dropped in training.
        activation: "softmax" for probabilities, or None for scores.
        linear_path: Adds a linear map of the input to the scores. The paper has none.

    Example:
        >>> DiversityHead(5)(keras.Input((2, 128))).shape
        (None, 5)
    """

    def __init__(
        self,
        num_classes: int,
        units: int = 512,
        dropout: float = 0.5,
        activation: Any = "softmax",
        linear_path: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_classes = checks.integer("num_classes", num_classes)
        self.units = checks.integer("units", units)
        self.dropout = checks.number("dropout", dropout, below=1)
        self.activation = keras.activations.get(activation)
        self.linear_path = checks.boolean("linear_path", linear_path)
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        if None in input_shape[1:]:
            raise InputError(f"DiversityHead expected a fixed shape after the batch axis, but received {input_shape}.")
        self.flat_width = math.prod(input_shape[1:])
        self.hidden = keras.layers.Dense(self.units, "relu", dtype=self.dtype_policy, name="hidden")
        self.hidden_dropout = HashedDropout(self.dropout, dtype=self.dtype_policy, name="dropout")
        self.scores = keras.layers.Dense(self.num_classes, dtype=self.dtype_policy, name="scores")
        parts = [(self.hidden, self.flat_width), (self.scores, self.units)]
        if self.linear_path:
            self.linear = keras.layers.Dense(self.num_classes, use_bias=False, dtype=self.dtype_policy, name="linear")
            parts.append((self.linear, self.flat_width))
        for dense, width in parts:
            dense.build((None, width))
            dense.trainable = self.trainable

    def call(self, inputs: Tensor, mask: Tensor | None = None, training: bool | None = None) -> Tensor:
        flat = ops.reshape(zero_masked(inputs, mask), (-1, self.flat_width))
        scores = self.scores(self.hidden_dropout(self.hidden(flat), training=training))
        if self.linear_path:
            scores += self.linear(flat)
        return self.activation(ops.cast(scores, self.variable_dtype))

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None = None) -> None:
        return None

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.num_classes)

    def compute_output_spec(self, inputs: Tensor, mask: Tensor | None = None, training: bool | None = None) -> Tensor:
        return keras.KerasTensor(self.compute_output_shape(inputs.shape), self.variable_dtype)

    def get_config(self) -> dict[str, Any]:
        own = {
            "num_classes": self.num_classes,
            "units": self.units,
            "dropout": self.dropout,
            "linear_path": self.linear_path,
        }
        return {**super().get_config(), **own, "activation": keras.activations.serialize(self.activation)}
