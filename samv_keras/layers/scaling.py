"""The layer that turns a view's raw values into what its encoder reads."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from samv_data.statistics import ColumnStatistics
from samv_keras.masking import Shape, Tensor, zero_masked
from samv_keras.saving import saveable

SCALINGS = ("standard", "counts", "none")
ROW_LENGTH = 10.0  # Rows of unit length train slowly behind Glorot weights.
FARTHEST = 10.0  # Deviations from the mean at which one wild cell stops counting for more.
MOSTLY_ZERO = 0.25
FORM_LENGTH = 3.0  # Of each of two forms. Longer rows make the network sure of itself before it has learned much.
LENGTH_WEIGHT = 4.0
FEWEST_COUNT_COLUMNS = 50  # In a narrower view, a row's length is most of what it says.


def scaling_for(statistics: ColumnStatistics, has_categories: bool) -> str:
    """The kind of scaling that suits a view: "counts" if it is wide and mostly zeros, else "standard"."""
    wide = len(statistics.mean) >= FEWEST_COUNT_COLUMNS
    return "counts" if wide and statistics.density < MOSTLY_ZERO and not has_categories else "standard"


def length_column(length: Tensor) -> Tensor:
    return LENGTH_WEIGHT * (length / FORM_LENGTH - 1)


@saveable
class ViewScaling(keras.layers.Layer):
    """Imputes and scales one view, always in float32.

    Takes (batch, width). Returns the scaled rows, and (batch,) that is False where a row holds no number.
    With more axes, each step or pixel is a row.

    Args:
        kind: "standard" centres each column and divides by its deviation. "counts" is tf-idf: sign(x) log(1 + |x|)
            times the inverse document frequency, in rows of one length. "none" only imputes.
        categories: For each categorical column, its position and its number of categories. One indicator a
            category is appended to the output. An unseen or missing category sets none.
        second: Appends every column again, in a form that keeps some of its own size. For "counts" that is its square
            root. For "standard" it is the centred root, or the value in a view with negative ones, over the root
            of its deviation. Which form suits a view cannot be told without labels, so the network gets both.
            Both get one usual length in every view. Last comes each form's own length, which a network is slow to
            learn from many columns.
    """

    def __init__(
        self, kind: str, categories: Sequence[Sequence[int]] = (), second: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.kind, self.second = kind, second and kind != "none"
        self.categories = [list(pair) for pair in categories]

    def build(self, input_shape: Shape) -> None:
        shape = input_shape[-1:]
        self.mean = self.add_weight(name="mean", shape=shape, initializer="zeros", trainable=False)
        self.deviation = self.add_weight(name="deviation", shape=shape, initializer="ones", trainable=False)
        self.factor = self.add_weight(name="factor", shape=shape, initializer="ones", trainable=False)
        if self.second:
            shapes = {"rooted": (), "shrink": (), "origin": shape, "reach": shape, "size": shape}
            self.rooted, self.shrink, self.origin, self.reach, self.size = (
                self.add_weight(name=name, shape=own, initializer="ones", trainable=False)
                for name, own in shapes.items()
            )

    def adapt(self, statistics: ColumnStatistics, kept: np.ndarray | None = None) -> None:
        """A column that is not `kept` gets the factor 0. So does one that never varied, as no weight was learned."""
        deviation = statistics.deviation
        if self.kind == "counts":
            factor = (1 + np.log((1 + statistics.count) / (1 + statistics.nonzero))) * (statistics.nonzero > 0)
        elif self.kind == "standard":
            factor = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 1e-37)
        else:
            factor = np.ones_like(deviation)
        factor *= 1 if kept is None else kept
        factor[[column for column, _ in self.categories]] = 0
        for weight, value in ((self.mean, statistics.mean), (self.deviation, deviation), (self.factor, factor)):
            weight.assign(value.astype("float32"))
        if self.second:
            self._adapt_second(statistics, used=factor > 0)

    def _adapt_second(self, statistics: ColumnStatistics, used: np.ndarray) -> None:
        """Its rows get the mean squared length of the first form's."""
        rooted = self.kind == "counts" or not statistics.negative
        source = statistics.roots if rooted else statistics
        assert source is not None
        if self.kind == "counts":
            centre, spread, size = 0 * source.mean, np.hypot(source.mean, source.deviation), 1.0 * used
            reach, energy = np.full(len(used), FARTHEST * np.linalg.norm(spread)), ROW_LENGTH**2
        else:
            centre, spread = source.mean, source.deviation
            size = np.divide(1, np.sqrt(spread), out=np.zeros_like(spread), where=used & (spread > 1e-37))
            reach, energy = FARTHEST * spread, used.sum()
        size *= np.sqrt(energy / (np.square(size * spread).sum() or 1))
        shrink = FORM_LENGTH / np.sqrt(energy + len(self.categories) or 1)
        weights = self.rooted, self.shrink, self.origin, self.reach, self.size
        for weight, value in zip(weights, (rooted, shrink, centre**2 if rooted else centre, reach, size), strict=True):
            weight.assign(np.asarray(value, float).clip(-3e38, 3e38).astype("float32"))

    def call(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        filled = ops.isfinite(inputs)
        present = ops.any(filled, axis=-1)
        x = ops.where(filled, inputs, ops.convert_to_tensor(self.mean))
        scaled = self._scale(x)
        if self.categories:
            scaled = ops.concatenate([scaled, self._indicators(inputs)], axis=-1)
        if self.second:
            # A difference of roots as a quotient, which keeps its digits where a column's mean dwarfs its spread.
            roots = ops.sqrt(ops.abs(x)) + ops.sqrt(ops.abs(self.origin)) + 1e-19
            centred = (x - self.origin) / (self.rooted * roots + (1 - self.rooted))
            second = ops.clip(centred, -self.reach, ops.convert_to_tensor(self.reach)) * self.size
            forms = [scaled * self.shrink, second * self.shrink]
            lengths = [length_column(ops.sqrt(ops.sum(form * form, axis=-1, keepdims=True))) for form in forms]
            scaled = ops.concatenate([*forms, *lengths], axis=-1)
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

    def sources(self) -> np.ndarray:
        """For each column of the output, the input's column that it comes from. The two lengths have -1."""
        own = list(range(self.mean.shape[0]))
        indicators = [column for column, count in self.categories for _ in range(count)]
        return np.array(own + indicators + [*own, -1, -1] * self.second)

    def compute_output_spec(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        rows, width = inputs.shape[:-1], len(self.sources())
        return keras.KerasTensor((*rows, width), "float32"), keras.KerasTensor(rows, "bool")

    def get_config(self) -> dict[str, Any]:
        own = {"kind": self.kind, "categories": [list(pair) for pair in self.categories], "second": self.second}
        return {**super().get_config(), **own}
