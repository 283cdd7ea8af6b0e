"""Attention scores: queries (batch, queries, width) and keys (batch, keys, width) give (batch, queries, keys)."""

from typing import Any

import keras
from keras import ops

from samv_keras.masking import Shape, Tensor


class AdditiveScores(keras.layers.Layer):
    """v' tanh(W q + U k + b), after Bahdanau, Cho and Bengio (2015). `units` is the length of v."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, query_shape: Shape, key_shape: Shape) -> None:
        self.query_kernel = self.add_weight(name="query_kernel", shape=(query_shape[-1], self.units))
        self.key_kernel = self.add_weight(name="key_kernel", shape=(key_shape[-1], self.units))
        self.bias = self.add_weight(name="bias", shape=(self.units,), initializer="zeros")
        self.vector = self.add_weight(name="vector", shape=(self.units, 1))

    def call(self, query: Tensor, key: Tensor) -> Tensor:
        query = project(query, self.query_kernel) + self.bias
        key = project(key, self.key_kernel)
        hidden = ops.tanh(ops.expand_dims(query, 2) + ops.expand_dims(key, 1))  # (batch, queries, keys, units)
        return ops.squeeze(project(hidden, self.vector), -1)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "units": self.units}


class MultiplicativeScores(keras.layers.Layer):
    """q' W k, after Luong, Pham and Manning (2015)."""

    def build(self, query_shape: Shape, key_shape: Shape) -> None:
        self.kernel = self.add_weight(name="kernel", shape=(query_shape[-1], key_shape[-1]))

    def call(self, query: Tensor, key: Tensor) -> Tensor:
        return ops.matmul(project(query, self.kernel), ops.swapaxes(key, 1, 2))


def project(x: Tensor, kernel: Tensor) -> Tensor:
    """The product of `x` (..., width) and `kernel` (width, units), as (..., units).

    It flattens `x` into a matrix, since TFLite quantizes the weights of a plain product but not of a batched one.
    """
    rows = ops.reshape(x, (-1, x.shape[-1]))
    return ops.reshape(ops.matmul(rows, kernel), (*ops.shape(x)[:-1], kernel.shape[1]))
