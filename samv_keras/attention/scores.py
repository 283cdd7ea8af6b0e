"""How well each key suits each query: (batch, queries, width) and (batch, keys, width) give (batch, queries, keys)."""

from typing import Any

import keras
from keras import ops

from samv_keras.masking import Shape, Tensor


class AdditiveScores(keras.layers.Layer):
    """v' tanh(W q + U k + b), after Bahdanau, Cho and Bengio (2015)."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, query_shape: Shape, key_shape: Shape) -> None:
        self.query_kernel = self.add_weight(name="query_kernel", shape=(query_shape[-1], self.units))
        self.key_kernel = self.add_weight(name="key_kernel", shape=(key_shape[-1], self.units))
        self.bias = self.add_weight(name="bias", shape=(self.units,), initializer="zeros")
        self.vector = self.add_weight(name="vector", shape=(self.units, 1))

    def call(self, query: Tensor, key: Tensor) -> Tensor:
        query, key = project(query, self.query_kernel) + self.bias, project(key, self.key_kernel)
        return ops.squeeze(project(ops.tanh(ops.expand_dims(query, 2) + ops.expand_dims(key, 1)), self.vector), -1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}


class MultiplicativeScores(keras.layers.Layer):
    """q' W k, after Luong, Pham and Manning (2015)."""

    def build(self, query_shape: Shape, key_shape: Shape) -> None:
        self.kernel = self.add_weight(name="kernel", shape=(query_shape[-1], key_shape[-1]))

    def call(self, query: Tensor, key: Tensor) -> Tensor:
        return ops.matmul(project(query, self.kernel), ops.swapaxes(key, 1, 2))


def project(x: Tensor, kernel: Tensor) -> Tensor:
    """x @ kernel as one matrix of rows, since TFLite quantizes the weights of a plain product but not a batched one."""
    rows = ops.matmul(ops.reshape(x, (-1, x.shape[-1])), kernel)
    return ops.reshape(rows, (*ops.shape(x)[:-1], kernel.shape[1]))
