"""Sequencing counts: telling them from other whole numbers, and normalising them for depth."""

from dataclasses import replace

import numpy as np

from samv_data.statistics import ColumnStatistics
from samv_data.view import BLOCK_CELLS, View

EXAMINED_ROWS = 200
MIN_COLUMNS = 50
MIN_WHOLE_SHARE = 0.5  # Of the cells above zero. Estimated counts, such as RSEM's, have some fractions.
MIN_RATIO_OF_MEANS = 10.0  # Between a high and a low column. Pixels and ratings are all of one size.
MIN_VARIATION_OF_DEPTH = 0.1
MIN_OVERDISPERSED_SHARE = 0.75
MIN_SIZE_FACTOR = 1e-12


def looks_like_read_counts(view: View, statistics: ColumnStatistics) -> bool:
    """Whether a table holds overdispersed counts, in columns of very different sizes and rows of different totals."""
    is_seen = statistics.mean > 0
    if statistics.negative or is_seen.sum() < MIN_COLUMNS:
        return False
    rows = np.flatnonzero(view.present)
    cells = view.dense(rows[:: max(1, len(rows) // EXAMINED_ROWS)])
    means, variances = statistics.mean[is_seen], statistics.deviation[is_seen] ** 2
    low, high = np.quantile(means, [0.05, 0.95])
    return bool(
        np.mean(cells[cells > 0] % 1 == 0) >= MIN_WHOLE_SHARE
        and high >= MIN_RATIO_OF_MEANS * low
        and size_factors(cells, statistics.mean).std() >= MIN_VARIATION_OF_DEPTH
        and np.mean(variances[means >= np.median(means)] > means[means >= np.median(means)]) >= MIN_OVERDISPERSED_SHARE
    )


def size_factors(counts: np.ndarray, mean_counts: np.ndarray) -> np.ndarray:
    """(samples, 1): each row's total, over the usual total of the columns that it has."""
    totals = np.nansum(counts.clip(0), axis=1, dtype="float64")
    usual_totals = ~np.isnan(counts) @ mean_counts.astype("float64")
    return np.maximum(totals / np.maximum(usual_totals, MIN_SIZE_FACTOR), MIN_SIZE_FACTOR)[:, None]


def log_normalised(view: View, mean_counts: np.ndarray) -> View:
    """The dense table of log(1 + count / size factor): log CPM, but for a constant, with a prior count of one."""
    values = np.empty((len(view), view.width), "float32")
    block_size = max(1, BLOCK_CELLS // view.width)
    for start in range(0, len(view), block_size):
        counts = view.dense(slice(start, start + block_size))
        values[start : start + block_size] = np.log1p(counts.clip(0) / size_factors(counts, mean_counts))
    return replace(view, values=values, precise={})
