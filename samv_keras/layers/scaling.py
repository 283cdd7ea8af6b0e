"""The layer that turns a view's raw values into what its encoder reads."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from samv_keras.data.statistics import ColumnStatistics
from samv_keras.layers.masking import Shape, Tensor, zero_masked
from samv_keras.layers.saving import saveable

SCALINGS = ("standard", "counts", "none")
ROW_LENGTH = 10.0  # Rows of unit length train slowly behind Glorot weights.
FARTHEST = 10.0  # Deviations from the mean at which one wild cell stops counting for more.
MOSTLY_ZERO = 0.25
FEWEST_COUNT_COLUMNS = 50  # In a narrower view, a row's length is most of what it says.


def scaling_for(statistics: ColumnStatistics, has_categories: bool) -> str:
    """The kind of scaling that suits a view: "counts" if it is wide and mostly zeros, else "standard"."""
    wide = len(statistics.mean) >= FEWEST_COUNT_COLUMNS
    return "counts" if wide and statistics.density < MOSTLY_ZERO and not has_categories else "standard"


@saveable
class ViewScaling(keras.layers.Layer):
    """Imputes and scales one view, always in float32.

    Takes (batch, width). Returns the scaled rows, and (batch,) that is False where a row holds no number.

    Args:
        kind: "standard" centres each column and divides by its deviation. "counts" is tf-idf: sign(x) log(1 + |x|)
            times the inverse document frequency, in rows of one length. "none" only imputes.
        categories: For each categorical column, its position and its number of categories. One indicator a
            category is appended to the output. An unseen or missing category sets none.
    """

    def __init__(self, kind: str, categories: Sequence[Sequence[int]] = (), **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.kind = kind
        self.categories = [list(pair) for pair in categories]

    def build(self, input_shape: Shape) -> None:
        shape = input_shape[-1:]
        self.mean = self.add_weight(name="mean", shape=shape, initializer="zeros", trainable=False)
        self.deviation = self.add_weight(name="deviation", shape=shape, initializer="ones", trainable=False)
        self.factor = self.add_weight(name="factor", shape=shape, initializer="ones", trainable=False)

    def adapt(self, statistics: ColumnStatistics) -> None:
        """A column that never varied in training gets the factor 0, since no weight was learned for it."""
        deviation = statistics.deviation
        if self.kind == "counts":
            factor = (1 + np.log((1 + statistics.count) / (1 + statistics.nonzero))) * (statistics.nonzero > 0)
        elif self.kind == "standard":
            factor = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 1e-37)
        else:
            factor = np.ones_like(deviation)
        factor[[column for column, _ in self.categories]] = 0
        for weight, value in ((self.mean, statistics.mean), (self.deviation, deviation), (self.factor, factor)):
            weight.assign(value.astype("float32"))

    def call(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        filled = ops.isfinite(inputs)
        present = ops.any(filled, axis=-1)
        scaled = self._scale(ops.where(filled, inputs, ops.convert_to_tensor(self.mean)))
        if self.categories:
            scaled = ops.concatenate([scaled, self._indicators(inputs)], axis=-1)
        return zero_masked(scaled, present), present

    def _scale(self, x: Tensor) -> Tensor:
        if self.kind == "standard":
            return ops.clip((x - self.mean) * self.factor, -FARTHEST, FARTHEST)
        if self.kind == "counts":
            x = ops.sign(x) * ops.log1p(ops.abs(x)) * self.factor
            return x * (ROW_LENGTH * ops.rsqrt(ops.maximum(ops.sum(x * x, axis=-1, keepdims=True), 1e-30)))
        return x * self.factor

    def _indicators(self, inputs: Tensor) -> Tensor:
        columns = np.concatenate([np.full(count, column, "int32") for column, count in self.categories])
        codes = np.concatenate([np.arange(count, dtype="float32") for _, count in self.categories])
        return ops.cast(ops.equal(ops.take(inputs, columns, axis=-1), codes), "float32")

    def compute_output_spec(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        batch, width = inputs.shape
        width += sum(count for _, count in self.categories)
        return keras.KerasTensor((batch, width), "float32"), keras.KerasTensor((batch,), "bool")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "kind": self.kind, "categories": [list(pair) for pair in self.categories]}
