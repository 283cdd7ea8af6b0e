"""The default encoder of an image."""

import keras
from keras import ops

from samv_keras.layers.pooled_encoder import WIDTH, PooledEncoder
from samv_keras.masking import Shape, Tensor
from samv_keras.saving import saveable

MOST_PLACES = 16
FEWEST_CONVOLUTIONS = 3


@saveable
class ImageEncoder(PooledEncoder):
    """3 x 3 convolutions that halve the image until few places are left.

    Each place has its own gains, which start at random, so that a mean over places still tells where things are.
    """

    def build(self, inputs_shape: Shape) -> None:
        height, width, strides = *inputs_shape[1:3], []
        while height * width > MOST_PLACES:
            height, width = -(-height // 2), -(-width // 2)
            strides.append(2)
        shape, self.convolutions = inputs_shape, []
        for number, stride in enumerate([1] * (FEWEST_CONVOLUTIONS - len(strides)) + strides, 1):
            common = {"kernel_initializer": "he_uniform", "dtype": self.dtype_policy, "name": f"convolution_{number}"}
            layer = keras.layers.Conv2D(
                min(16 * 2 ** (number - 1), WIDTH), 3, stride, "same", "channels_last", activation="relu", **common
            )
            self.convolutions.append(self.built_child(layer, shape))
            shape = layer.compute_output_shape(shape)
        start = keras.initializers.RandomNormal(stddev=1.0)
        self.gains = self.add_weight(name="gains", shape=(height * width, WIDTH), initializer=start)
        self.build_pooling()

    def places(self, inputs: Tensor, filled: Tensor) -> tuple[Tensor, Tensor]:
        for convolution in self.convolutions:
            inputs = convolution(inputs)
        x = ops.reshape(inputs, (-1, *self.gains.shape)) * ops.cast(self.gains, inputs.dtype)
        return x, ops.expand_dims(ops.any(filled, axis=(1, 2)), 1) & ops.ones_like(x[:, :, 0], dtype="bool")
