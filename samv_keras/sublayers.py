"""Walking through a layer's parts, and storing which of them are frozen."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import keras


def all_layers(layer: keras.layers.Layer) -> Iterator[keras.layers.Layer]:
    """The layers inside this one, at any depth."""
    seen = {id(layer)}
    waiting = [layer]
    while waiting:
        parent = waiting.pop()
        members = parent.layers if isinstance(parent, keras.Model) else keras.tree.flatten(list(vars(parent).values()))
        for member in members:
            if isinstance(member, keras.layers.Layer) and id(member) not in seen:
                seen.add(id(member))
                waiting.append(member)
                yield member


def frozen_weights(layer: keras.layers.Layer) -> list[int]:
    """The positions in `layer.weights` of those that training leaves alone."""
    return [position for position, weight in enumerate(layer.weights) if not weight.trainable]


def restore_frozen_weights(layer: keras.layers.Layer, positions: Collection[int]) -> None:
    """The inverse of `frozen_weights`. A sublayer that is left with nothing to train is frozen as a whole."""
    trained_before = [part for part in all_layers(layer) if part.trainable_weights]
    frozen = set(positions)
    for position, weight in enumerate(layer.weights):
        weight.trainable = position not in frozen
    for part in trained_before:
        if not part.trainable_weights:
            part.trainable = False


class CompositeLayer(keras.layers.Layer):
    """A layer whose parts stay frozen in a saved model. Keras itself stores `trainable` only for the whole layer."""

    def get_build_config(self) -> dict[str, Any] | None:
        config = super().get_build_config()
        return config and {**config, "frozen_weights": frozen_weights(self)}

    def build_from_config(self, config: Mapping[str, Any]) -> None:
        super().build_from_config(config)
        if "frozen_weights" in config:
            restore_frozen_weights(self, config["frozen_weights"])
