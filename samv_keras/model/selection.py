"""Feature selection. It is part of building a model, so it only ever sees that model's training rows."""

import warnings
from typing import Any

import numpy as np

from samv_data.dataset import MultiViewData, stored_views
from samv_data.errors import InputError
from samv_data.statistics import ColumnStatistics


def best_columns(train: Any, name: str, statistics: ColumnStatistics, most: int) -> np.ndarray:
    """Marks the view's numeric columns with the highest F statistic. Categorical ones are always read."""
    if not isinstance(train, MultiViewData) or train.y is None:
        raise InputError("select_features needs the training rows in memory, as a MultiViewData.")
    view = stored_views(train)[name]
    x = view.values[np.flatnonzero(view.present)].astype("float64")
    if view.sparse:
        x.data = np.where(np.isnan(x.data), statistics.mean[x.indices], x.data)
    else:
        x = np.nan_to_num(x - statistics.mean)
    with warnings.catch_warnings(action="ignore"):  # Of constant columns.
        scores = np.nan_to_num(train.task.column_scores(x, train.y[view.present]), nan=-1)
    scores[[(view.columns or ()).index(column) for column in view.categories]] = -2
    return np.isin(np.arange(view.width), np.argsort(-scores, kind="stable")[:most])
