"""Whether new rows are far from those that a model's scaling was adapted to. docs/retraining.md has the limits."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from samv_data.errors import quoted, warn
from samv_data.schema import Schema, ViewSchema
from samv_data.statistics import ColumnStatistics
from samv_data.view import View
from samv_keras.layers.scaling import ViewScaling
from samv_keras.model.rows import Rows

MAX_ROWS = 1000
ENOUGH_ROWS = 20  # With fewer, only a gross change can be told from chance.
MAX_SIZE_RATIO = 4.0
# The limits on a mean's shift, in training standard deviations.
MAX_MEDIAN_SHIFT = 1.0
MAX_MEDIAN_SHIFT_IN_FEW_ROWS = 5.0
MAX_COLUMN_SHIFT = 10.0
MIN_STANDARD_ERRORS = 4.0  # So that one wild cell is no drift.
NEARLY_CONSTANT = 0.02  # Of the training standard deviation.
MAX_COLUMNS_FOR_CONSTANTS = 1000  # In a wider view, some column is nearly constant by chance.


@dataclass(frozen=True, eq=False)
class Moments:
    """The mean and the standard deviation of each column."""

    mean: np.ndarray
    std: np.ndarray


def warn_of_drift(schema: Schema, scaling_of: Callable[[str], ViewScaling], rows: Rows) -> None:
    for view in schema.views:
        if view.kind != "tokens" and (reason := _drift(view, scaling_of(view.name), rows.views[view.name])):
            warn(
                f"The view {view.name!r} has moved far from its training rows: {reason}. Check its units, and"
                " that it is the right table."
            )


def _drift(schema: ViewSchema, scaling: ViewScaling, view: View) -> str | None:
    """How the view has drifted, in words, or None."""
    present = np.flatnonzero(view.present)
    if not len(present):
        return None
    sample = view.take(present[:: math.ceil(len(present) / MAX_ROWS)])
    statistics = ColumnStatistics(view.width).update(sample)
    mean, std = scaling.mean.numpy().astype("float64"), scaling.deviation.numpy().astype("float64")
    used = np.flatnonzero((scaling.factor.numpy() != 0) & (std > 0) & (statistics.count > 0))
    if not len(used):
        return None
    training = Moments(mean[used], std[used])
    new = Moments(statistics.mean[used], statistics.deviation[used])
    if scaling.kind == "counts":
        return _drift_of_counts(training, new, len(sample))
    columns = np.array(schema.columns or range(1, view.width + 1))[used]
    return _drift_of_values(training, new, len(sample), columns)


def _drift_of_values(training: Moments, new: Moments, n_rows: int, columns: np.ndarray) -> str | None:
    shifts = np.abs(new.mean - training.mean) / training.std
    std_ratios = new.std / training.std
    if np.median(shifts) > (MAX_MEDIAN_SHIFT if n_rows >= ENOUGH_ROWS else MAX_MEDIAN_SHIFT_IN_FEW_ROWS):
        return f"a typical column's mean lies {np.median(shifts):.3g} deviations away"
    if n_rows < ENOUGH_ROWS:
        return None
    typical_ratio = np.sqrt(np.mean(np.minimum(std_ratios, 2 * MAX_SIZE_RATIO) ** 2))
    if not 1 / MAX_SIZE_RATIO < typical_ratio < MAX_SIZE_RATIO:
        return f"its columns vary far {'more' if typical_ratio > 1 else 'less'}"
    nearly_constant = (std_ratios > 0) & (std_ratios < NEARLY_CONSTANT) & (len(columns) < MAX_COLUMNS_FOR_CONSTANTS)
    far = (shifts > MAX_COLUMN_SHIFT) | (nearly_constant & (shifts > MAX_MEDIAN_SHIFT))
    far &= shifts > MIN_STANDARD_ERRORS * std_ratios / np.sqrt(n_rows)
    if far.any():
        return f"the column {quoted(columns[far])} lies up to {shifts[far].max():.3g} deviations away"
    return None


def _drift_of_counts(training: Moments, new: Moments, n_rows: int) -> str | None:
    """Most columns are zero in most rows, so the view is judged as a whole."""
    length_ratio = np.linalg.norm(np.hypot(new.mean, new.std)) / np.linalg.norm(np.hypot(training.mean, training.std))
    is_usual_length = 1 / MAX_SIZE_RATIO < length_ratio < MAX_SIZE_RATIO
    if length_ratio > MAX_SIZE_RATIO**2 or (n_rows >= ENOUGH_ROWS and not is_usual_length):
        return f"its rows are {length_ratio:.3g} times as long"
    training_norm, new_norm = np.linalg.norm(training.mean), np.linalg.norm(new.mean)
    # Between the training mean and the mean of so few rows that have not drifted.
    expected_cosine = training_norm / np.sqrt(training_norm**2 + training.std @ training.std / n_rows)
    points_elsewhere = training.mean @ new.mean < 0.5 * expected_cosine * training_norm * new_norm
    if n_rows >= ENOUGH_ROWS and expected_cosine > 0.5 and points_elsewhere:
        return "other columns are the common ones"
    return None
