"""Layers as a user would write them: not registered, and knowing only the documented contracts."""

import keras
from keras import ops


class GatedSum(keras.layers.Layer):
    def __init__(self, scale=1.0, **kwargs):
        super().__init__(**kwargs)
        self.scale = scale

    def build(self, shape):
        self.gate = self.add_weight(shape=(shape[-1], 1), name="gate")

    def call(self, z, mask=None):
        gates = ops.sigmoid(ops.matmul(z, self.gate)) * ops.cast(mask, z.dtype)[..., None]
        return self.scale * ops.sum(gates * z, axis=1, keepdims=True)


class LinearHead(keras.layers.Layer):
    def __init__(self, outputs, **kwargs):
        super().__init__(**kwargs)
        self.outputs = outputs

    def build(self, shape):
        self.kernel = self.add_weight(shape=(shape[-1], self.outputs), name="kernel")

    def call(self, fused):
        return ops.matmul(ops.mean(fused, axis=1), self.kernel)


class SoftmaxHead(LinearHead):
    def call(self, fused):
        return ops.softmax(super().call(fused))
