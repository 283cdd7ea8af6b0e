"""Users' own fusions, heads and encoders, as the model uses them. docs/extending.md has the contracts."""

import copy
import inspect
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.layers import Layer

from samv_data.errors import InputError
from samv_keras.masking import Tensor
from samv_keras.model.fitting.fingerprint import all_layers
from samv_keras.saving import saveable

_restored: "weakref.WeakSet[Layer]" = weakref.WeakSet()


def check_layer(option: str, value: Any) -> Any:
    if isinstance(value, Layer) or (isinstance(value, type) and issubclass(value, Layer)):
        return value
    raise InputError(f"Expected a name, a Keras layer or a layer class for {option}, but received {value!r}.")


def make_layer(source: Any, name: str, offered: Mapping[str, Any], *first: Any) -> Layer:
    """A new layer from a class, which gets the offered options that it names, or like a given layer."""
    try:
        if isinstance(source, Layer):
            layer = type(source).from_config(source.get_config())
        else:
            named = list(inspect.signature(source.__init__).parameters)[1 + len(first) :]
            layer = source(*first, **{key: value for key, value in offered.items() if key in named})
    except TypeError as error:
        raise InputError(f"Cannot make the {name} from {source!r}: {error}. Pass an instance of it instead.") from error
    layer.name = name
    return layer


def fuse(fusion: Layer, z: Tensor, mask: Tensor) -> tuple[Tensor, Tensor | None]:
    """The fused rows, and the weights if the fusion has any."""
    parameters = inspect.signature(fusion.call).parameters
    if "mask" not in parameters:
        raise InputError(f"{type(fusion).__name__}.call needs a `mask` argument: (batch, views), False where absent.")
    _uses_up_its_mask(fusion)
    if "return_attention_scores" in parameters:
        return fusion(z, mask=mask, return_attention_scores=True)
    return fusion(z, mask=mask), None


def _uses_up_its_mask(layer: Layer) -> None:
    """Keras would otherwise warn, or hand the mask of the views or the steps on to the next layer."""
    layer.supports_masking = True
    layer.compute_mask = _no_mask


def _no_mask(*_: Any) -> None:
    return None


def head_scores(head: Layer, fused: Tensor, outputs: int) -> Tensor:
    """The head's output as scores, whether it returns those or probabilities."""
    scores = head(fused)
    if getattr(scores, "shape", ())[1:] != (outputs,):
        received = getattr(scores, "shape", scores)
        raise InputError(f"{type(head).__name__} must return (batch, {outputs}), but returned {received}.")
    if type(head).__module__.startswith("samv_keras.") and head.activation is keras.activations.linear:
        return scores
    probe = np.random.default_rng(0).normal(size=(4, *fused.shape[1:])).astype("float32")
    answer = ops.convert_to_numpy(ops.cast(head(probe), "float32"))
    are_probabilities = outputs > 1 and (answer >= 0).all() and np.allclose(answer.sum(axis=1), 1, atol=1e-2)
    return LogProbabilities(dtype="float32", name="scores")(scores) if are_probabilities else scores


@saveable
class LogProbabilities(Layer):
    def call(self, inputs: Tensor) -> Tensor:
        return ops.log(ops.maximum(inputs, 1e-30))


def copied_model(source: keras.Model) -> keras.Model:
    """With the same weights. Folds, trials and refits must each start from what the user gave, and leave it alone."""
    try:
        twin = _restore(store_layer(source))
        if source.built and not twin.built:
            twin.build_from_config(source.get_build_config())
        copy_weights(source, twin)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(f"An encoder must be a model that Keras can save and load, but: {error}") from error
    for ours, theirs in zip(twin.weights, source.weights, strict=True):
        ours.trainable = theirs.trainable
    _uses_up_its_mask(twin)
    return twin


def copy_weights(source: keras.Model, target: keras.Model) -> None:
    target.set_weights(source.get_weights())
    for layer in all_layers(target):
        if hasattr(layer, "finalize_state"):  # Normalization computes with copies of its weights.
            layer.finalize_state()


def was_restored(value: Any) -> bool:
    """Whether this is a user's layer as a file describes it, without the weights that it was given with."""
    return isinstance(value, Layer) and value in _restored


def store_layer(layer: Layer) -> dict[str, Any]:
    return keras.saving.serialize_keras_object(layer)


def restore_layer(stored: Mapping[str, Any]) -> Layer:
    layer = _restore(stored)
    _restored.add(layer)
    return layer


def _restore(stored: Mapping[str, Any]) -> Layer:
    """Finds the class among those registered or already defined. A file never makes us import a module."""
    name = stored["class_name"]
    found = keras.saving.get_registered_object(stored["registered_name"] or name)
    if found is None:
        defined = [cls for cls in _subclasses(Layer) if cls.__name__ == name]
        defined = [cls for cls in defined if cls.__module__ == stored["module"]] or defined
        if not defined:
            raise InputError(
                f"The model uses the layer class {name!r}, which is not defined in this process. Import the module"
                " that defines it before loading, or pass it in custom_objects."
            )
        found = defined[-1]
    inner = {cls.__name__: cls for cls in _subclasses(Layer) if not cls.__module__.startswith("keras.")}
    named = _own_classes(stored["config"])
    with keras.saving.custom_object_scope({name: cls for name, cls in inner.items() if name in named}):
        return found.from_config(copy.deepcopy(stored["config"]))


def _own_classes(config: Any) -> set[str]:
    """The names of the classes within a config that are not Keras's."""
    if isinstance(config, list | tuple):
        return set().union(*map(_own_classes, config))
    if not isinstance(config, Mapping):
        return set()
    own = "class_name" in config and not str(config.get("module")).startswith("keras")
    return _own_classes(list(config.values())) | ({config["class_name"]} if own else set())


def _subclasses(cls: Any) -> Iterator[Any]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
