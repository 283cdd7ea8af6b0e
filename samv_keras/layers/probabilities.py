"""The model's last layer."""

from typing import Any

import keras

from samv_keras.layers.masking import Shape, Tensor
from samv_keras.layers.saving import saveable


@saveable
class Probabilities(keras.layers.Layer):
    """The float32 softmax of scores over a temperature, which is 1 until the model is calibrated."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def build(self, input_shape: Shape) -> None:
        self.temperature = self.add_weight(name="temperature", shape=(), initializer="ones", trainable=False)

    def call(self, inputs: Tensor) -> Tensor:
        # Not ops.softmax: the loss takes the scores from this one's result, and so never meets a logarithm of 0.
        return keras.activations.softmax(inputs / self.temperature)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
