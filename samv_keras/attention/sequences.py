"""What the layers over sequences share."""

from typing import Any, TypeVar

import keras

from samv_data.errors import InputError
from samv_keras.masking import Shape

Child = TypeVar("Child", bound=keras.layers.Layer)


class SequenceLayer(keras.layers.Layer):
    """Passes on the mask of its first input. `OPTIONS` names the constructor's arguments, each kept as an attribute."""

    OPTIONS: tuple[str, ...] = ()

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def built_child(self, child: Child, *shapes: Shape) -> Child:
        child.build(*shapes)
        child.trainable = self.trainable
        return child

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **{name: getattr(self, name) for name in self.OPTIONS}}


def check_sequence(layer: keras.layers.Layer, name: str, shape: Shape) -> None:
    if len(shape) != 3 or not isinstance(shape[2], int) or 0 in tuple(shape[1:]):
        raise InputError(
            f"{type(layer).__name__} expected {name} as (batch, steps, width), with at least one step and a fixed"
            f" width, but received {tuple(shape)}."
        )


def multi_head(layer: keras.layers.Layer, heads: int, width: int, name: str) -> keras.layers.MultiHeadAttention:
    """Keras's layer, with the width shared out among the heads."""
    return keras.layers.MultiHeadAttention(heads, -(-width // heads), dtype=layer.dtype_policy, name=name)
