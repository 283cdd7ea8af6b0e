"""The base of the layers whose weights are statistics of the training rows."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from samv_keras.masking import Shape


class FittedLayer(keras.layers.Layer):
    """It computes in float32, and training leaves its weights alone. With their initial values, it doubts no view."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self._initial_values: list[float] = []

    def add_fitted(self, name: str, shape: Shape, initial_value: float) -> keras.Variable:
        self._initial_values.append(initial_value)
        initializer = keras.initializers.Constant(initial_value)
        return self.add_weight(name=name, shape=shape, initializer=initializer, trainable=False)

    def load_own_variables(self, store: Mapping[str, np.ndarray]) -> None:
        """Weights that were saved from a model without trust predict as they did."""
        if store.keys():
            super().load_own_variables(store)
            return
        for weight, value in zip(self.weights, self._initial_values, strict=True):
            weight.assign(np.full(weight.shape, value, "float32"))
