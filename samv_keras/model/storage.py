"""A model's config in a .keras file. The graph is not stored: it is built again from the schema and the options."""

import json
from collections.abc import Mapping
from typing import Any

import keras

from samv_data.errors import refuse_newer
from samv_data.schema import Schema
from samv_keras.model.config import Config
from samv_keras.model.conformal import ConformalCalibration
from samv_keras.model.scopes import dtype_policy
from samv_keras.model.serialization import restore_layer
from samv_keras.sublayers import frozen_weights, restore_frozen_weights

FORMAT_VERSION = 4


def stored_config(model: keras.Model) -> dict[str, Any]:
    options = model.config.to_dict()
    layers = {"fusion": model.get_layer("fusion"), "head": model.network.outputs[0].head_layer}
    custom_layers = {name: layer for name, layer in layers.items() if not isinstance(options[name], str)}
    encoders = model.config.per_view("encoder", model.schema.names)
    options["encoder"] = {name: choice if isinstance(choice, str) else "auto" for name, choice in encoders.items()}
    serialize = keras.saving.serialize_keras_object
    return {
        "format_version": FORMAT_VERSION,
        "name": model.name,
        # As text, so that Keras never takes a view or a column called "class_name" for one of its objects.
        "schema": json.dumps(model.schema.to_dict()),
        "options": json.dumps({name: value for name, value in options.items() if name not in custom_layers}),
        "own_layers": {name: serialize(layer) for name, layer in custom_layers.items()},
        "own_encoders": [
            None if isinstance(choice, str) else serialize(model.encoder_of(name).model)
            for name, choice in encoders.items()
        ],
        "dtype": model.compute_policy,
        "frozen": [layer.name for layer in model.layers if layer.weights and not layer.trainable],
        "frozen_weights": frozen_weights(model),
        "conformal": model.conformal and json.dumps(model.conformal.to_dict()),
    }


def restored_model(model_class: type[keras.Model], config: Mapping[str, Any]) -> keras.Model:
    """The inverse of `stored_config`, for a config of this format or an earlier one."""
    refuse_newer("This model", config["format_version"], FORMAT_VERSION)
    schema = Schema.from_dict(json.loads(config["schema"]))
    options = json.loads(config["options"])
    options |= {name: restore_layer(stored) for name, stored in config["own_layers"].items()}
    for name, stored in zip(schema.names, config.get("own_encoders", ()), strict=False):
        if stored:
            options["encoder"][name] = restore_layer(stored)
    with dtype_policy(config["dtype"]):
        model = model_class(schema, Config.from_stored(options), config["name"])
    model.network.outputs[0].output_layer.set_calibration(config.get("calibration", {}))  # Formats 2 and 3.
    if config.get("conformal"):
        model.conformal = ConformalCalibration.from_dict(json.loads(config["conformal"]))
    for name in config["frozen"]:
        model.get_layer(name).trainable = False
    if "frozen_weights" in config:
        restore_frozen_weights(model, config["frozen_weights"])
    return model
