"""Keeps a few extreme values from setting a column's scale: bounds for wild cells, and a logarithm for heavy tails.

A column with neither is left exactly as it is. The quantiles are those of a column's distinct values, so a code for a
missing value, such as -999, counts once however many cells hold it.
"""

import warnings
from dataclasses import dataclass, fields

import numpy as np

from samv_data.statistics import ColumnStatistics
from samv_data.view import BLOCK_CELLS, View

MAX_ROWS = 5000
MAX_SPARSE_CELLS = 2**26
MIN_DISTINCT_FOR_LOG = 20
MIN_TAIL_RATIO = 10.0  # How much longer one tail is than the other. A log-normal column has it from a sigma of 1.4.
FENCE_IN_MADS = 15.0  # Ten standard deviations of a normal column.
FENCE_IN_RANGES = 3.0  # Of the range that holds 90% of the cells.
BOUND_MARGIN = 0.1  # Of the other cells' range, so that a bounded cell still differs from them all.
MIN_INFLATION = 2.0  # Wild cells are bounded if they make the standard deviation so many times as large.


@dataclass(frozen=True, eq=False)
class Tails:
    """One entry a column.

    Attributes:
        lower: Smaller values are raised to it.
        upper: Larger values are lowered to it.
        log_origin: Where the logarithm begins.
        log_rate: The inverse of the distance over which the logarithm is still nearly linear. 0 for no logarithm.
    """

    lower: np.ndarray
    upper: np.ndarray
    log_origin: np.ndarray
    log_rate: np.ndarray

    @classmethod
    def none(cls, width: int) -> "Tails":
        return cls(np.full(width, -np.inf), np.full(width, np.inf), np.zeros(width), np.zeros(width))

    @property
    def is_changed(self) -> np.ndarray:
        return np.isfinite(self.lower) | np.isfinite(self.upper) | (self.log_rate > 0)

    def clip(self, values: np.ndarray) -> np.ndarray:
        return np.clip(values, self.lower, self.upper)

    def compress(self, values: np.ndarray) -> np.ndarray:
        distance = np.where(self.log_rate > 0, values - self.log_origin, 0) * self.log_rate
        return np.where(self.log_rate > 0, np.sign(distance) * np.log1p(np.abs(distance)), values)

    def tame(self, values: np.ndarray) -> np.ndarray:
        """The values as the scaling standardises them: within their bounds, and after any logarithm."""
        return self.compress(self.clip(values))

    def expand(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `compress`."""
        has_log = self.log_rate > 0
        distance = np.sign(values) * np.expm1(np.abs(np.where(has_log, values, 0)))
        return np.where(has_log, self.log_origin + distance / np.where(has_log, self.log_rate, 1), values)


@dataclass(frozen=True, eq=False)
class TamedColumns:
    """A table's tails, the statistics of its columns within their bounds, and those after their logarithms too."""

    tails: Tails
    clipped: ColumnStatistics
    compressed: ColumnStatistics


def tame_columns(view: View, tails: Tails) -> TamedColumns:
    clipped = ColumnStatistics(view.width, roots=True).update(view, tails.clip)
    if not tails.log_rate.any():
        return TamedColumns(tails, clipped, clipped)
    compressed = ColumnStatistics(view.width).update(view, tails.tame)
    return TamedColumns(tails, clipped, compressed)


def fit_tails(view: View, is_number: np.ndarray) -> Tails:
    """For the columns of a table that `is_number` marks. It reads a sample of the rows, and each column's extremes."""
    tails = Tails.none(view.width)
    rows = np.flatnonzero(view.present)
    sample = np.sort(np.random.default_rng(0).permutation(rows)[:MAX_ROWS])
    if not len(sample) or (view.sparse and len(sample) * view.width > MAX_SPARSE_CELLS):
        return tails
    values = view.dense(sample)
    if len(sample) < len(rows):
        values = np.vstack([values, *column_extremes(view)])
    columns = np.flatnonzero(is_number)
    block_size = max(1, BLOCK_CELLS // len(values))
    for start in range(0, len(columns), block_size):
        block = columns[start : start + block_size]
        with warnings.catch_warnings(action="ignore"):  # A column may have no number at all.
            fitted = _fit_block(values[:, block].astype("float64"))
        for field in fields(Tails):
            getattr(tails, field.name)[block] = getattr(fitted, field.name)
    return tails


def column_extremes(view: View) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least and greatest number."""
    if view.sparse:
        return view.values.nanmin(axis=0).toarray().ravel(), view.values.nanmax(axis=0).toarray().ravel()
    return np.fmin.reduce(view.values), np.fmax.reduce(view.values)


def _fit_block(values: np.ndarray) -> Tails:
    values = np.sort(values, axis=0)
    distinct = values.copy()
    distinct[1:][values[1:] == values[:-1]] = np.nan
    distinct.sort(axis=0)

    logs = _fit_logarithms(distinct)
    values, distinct = logs.compress(values), logs.compress(distinct)
    low_fence, high_fence = _fences(values, distinct)
    is_low, is_high = values < low_fence, values > high_fence
    others = np.where(is_low | is_high, np.nan, values)
    least, greatest = np.fmin.reduce(others), np.fmax.reduce(others)
    margin = BOUND_MARGIN * (greatest - least)
    lower, upper = least - margin, greatest + margin

    is_inflated = np.nanstd(values, axis=0) > MIN_INFLATION * np.nanstd(values.clip(lower, upper), axis=0)
    is_bounded = is_inflated & (margin > 0)
    return Tails(
        np.where(is_bounded & is_low.any(axis=0), logs.expand(lower), -np.inf),
        np.where(is_bounded & is_high.any(axis=0), logs.expand(upper), np.inf),
        logs.log_origin,
        logs.log_rate,
    )


def _fit_logarithms(distinct: np.ndarray) -> Tails:
    """The logarithm begins at the end of the short tail, and is linear up to about the nearest quartile."""
    low, lower_quartile, median, upper_quartile, high = _quantiles(distinct, [0.05, 0.25, 0.5, 0.75, 0.95])
    has_enough = (~np.isnan(distinct)).sum(axis=0) >= MIN_DISTINCT_FOR_LOG
    is_right_skewed = has_enough & (high - median > MIN_TAIL_RATIO * (median - low))
    is_left_skewed = has_enough & (median - low > MIN_TAIL_RATIO * (high - median))
    origin = np.select([is_right_skewed, is_left_skewed], [low, high], 0)
    scale = np.select([is_right_skewed, is_left_skewed], [lower_quartile - low, high - upper_quartile], np.inf)
    unbounded = Tails.none(distinct.shape[1])
    return Tails(unbounded.lower, unbounded.upper, origin, 1 / np.maximum(scale, 1e-30))


def _fences(values: np.ndarray, distinct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A cell is wild if it lies far outside the distinct values, or far outside nearly all the cells."""
    (median,) = _quantiles(distinct, [0.5])
    (mad,) = _quantiles(np.sort(np.abs(distinct - median), axis=0), [0.5])
    low, high = _quantiles(values, [0.05, 0.95])
    reach = np.where(high > low, FENCE_IN_RANGES * (high - low), np.inf)
    return np.fmax(median - FENCE_IN_MADS * mad, low - reach), np.fmin(median + FENCE_IN_MADS * mad, high + reach)


def _quantiles(ordered: np.ndarray, shares: list[float]) -> list[np.ndarray]:
    """Of sorted columns that end in their NaN. NumPy's own would loop over the columns."""
    last = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0)
    columns = np.arange(ordered.shape[1])
    return [ordered[np.round(share * last).astype(int), columns] for share in shares]
