"""Walking through a layer's parts."""

from collections.abc import Iterator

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
