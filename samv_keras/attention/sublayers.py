"""Making the layers that another layer holds."""

import math
from typing import TypeVar

import keras

from samv_keras.masking import Shape

LayerT = TypeVar("LayerT", bound=keras.layers.Layer)


def build_sublayer(parent: keras.layers.Layer, sublayer: LayerT, *input_shapes: Shape) -> LayerT:
    """Build and return a sublayer. It is frozen if its parent is, which Keras does not pass on to later sublayers."""
    sublayer.build(*input_shapes)
    sublayer.trainable = parent.trainable
    return sublayer


def multi_head_attention(
    parent: keras.layers.Layer, heads: int, width: int, name: str
) -> keras.layers.MultiHeadAttention:
    """Keras's layer, with its parent's dtype and with the width divided among the heads."""
    key_dim = math.ceil(width / heads)
    return keras.layers.MultiHeadAttention(heads, key_dim, dtype=parent.dtype_policy, name=name)
