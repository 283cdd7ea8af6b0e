"""All that depends on the kind of target."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from samv_keras.data.labels import plain_label
from samv_keras.errors import InputError, listed, unknown
from samv_keras.layers.probabilities import Probabilities


@dataclass(frozen=True, eq=False)
class Classification:
    classes: np.ndarray

    loss = "sparse_categorical_crossentropy"
    metrics = ("accuracy",)

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def output_layer(self) -> keras.layers.Layer:
        return Probabilities(name="probabilities")

    def check_learnable(self, counts: np.ndarray) -> None:
        """`counts` holds the number of training rows in each class."""
        if np.count_nonzero(counts) < 2:
            raise InputError(
                f"The training rows have only one class, {listed(self.classes[counts > 0])}. A classifier needs two"
                " or more: check that the labels are the right ones."
            )

    def targets(self, y: Any, loss: Any) -> np.ndarray:
        """A bare `y`, checked: codes into the classes, or one column a class if the model's loss takes that."""
        y = np.asarray(y)
        takes_codes = "sparse" in str(getattr(loss, "name", None) or getattr(loss, "__name__", loss))
        if y.ndim == 2 and y.shape[1] == self.outputs and not takes_codes:
            return y.astype("float32", copy=False)
        y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
        if y.ndim != 1:
            raise InputError(f"Expected one class code a sample as y, but received shape {y.shape}.")
        odd = y[~np.isin(y, np.arange(self.outputs))] if y.dtype.kind in "biuf" else y
        if len(odd):
            raise InputError(
                f"A bare y holds codes from 0 to {self.outputs - 1} into model.schema.classes, but it holds"
                f" {listed(dict.fromkeys(odd[:1000].tolist()))}. To pass labels, use samv.MultiViewData(views, labels)."
            )
        return y.astype("int32", copy=False)

    def class_weights(self, class_weight: Mapping[Any, float], y: np.ndarray) -> np.ndarray:
        """One weight a sample. As with `y`, a number is a class code; text is a class name."""
        names = [str(label) for label in self.classes]
        table = np.ones(self.outputs, "float32")
        for key, weight in class_weight.items():
            known = names if isinstance(key, str) else list(range(self.outputs))
            if plain_label(key) not in known:
                raise unknown(f"class {'name' if known is names else 'code'} in class_weight", key, known)
            table[known.index(key)] = weight  # type: ignore[attr-defined]
        return table[y if y.ndim == 1 else y.argmax(axis=1)]
