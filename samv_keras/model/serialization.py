"""Storing, restoring and copying a user's layers, whose classes need not be registered with Keras."""

import copy
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import keras
from keras.layers import Layer

from samv_data.errors import InputError
from samv_keras.sublayers import all_layers

_restored: "weakref.WeakSet[Layer]" = weakref.WeakSet()


def restore_layer(stored: Mapping[str, Any]) -> Layer:
    """The inverse of `keras.saving.serialize_keras_object`."""
    layer = from_stored(stored)
    _restored.add(layer)
    return layer


def was_restored(value: object) -> bool:
    """Whether this is a user's layer as a file describes it, without the weights that it was given with."""
    return isinstance(value, Layer) and value in _restored


def copy_model(source: keras.Model) -> keras.Model:
    """With the same weights. Folds, trials and refits must each start from what the user gave, and leave it alone."""
    try:
        model = from_stored(keras.saving.serialize_keras_object(source))
        if source.built and not model.built:
            model.build_from_config(source.get_build_config())
        copy_weights(source, model)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(f"An encoder must be a model that Keras can save and load, but: {error}") from error
    for weight, source_weight in zip(model.weights, source.weights, strict=True):
        weight.trainable = source_weight.trainable
    return model


def copy_weights(source: keras.Model, target: keras.Model) -> None:
    target.set_weights(source.get_weights())
    for layer in all_layers(target):
        if hasattr(layer, "finalize_state"):  # Normalization computes with copies of its weights.
            layer.finalize_state()


def from_stored(stored: Mapping[str, Any]) -> Layer:
    """A new layer from what `serialize_keras_object` gave. Its classes need only be defined, not registered."""
    layer_class = _find_class(stored)
    needed = _custom_class_names(stored["config"])
    custom_objects = {
        cls.__name__: cls
        for cls in _subclasses(Layer)
        if cls.__name__ in needed and not cls.__module__.startswith("keras.")
    }
    with keras.saving.custom_object_scope(custom_objects):
        return layer_class.from_config(copy.deepcopy(stored["config"]))


def _find_class(stored: Mapping[str, Any]) -> type[Layer]:
    """Among the classes that are registered or already defined. A file never makes us import a module."""
    name = stored["class_name"]
    registered = keras.saving.get_registered_object(stored["registered_name"] or name)
    if registered is not None:
        return registered
    same_name = [cls for cls in _subclasses(Layer) if cls.__name__ == name]
    same_module = [cls for cls in same_name if cls.__module__ == stored["module"]]
    if not same_name:
        raise InputError(
            f"The model uses the layer class {name!r}, which is not defined in this process. Import the module"
            " that defines it before loading, or pass it in custom_objects."
        )
    return (same_module or same_name)[-1]


def _custom_class_names(config: object) -> set[str]:
    """The names of the classes within a config that are not Keras's."""
    if isinstance(config, list | tuple):
        return set().union(*map(_custom_class_names, config))
    if not isinstance(config, Mapping):
        return set()
    names = _custom_class_names(list(config.values()))
    if "class_name" in config and not str(config.get("module")).startswith("keras"):
        names.add(config["class_name"])
    return names


def _subclasses(cls: type) -> Iterator[type]:
    subclass: type
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
