"""Whether new rows are far from those that a model's scaling was adapted to. docs/retraining.md has the limits."""

from typing import Any

import numpy as np

from samv_data.errors import quoted, warn
from samv_data.statistics import ColumnStatistics
from samv_keras.model.rows import Rows

MOST_ROWS = 1000
ENOUGH_ROWS = 20  # With fewer, only a gross change can be told from chance.
FAR, FAR_FOR_FEW, FAR_FOR_A_COLUMN = 1.0, 5.0, 10.0  # In training deviations.
SIZE_FACTOR = 4.0
SURE = 4.0  # Standard errors, so that one wild cell is no drift.


def warn_of_drift(model: Any, rows: Rows) -> None:
    for described in model.schema.views:
        view, scaling = rows.views[described.name], model.scaling_of(described.name)
        present = np.flatnonzero(view.present)
        if not len(present) or described.kind == "tokens":
            continue
        sample = view.take(present[:: -(-len(present) // MOST_ROWS)])
        new = ColumnStatistics(view.width).update(sample)
        mean, deviation = (weight.numpy().astype("float64") for weight in (scaling.mean, scaling.deviation))
        used = np.flatnonzero((scaling.factor.numpy() != 0) & (deviation > 0) & (new.count > 0))
        if not len(used):
            continue
        figures = mean[used], deviation[used], new.mean[used], new.deviation[used], len(sample)
        if scaling.kind == "counts":
            reason = _moved_counts(*figures)
        else:
            reason = _moved_values(*figures, np.array(described.columns or range(1, view.width + 1))[used])
        if reason:
            warn(
                f"The view {described.name!r} has moved far from its training rows: {reason}. Check its units, and"
                " that it is the right table."
            )


def _moved_values(
    mean: np.ndarray, deviation: np.ndarray, new_mean: np.ndarray, new_deviation: np.ndarray, rows: int, names: Any
) -> str | None:
    shifts, spreads = np.abs(new_mean - mean) / deviation, new_deviation / deviation
    if np.median(shifts) > (FAR if rows >= ENOUGH_ROWS else FAR_FOR_FEW):
        return f"a typical column's mean lies {np.median(shifts):.3g} deviations away"
    if rows < ENOUGH_ROWS:
        return None
    if not 1 / SIZE_FACTOR < (spread := np.sqrt(np.mean(np.minimum(spreads, 2 * SIZE_FACTOR) ** 2))) < SIZE_FACTOR:
        return f"its columns vary far {'more' if spread > 1 else 'less'}"
    far = (shifts > FAR_FOR_A_COLUMN) | ((shifts > FAR) & (spreads < 0.02) & (spreads > 0) & (len(names) < MOST_ROWS))
    if (far := far & (shifts > SURE * spreads / np.sqrt(rows))).any():
        return f"the column {quoted(names[far])} lies up to {shifts[far].max():.3g} deviations away"
    return None


def _moved_counts(
    mean: np.ndarray, deviation: np.ndarray, new_mean: np.ndarray, new_deviation: np.ndarray, rows: int
) -> str | None:
    """Most columns are zero in most rows, so the view is judged as a whole."""
    size = np.linalg.norm(np.hypot(new_mean, new_deviation)) / np.linalg.norm(np.hypot(mean, deviation))
    if size > SIZE_FACTOR**2 or (rows >= ENOUGH_ROWS and not 1 / SIZE_FACTOR < size < SIZE_FACTOR):
        return f"its rows are {size:.3g} times as long"
    lengths = np.linalg.norm(mean), np.linalg.norm(new_mean)
    by_chance = lengths[0] / np.sqrt(lengths[0] ** 2 + deviation @ deviation / rows)  # The cosine for so few rows.
    if rows >= ENOUGH_ROWS and by_chance > 0.5 and mean @ new_mean < 0.5 * by_chance * np.prod(lengths):
        return "other columns are the common ones"
    return None
