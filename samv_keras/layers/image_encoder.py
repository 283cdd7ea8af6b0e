"""The default encoder of an image."""

import math

import keras
from keras import ops

from samv_keras.attention.sublayers import build_sublayer
from samv_keras.layers.pooled_encoder import FEATURE_WIDTH, PooledEncoder
from samv_keras.masking import Shape, Tensor, fixed_size
from samv_keras.saving import saveable

MAX_POSITIONS = 16
MIN_CONVOLUTIONS = 3
FIRST_FILTERS = 16  # Each later convolution has twice as many, up to FEATURE_WIDTH.


@saveable
class ImageEncoder(PooledEncoder):
    """3 x 3 convolutions that halve an image (batch, height, width, channels) until few positions are left.

    Each position has its own learned gain for each feature. The gains start at random, so that a mean over the
    positions still tells where things are. The arguments are those of `PooledEncoder`.
    """

    def build(self, inputs_shape: Shape) -> None:
        strides = _image_strides(fixed_size(inputs_shape, 1), fixed_size(inputs_shape, 2))
        self.convolutions = []
        shape = inputs_shape
        for index, stride in enumerate(strides):
            convolution = keras.layers.Conv2D(
                filters=min(FIRST_FILTERS * 2**index, FEATURE_WIDTH),
                kernel_size=3,
                strides=stride,
                padding="same",
                data_format="channels_last",
                activation="relu",
                kernel_initializer="he_uniform",
                dtype=self.dtype_policy,
                name=f"convolution_{index + 1}",
            )
            self.convolutions.append(build_sublayer(self, convolution, shape))
            shape = convolution.compute_output_shape(shape)
        num_positions = fixed_size(shape, 1) * fixed_size(shape, 2)
        initializer = keras.initializers.RandomNormal(stddev=1.0)
        self.gains = self.add_weight(name="gains", shape=(num_positions, FEATURE_WIDTH), initializer=initializer)
        self.build_pooling()

    def extract_features(self, inputs: Tensor, filled: Tensor) -> tuple[Tensor, Tensor]:
        x = inputs
        for convolution in self.convolutions:
            x = convolution(x)
        features = ops.reshape(x, (-1, *self.gains.shape)) * ops.cast(self.gains, x.dtype)
        # An image with any pixel has all its positions.
        present = ops.expand_dims(ops.any(filled, axis=(1, 2)), 1)
        return features, present & ops.ones_like(features[:, :, 0], dtype="bool")


def _image_strides(height: int, width: int) -> list[int]:
    """Each convolution's stride. A small image needs few halvings, so its first convolutions keep its size."""
    halvings = 0
    while height * width > MAX_POSITIONS:
        height = math.ceil(height / 2)
        width = math.ceil(width / 2)
        halvings += 1
    return [1] * max(MIN_CONVOLUTIONS - halvings, 0) + [2] * halvings
