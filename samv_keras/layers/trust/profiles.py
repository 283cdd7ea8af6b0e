"""What each view of a sample says for itself: how unusual it is, and where it puts the sample."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from samv_keras.layers.trust.fitted import FittedLayer
from samv_keras.layers.trust.summaries import summarise, summary_width
from samv_keras.masking import Shape, Tensor
from samv_keras.saving import saveable

MAX_AXES = 64
MAX_AXES_IN_ALL = 1024
MIN_AXES = 4
MAX_FACTORS = 32
N_DISTANCES = 3
TINY = 1e-6  # In place of zero, since TFLite's converter mishandles a product with zeros throughout.
NO_BOUND = 1e9
SMALL_FACTOR = 0.03  # The direction of smaller ones is mostly rounding.
REMOTE_STEEPNESS = 20.0
MIN_RESIDUAL_SHARE = 1e-3  # Of a row's squared norm. A smaller residual is mostly rounding.


@saveable
class ViewProfiles(FittedLayer):
    """Describes each view on its own, along its principal axes, for `ViewTrust`.

    Args:
        kinds: That of each view.
        n_columns: For each view, how many of its scaled columns are read.

    Call arguments:
        inputs: Two lists: the views' raw values, and their scaled values.

    Returns:
        (batch, views, factors + 2). The view's estimate of the factors that all views share comes first. Then come
        its unusualness, which is 1 at the edge of what training held, and the weight of that estimate. The weight
        is low where cells are missing, and far from most training rows, where a rare class may lie.

    Attributes:
        kernels: For each view, (features, axes): its principal axes, each divided by its deviation.
        offsets, deviations: (views, axes), the mean and the deviation along each axis.
        rotations: (views, axes, factors), from the whitened coordinates to the shared factors.
        factor_sizes: (views, factors), the root mean square of each, once a view's factors have one norm.
        medians: (views, 3), of the `distances`.
        ranges_below, ranges_above: How far the usual distances reach from their median.
        ranges_for_missing: What both ranges grow by, times the root of the share of cells that are missing.
        remote_distances: (views, 1), the Mahalanobis distance at which an estimate has half its weight.
    """

    def __init__(self, kinds: Sequence[str], n_columns: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.kinds = list(kinds)
        self.n_columns = list(n_columns)

    def build(self, input_shape: Sequence[Sequence[Shape]]) -> None:
        by_view = zip(self.kinds, self.n_columns, input_shape[1], strict=True)
        widths = [count if kind == "table" else summary_width(kind, shape) for kind, count, shape in by_view]
        n_views = len(widths)
        self.n_axes = min(MAX_AXES, max(MAX_AXES_IN_ALL // n_views, MIN_AXES), math.ceil(max(widths) / 2))
        self.n_factors = min(MAX_FACTORS, self.n_axes)
        self.kernels = [self.add_fitted(f"kernel_{i}", (width, self.n_axes), TINY) for i, width in enumerate(widths)]
        self.offsets = self.add_fitted("offsets", (n_views, self.n_axes), TINY)
        self.deviations = self.add_fitted("deviations", (n_views, self.n_axes), 1)
        self.rotations = self.add_fitted("rotations", (n_views, self.n_axes, self.n_factors), TINY)
        self.factor_sizes = self.add_fitted("factor_sizes", (n_views, self.n_factors), 1)
        self.medians = self.add_fitted("medians", (n_views, N_DISTANCES), 1)
        self.ranges_below = self.add_fitted("ranges_below", (n_views, N_DISTANCES), NO_BOUND)
        self.ranges_above = self.add_fitted("ranges_above", (n_views, N_DISTANCES), NO_BOUND)
        self.ranges_for_missing = self.add_fitted("ranges_for_missing", (n_views, N_DISTANCES), 1)
        self.remote_distances = self.add_fitted("remote_distances", (n_views, 1), NO_BOUND)

    def features(self, view: int, raw: Tensor, scaled: Tensor) -> Tensor:
        """(batch, features), which the view's axes are those of."""
        if self.kinds[view] == "table":
            return scaled[:, : self.n_columns[view]]
        return summarise(self.kinds[view], scaled, ops.any(ops.isfinite(raw), axis=-1))

    def call(self, inputs: Sequence[Sequence[Tensor]], training: bool | None = None) -> Tensor:
        raw, scaled = inputs
        if training:
            return ops.zeros((ops.shape(raw[0])[0], len(raw), self.n_factors + 2))
        features = [self.features(view, *values) for view, values in enumerate(zip(raw, scaled, strict=True))]
        products = ops.stack([ops.matmul(x, kernel) for x, kernel in zip(features, self.kernels, strict=True)], axis=1)
        squared_norms = ops.stack([ops.sum(x * x, axis=1) for x in features], axis=1)
        missing_shares = ops.stack([_missing_share(values) for values in raw], axis=1)

        whitened = products - self.offsets
        factors = with_unit_size(ops.swapaxes(ops.matmul(ops.swapaxes(whitened, 0, 1), self.rotations), 0, 1))
        row_distances = distances(whitened, products * self.deviations, squared_norms)
        is_near = ops.sigmoid(REMOTE_STEEPNESS * (1 - row_distances[:, :, :1] / self.remote_distances))
        excess = row_distances - self.medians
        widening = self.ranges_for_missing * ops.sqrt(missing_shares)
        by_distance = ops.maximum(excess / (widening + self.ranges_above), -excess / (widening + self.ranges_below))
        unusualness = ops.max(by_distance, axis=2, keepdims=True)
        weights = is_near * ops.square(1 - missing_shares)
        return ops.concatenate([factors / self.factor_sizes, unusualness, weights], axis=2)

    def compute_mask(self, inputs: Sequence[Sequence[Tensor]], previous_mask: object = None) -> None:
        return None

    def compute_output_spec(self, inputs: Sequence[Sequence[Tensor]], training: bool | None = None) -> Tensor:
        return keras.KerasTensor((inputs[0][0].shape[0], len(self.kinds), self.n_factors + 2), "float32")

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "kinds": list(self.kinds), "n_columns": list(self.n_columns)}


def distances(whitened: Tensor, coordinates: Tensor, squared_norms: Tensor) -> Tensor:
    """(..., 3): a row's Mahalanobis distance within the axes, its distance from them, and its norm."""
    residuals = ops.maximum(squared_norms - ops.sum(coordinates * coordinates, -1), MIN_RESIDUAL_SHARE * squared_norms)
    return ops.sqrt(ops.stack([ops.sum(whitened * whitened, -1), residuals, squared_norms], axis=-1))


def with_unit_size(factors: Tensor) -> Tensor:
    """Only their direction counts, so that a view with huge values cannot outvote the others."""
    return factors * ops.rsqrt(ops.mean(factors * factors, axis=-1, keepdims=True) + SMALL_FACTOR**2)


def _missing_share(raw: Tensor) -> Tensor:
    """(batch, 1). Padded steps do not count."""
    is_number = ops.cast(ops.isfinite(raw), "float32")
    shares = ops.mean(1 - is_number, axis=-1, keepdims=True)
    if len(raw.shape) == 2:
        return shares
    filled, positions = ops.max(is_number, axis=-1, keepdims=True), tuple(range(1, len(raw.shape) - 1))
    return ops.sum(shares * filled, axis=positions) / ops.maximum(ops.sum(filled, axis=positions), 1)
