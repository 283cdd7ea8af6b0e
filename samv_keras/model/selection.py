"""Feature selection. It is part of building a model, so it only ever sees that model's training rows."""

import warnings

import numpy as np

from samv_data.dataset import MultiViewData, labels_of, stored_views
from samv_data.errors import InputError
from samv_data.statistics import ColumnStatistics
from samv_keras.heads import head_for


def select_columns(train: MultiViewData | None, name: str, statistics: ColumnStatistics, count: int) -> np.ndarray:
    """A mask of the view's `count` numeric columns with the highest F statistic. Categorical ones are always read."""
    if train is None:
        raise InputError("select_features needs the training rows in memory, as a MultiViewData.")
    view = stored_views(train)[name]
    x = view.values[np.flatnonzero(view.present)].astype("float64")
    if view.sparse:
        x.data = np.where(np.isnan(x.data), statistics.mean[x.indices], x.data)
    else:
        x = np.nan_to_num(x - statistics.mean)
    y = train.task.split(labels_of(train))[0][view.present]
    with warnings.catch_warnings(action="ignore"):  # A constant column has no F statistic.
        scores = np.nan_to_num(head_for(train.task.first).feature_scores(x, y), nan=-1)
    scores[[(view.columns or ()).index(column) for column in view.categories]] = -np.inf
    return np.isin(np.arange(view.width), np.argsort(-scores, kind="stable")[:count])
