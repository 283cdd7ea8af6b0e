"""An encoder's first layer, which holds most of the weights."""

from typing import Any

import keras
from keras import ops

from samv_keras.layers.dense_block import Activation, DenseBlock, Initializer, Regularizer
from samv_keras.masking import Shape, Tensor
from samv_keras.saving import saveable


@saveable
class WideDense(DenseBlock):
    """Keras's `Dense`, with its arguments, but with a kernel that is stored as (units, columns).

    A small batch is bound by reading the kernel. XLA on a CPU reads the left factor of a product in order and the
    right one in strides, so training keeps the kernel on the left. Inference keeps it on the right, where TFLite
    expects weights.
    """

    def __init__(
        self,
        units: int,
        activation: Activation = None,
        kernel_initializer: Initializer = "glorot_uniform",
        bias_initializer: Initializer = "zeros",
        kernel_regularizer: Regularizer = None,
        bias_regularizer: Regularizer = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(kernel_initializer, bias_initializer, kernel_regularizer, bias_regularizer, **kwargs)
        self.units = units
        self.activation = keras.activations.get(activation)

    def build(self, input_shape: Shape) -> None:
        self.kernel = self.add_weight(
            name="kernel",
            shape=(self.units, input_shape[-1]),
            initializer=self._initial_kernel,
            regularizer=self.kernel_regularizer,
        )
        self.bias = self.add_weight(
            name="bias", shape=(self.units,), initializer=self.bias_initializer, regularizer=self.bias_regularizer
        )

    def _initial_kernel(self, shape: Shape, dtype: str | None = None) -> Tensor:
        """Initialisers take the first axis for the inputs. Glorot's treats both alike, and needs no transposed copy."""
        initializer = keras.initializers.get(self.kernel_initializer)
        if isinstance(initializer, keras.initializers.GlorotUniform):
            return initializer(shape, dtype=dtype)
        return ops.transpose(initializer(shape[::-1], dtype=dtype))

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        # Any other activation, such as a softmax, may need the units as its last axis.
        is_elementwise = self.activation in (keras.activations.relu, keras.activations.linear)
        if training and len(inputs.shape) == 2 and is_elementwise:
            transposed = ops.matmul(self.kernel, ops.transpose(inputs)) + ops.expand_dims(self.bias, 1)
            return ops.transpose(self.activation(transposed))
        return self.activation(ops.matmul(inputs, ops.transpose(self.kernel)) + self.bias)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "units": self.units, "activation": keras.activations.serialize(self.activation)}
