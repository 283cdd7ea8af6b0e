"""What the layers over sequences share."""

from typing import Any

import keras

from samv_data.errors import InputError
from samv_keras.masking import Shape
from samv_keras.sublayers import CompositeLayer


class SequenceLayer(CompositeLayer):
    """A layer that passes on the mask of its first input.

    A subclass lists its constructor's arguments in `CONFIG_KEYS`, and keeps each as an attribute of the same name.
    """

    CONFIG_KEYS: tuple[str, ...] = ()

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def get_config(self) -> dict[str, object]:
        arguments = {name: getattr(self, name) for name in self.CONFIG_KEYS}
        return {**super().get_config(), **arguments}


def check_sequence_shape(layer: keras.layers.Layer, name: str, shape: Shape) -> None:
    """Refuse the layer's argument `name` unless it is (batch, steps, width)."""
    if len(shape) != 3 or not isinstance(shape[2], int) or 0 in tuple(shape[1:]):
        raise InputError(
            f"{type(layer).__name__} expected {name} as (batch, steps, width), with at least one step and a fixed"
            f" width, but received {tuple(shape)}."
        )
