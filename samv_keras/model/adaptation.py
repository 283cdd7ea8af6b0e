"""Estimating a trained model's scaling again, on the rows of a new cohort. No label is read.

Each column of measurements gets the new cohort's centre and spread, and keeps the size that the network knows it by.
"""

from dataclasses import fields

import numpy as np

from samv_data.errors import InputError, warn
from samv_data.schema import ViewSchema
from samv_data.statistics import ColumnStatistics
from samv_data.tails import Tails, column_extremes, fit_tails, tame_columns
from samv_data.view import View
from samv_keras.layers.scaling import MAX_Z_SCORE, MIN_DEVIATION, Z_SCORE_SCALINGS, ViewScaling, assign_clipped

MIN_ROWS = 5
ENOUGH_ROWS = 30  # A mean of fewer is off by over a fifth of a standard deviation, typically.


def adapt_scaling(schema: ViewSchema, scaling: ViewScaling, view: View) -> bool:
    """Changes the layer in place, and returns whether it had any column to adapt."""
    n_rows = int(view.present.sum())
    if scaling.kind not in Z_SCORE_SCALINGS or not n_rows:
        return False
    if n_rows < MIN_ROWS:
        raise InputError(
            f"Adapting needs a cohort, but only {n_rows} samples have the view {schema.name!r}. Leave out --adapt"
            " (adapt=True), or add more samples from the same platform. They need no labels."
        )
    if n_rows < ENOUGH_ROWS:
        warn(f"The scaling of view {schema.name!r} is adapted to only {n_rows} samples, so the predictions are noisy.")
    if scaling.kind == "log_cpm":
        if (column_extremes(view)[0] < 0).any():
            raise InputError(
                f"The view {schema.name!r} held raw counts in training, and now has negative values. To adapt to"
                " another kind of platform, train on log values."
            )
        view = scaling.adapt_depth(view)

    statistics = ColumnStatistics(view.width, roots=True).update(view)
    is_adapted = _is_measurement(schema, view) & (scaling.factor.numpy() != 0) & (statistics.count > 0)
    clipped = compressed = statistics
    tails = Tails.none(view.width)
    if scaling.robust and (tails := fit_tails(view, is_adapted)).is_changed.any():
        tamed = tame_columns(view, tails)
        clipped, compressed = tamed.clipped, tamed.compressed

    def assign(name: str, values: np.ndarray) -> None:
        weight = getattr(scaling, name)
        assign_clipped(weight, np.where(is_adapted, values, weight.numpy()))

    mean = tails.expand(compressed.mean)
    if scaling.bins:
        _move_bins(scaling, mean, clipped.deviation, is_adapted)
    if scaling.second:
        # Roots suit only values whose zero means none, in both cohorts.
        if scaling.rooted.numpy() and statistics.negative:
            _stop_taking_roots(scaling)
        moments = clipped.roots if scaling.rooted.numpy() and clipped.roots else clipped
        reach = MAX_Z_SCORE * moments.deviation
        assign("size", scaling.size.numpy() * scaling.reach.numpy() * _inverse(reach))
        assign("reach", reach)
        assign("origin", moments.mean**2 if scaling.rooted.numpy() else moments.mean)
    for field in fields(Tails) if scaling.robust else ():
        assign(field.name, getattr(tails, field.name))
    assign("mean", mean)
    assign("deviation", clipped.deviation)
    assign("factor", _inverse(compressed.deviation))
    return bool(is_adapted.any())


def _is_measurement(schema: ViewSchema, view: View) -> np.ndarray:
    """Categories, dates, texts and columns of 0 and 1 mean the same in every cohort."""
    if view.kind != "table":
        return schema.is_number
    others = ColumnStatistics(view.width).update(view, lambda x: np.where(np.isin(x, (0, 1)), np.nan, x))
    return schema.is_number & (others.count > 0)


def _stop_taking_roots(scaling: ViewScaling) -> None:
    """The second form of every column becomes that of its values, at the size that it had."""
    reach = MAX_Z_SCORE * scaling.deviation.numpy().astype("float64")
    assign_clipped(scaling.size, scaling.size.numpy() * scaling.reach.numpy() * _inverse(reach))
    assign_clipped(scaling.reach, reach)
    assign_clipped(scaling.origin, scaling.mean.numpy())
    assign_clipped(scaling.rooted, 0)


def _move_bins(scaling: ViewScaling, new_mean: np.ndarray, new_deviation: np.ndarray, is_adapted: np.ndarray) -> None:
    """Each edge stays as many standard deviations from the mean as it was."""
    bins, mean = scaling.quantile_bins, scaling.mean.numpy().astype("float64")
    stretch = np.where(is_adapted, new_deviation * _inverse(scaling.deviation.numpy()), 1)[:, None]
    start = np.where(is_adapted, new_mean, mean)[:, None] + (bins.start.numpy() - mean[:, None]) * stretch
    assign_clipped(bins.start, start)
    assign_clipped(bins.rate, bins.rate.numpy() * _inverse(stretch))


def _inverse(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros(values.shape), where=values > MIN_DEVIATION)
