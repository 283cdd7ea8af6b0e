"""An encoder's first layer, which holds most of the weights."""

from typing import Any

import keras
from keras import ops

from samv_keras.masking import Shape, Tensor
from samv_keras.saving import saveable


@saveable
class WideDense(keras.layers.Layer):
    """A dense layer from (batch, ..., columns) to (batch, ..., units), whose kernel is stored as (units, columns).

    A small batch is bound by reading the kernel. XLA on a CPU reads the left factor of a product in order and the
    right one in strides, so training keeps the kernel on the left. Inference keeps it on the right, where TFLite
    expects weights.

    Args:
        units: The width of the output.
        linear: For a skip connection: it has no activation, and its kernel starts at zero. Otherwise it has ReLU.
    """

    def __init__(self, units: int, linear: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.linear = linear
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        initializer = "zeros" if self.linear else "glorot_uniform"
        self.kernel = self.add_weight(name="kernel", shape=(self.units, input_shape[-1]), initializer=initializer)
        self.bias = self.add_weight(name="bias", shape=(self.units,), initializer="zeros")

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        activation = keras.activations.linear if self.linear else ops.relu
        if training and len(inputs.shape) == 2:
            transposed = ops.matmul(self.kernel, ops.transpose(inputs)) + ops.expand_dims(self.bias, 1)
            return ops.transpose(activation(transposed))
        return activation(ops.matmul(inputs, ops.transpose(self.kernel)) + self.bias)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "units": self.units, "linear": self.linear}
