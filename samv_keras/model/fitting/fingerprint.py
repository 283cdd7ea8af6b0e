"""Which models take the pure step of `step.py`, and which of those can share one compiled program.

Such a *standard* model is made wholly of parts of which two things are known:

- All that a part computes with is in its variables or its config. Anything else, such as the statistics of a
  `Normalization` layer, becomes a constant of the program, and another model would train on it.
- Each row is treated alone, and losses and metrics are means over rows, so that padding changes no result.
"""

import inspect
import json

import keras
import numpy as np
from keras import ops

from samv_keras.heads.output_layers import StandardisedError
from samv_keras.heads.survival_layer import HazardLoss
from samv_keras.model.fitting.adam import adam_settings
from samv_keras.model.fitting.state import variables_of
from samv_keras.model.fitting.step import loss_trackers
from samv_keras.sublayers import all_layers

# Those that the layers of this package are made of.
STANDARD_KERAS_LAYERS = (
    keras.layers.Conv2D,
    keras.layers.Dense,
    keras.layers.Dropout,
    keras.layers.EinsumDense,
    keras.layers.InputLayer,
    keras.layers.LayerNormalization,
    keras.layers.MultiHeadAttention,
    keras.layers.Softmax,
)
STANDARD_LOSS_NAMES = ("sparse_categorical_crossentropy", "binary_crossentropy", "mse")
STANDARD_LOSS_CLASSES = (StandardisedError, HazardLoss)
STANDARD_METRIC_NAMES = ("accuracy", "mae")

STEP_METHODS = ("call", "train_step", "test_step", "compute_loss", "compute_metrics")


def fingerprint(model: keras.Model) -> tuple[object, ...] | None:
    """A value that is equal for models which take the same step, or None for a model that is not standard.

    The model's optimizer and metrics must be built. Seeds, weights and the learning rate are no part of the value.
    """
    layers = list(all_layers(model))
    optimizer = adam_settings(model.optimizer, model.trainable_variables)
    is_standard = (
        optimizer is not None
        and _has_standard_step(model)
        and all(_is_standard_layer(layer) for layer in layers)
        and _has_standard_weights(model)
        and _has_standard_losses(model)
        and _has_standard_metrics(model)
    )
    if not is_standard:
        return None
    compile_config = model.get_compile_config()
    loss_and_metrics = [model.loss, compile_config["loss_weights"], compile_config["metrics"]]
    return (
        type(model),
        tuple(layer.name for layer in model.layers),  # These tell which view or output a layer serves.
        tuple((type(layer), _as_text(_step_config(layer))) for layer in layers),
        tuple((tuple(variable.shape), variable.dtype) for variable in variables_of(model, training=True).flatten()),
        tuple(variable.trainable for variable in model.variables),
        optimizer,
        _as_text(loss_and_metrics),
    )


def _has_standard_step(model: keras.Model) -> bool:
    replaced_on_instance = any(method in vars(model) for method in STEP_METHODS)
    return _is_defined_in(type(model), "keras", "samv_keras") and not replaced_on_instance


def _is_standard_layer(layer: keras.layers.Layer) -> bool:
    is_known_class = type(layer) in STANDARD_KERAS_LAYERS or _is_defined_in(type(layer), "samv_keras")
    return is_known_class and layer.activity_regularizer is None and all(map(_is_standard_value, vars(layer).values()))


def _is_standard_value(attribute: object) -> bool:
    """False for an array, and for a user's function or callable object, such as an activation."""
    if isinstance(attribute, keras.Variable | keras.layers.Layer):
        return True
    if isinstance(attribute, np.ndarray) or ops.is_tensor(attribute):
        return False
    if callable(attribute):
        return _is_defined_in(attribute if inspect.isroutine(attribute) else type(attribute), "keras", "samv_keras")
    return True


def _has_standard_weights(model: keras.Model) -> bool:
    weights = model.trainable_variables
    return bool(weights) and all(
        weight.dtype == "float32" and weight.regularizer is None and weight.constraint is None for weight in weights
    )


def _has_standard_losses(model: keras.Model) -> bool:
    def is_standard(loss: keras.losses.Loss | str | None) -> bool:
        if loss is None or isinstance(loss, str):
            return loss is None or loss in STANDARD_LOSS_NAMES
        return type(loss) in STANDARD_LOSS_CLASSES and loss.reduction == "sum_over_batch_size"

    return all(is_standard(loss) for loss in keras.tree.flatten(model.loss))


def _has_standard_metrics(model: keras.Model) -> bool:
    compile_config = model.get_compile_config()
    if compile_config["weighted_metrics"] is not None:
        return False
    if compile_config["metrics"] is None:  # Keras may then have kept those of an earlier `compile`.
        return len(model.metrics) == len(loss_trackers(model))
    return all(name in STANDARD_METRIC_NAMES for name in keras.tree.flatten(compile_config["metrics"]))


def _is_defined_in(definition: object, *packages: str) -> bool:
    return str(getattr(definition, "__module__", None)).partition(".")[0] in packages


def _step_config(layer: keras.layers.Layer) -> dict[str, object]:
    """The layer's config, without what reaches a step only through a variable's value, or not at all."""
    config = layer.get_config()
    return {key: value for key, value in config.items() if key not in ("name", "seed") and "initializer" not in key}


def _as_text(config: object) -> str:
    return json.dumps(keras.saving.serialize_keras_object(config), sort_keys=True)
