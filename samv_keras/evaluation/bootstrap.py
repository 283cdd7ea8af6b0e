"""Percentile bootstrap intervals for the scores of one model on one set of rows."""

import numpy as np
import pandas as pd

from samv_data.splits import unit_codes
from samv_keras.evaluation.intervals import LEVEL
from samv_keras.heads.base import LabelledPredictions

RESAMPLES = 1000
MAX_ROWS = 5000
MIN_UNITS = 200


def bootstrap_intervals(scored: LabelledPredictions, groups: np.ndarray | None) -> dict[str, list[float]]:
    """The bounds of the first target's metrics. Whole groups are drawn, and a single group gives NaN.

    Of many rows, each resample draws only m of the n samples or groups, and its deviations shrink by sqrt(m / n).
    """
    groups = None if groups is None else groups[scored.head.target.is_labelled(scored.y)]
    scored = scored.labelled()
    units = unit_codes(len(scored.y), groups)
    metrics = scored.head.metrics
    if units.max(initial=0) < 1:
        return {name: [np.nan, np.nan] for name in metrics}
    rows_by_unit, sizes = np.argsort(units, kind="stable"), np.bincount(units)
    starts, n_units = sizes.cumsum() - sizes, len(sizes)
    n_drawn = min(n_units, max(n_units * MAX_ROWS // len(units), MIN_UNITS))
    rng = np.random.default_rng(0)

    def resampled_metrics() -> dict[str, float]:
        drawn = rng.integers(n_units, size=n_drawn)
        offsets = np.repeat(starts[drawn] - (sizes[drawn].cumsum() - sizes[drawn]), sizes[drawn])
        return scored.take(rows_by_unit[offsets + np.arange(len(offsets))]).metrics()

    resamples = pd.DataFrame([resampled_metrics() for _ in range(RESAMPLES)])
    bounds = resamples.quantile([(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    if n_drawn < n_units:
        bounds = pd.Series(scored.metrics()) + (bounds - resamples.mean()) * np.sqrt(n_drawn / n_units)
    return {name: bounds[name].clip(*metric.bounds).tolist() for name, metric in metrics.items()}
