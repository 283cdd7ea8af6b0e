"""Options and scores as JSON can hold them."""

import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from samv_keras.sublayers import all_layers

GENERATED_KEYS = ("name", "layers", "input_layers", "output_layers")  # Keras numbers its names anew each time.


def to_json(value: object) -> Any:
    """Plain Python. A number that is not finite becomes None, and a user's layer becomes the name of its class."""
    if isinstance(value, Mapping):
        return {str(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray):
        return [to_json(item) for item in value]
    if isinstance(value, keras.Model):
        return f"{type(value).__name__} {_hash_of_layers(value)}"
    if isinstance(value, keras.layers.Layer):
        return type(value).__name__
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _hash_of_layers(model: keras.Model) -> str:
    """Most models are Sequential or Functional, so only their layers tell them apart."""
    layers = [
        (type(layer).__name__, layer.get_config() | dict.fromkeys(GENERATED_KEYS))
        for layer in all_layers(model)
        if not isinstance(layer, keras.layers.InputLayer)
    ]
    return hashlib.sha256(json.dumps(layers, default=lambda _: None).encode()).hexdigest()[:8]
