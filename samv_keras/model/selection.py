"""Feature selection. It is part of building a model, so it only ever sees that model's training rows."""

import warnings

import numpy as np

from samv_data.errors import InputError
from samv_data.schema import ViewSchema
from samv_data.statistics import ColumnStatistics
from samv_data.tails import TamedColumns
from samv_data.targets.base import Target
from samv_data.view import View
from samv_keras.heads import head_for


def select_columns(
    schema: ViewSchema,
    view: View | None,
    tamed: TamedColumns | None,
    target: Target,
    y: np.ndarray,
    statistics: ColumnStatistics,
    count: int,
) -> np.ndarray:
    """A mask of the inputs to read: the `count` columns of numbers with the highest F statistic, and all others."""
    if view is None:
        raise InputError("select_features needs the training rows in memory, as a MultiViewData.")
    rows = np.flatnonzero(view.present & target.is_labelled(y))
    if tamed:
        x = np.nan_to_num(tamed.tails.tame(view.dense(rows)) - tamed.compressed.mean)
    elif view.sparse:
        x = view.values[rows].astype("float64")
        x.data = np.where(np.isnan(x.data), statistics.mean[x.indices], x.data)
    else:
        x = np.nan_to_num(view.values[rows] - statistics.mean)
    with warnings.catch_warnings(action="ignore"):  # A constant column has no F statistic.
        scores = np.nan_to_num(head_for(target).feature_scores(x, y[rows]), nan=-1)
    is_other = ~schema.is_number
    scores[is_other] = -np.inf
    return is_other | np.isin(np.arange(view.width), np.argsort(-scores, kind="stable")[:count])
