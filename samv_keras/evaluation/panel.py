"""The score against the number of features kept, for choosing a small assay."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData, stored_views, with_views
from samv_data.errors import InputError
from samv_keras.evaluation.cross_validation import FoldResult, fit_fold, fold_summary
from samv_keras.evaluation.marker_values import marker_values
from samv_keras.evaluation.scoring import predict_labelled
from samv_keras.heads.base import LabelledPredictions
from samv_keras.model.config import OPTIONS, Config
from samv_keras.model.model import SAMVModel
from samv_keras.training.progress import Progress

SIZES = (5, 10, 20, 50, 100, 200, 500)
STAGE = "Scoring panels"

Panel = dict[str, list[str]]  # The columns that are kept of each view.


def panel_sizes(data: MultiViewData) -> list[int]:
    views = stored_views(data).values()
    n_columns = sum(view.features().width for view in views if view.kind == "table")
    if n_columns <= SIZES[0]:
        raise InputError(f"A panel is {SIZES[0]} or more columns of tables, and the data has only {n_columns}.")
    return [size for size in SIZES if size < n_columns]


def rank_features(model: SAMVModel, data: MultiViewData) -> pd.DataFrame:
    """The `view` and `feature` of every table's columns, by their rank correlation with the labels of `data`.

    The classes take turns, so that a small panel serves each. The model gives only its columns and kinds of scaling.
    """
    tables = []
    for view in marker_values(model, data):
        if view.view.kind == "table":
            _, contrasts, values = view.ranked(data)
            features = np.array(view.view.feature_names)[view.columns]
            # In standard errors, since fewer samples may have this view than another.
            strengths = np.abs(values.T @ contrasts) * np.sqrt(len(values))
            tables.append(pd.DataFrame(strengths, pd.MultiIndex.from_product([[view.view.name], features])))
    if not tables:
        raise InputError("A panel is made of columns of numbers or categories, and the data has none.")
    by_output = pd.concat(tables)
    turns = by_output.rank(ascending=False, method="first").min(axis=1)
    order = np.lexsort((-by_output.max(axis=1), turns))
    return by_output.index[order].to_frame(index=False, name=["view", "feature"]).drop_duplicates(ignore_index=True)


def panel_of(ranking: pd.DataFrame, size: int) -> Panel:
    return {str(view): rows["feature"].tolist() for view, rows in ranking.head(size).groupby("view")}


def score_panels(
    model: SAMVModel, data: MultiViewData, config: Config, results: Sequence[FoldResult], progress: Progress
) -> pd.DataFrame:
    """One row a size, and a last for all the features, on the folds of the first repeat.

    Each fold ranks the features on its own training rows. Its models are given no other column, as an assay would be.
    """
    results, sizes = [result for result in results if not result.fold.repeat], panel_sizes(data)
    folds = [result.fold for result in results]
    predictions: dict[int, list[LabelledPredictions]] = {size: [] for size in sizes}
    for fold in folds:
        ranking = rank_features(model, data[fold.train])
        for size in sizes:
            progress(STAGE, sum(map(len, predictions.values())), len(sizes) * len(folds), {})
            panel = panel_of(ranking, size)
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # The whole data has given them.
                reduced = _with_panel(model, data, panel)
                fit = fit_fold(reduced, fold, _for_views(config, model.schema.names, list(panel)))
                predictions[size].append(predict_labelled(fit.model, reduced[fold.test]))
    predictions[sum(view.n_columns for view in model.schema.views)] = [result.predictions for result in results]

    metric, rows = model.head.resolve_metric(config.metric), []
    for size, by_fold in predictions.items():
        summary = fold_summary(folds, by_fold)
        low, high = summary["interval"][metric]
        others = {name: summary[name] for name in model.head.metrics}
        rows.append({"features": size, metric: summary[metric], "low": low, "high": high} | others)
    return pd.DataFrame(rows)


def _with_panel(model: SAMVModel, data: MultiViewData, panel: Panel) -> MultiViewData:
    views = {}
    for schema in model.schema.views:
        if schema.name in panel:
            view = stored_views(data)[schema.name]
            columns = view.columns or tuple(schema.feature_names)
            positions = sorted(pd.Index(columns).get_indexer(panel[schema.name]))
            views[schema.name] = replace(view, columns=columns).take_columns(positions)
    return with_views(data, views)


def _for_views(config: Config, all_views: list[str], kept: list[str]) -> Config:
    by_view = {name: config.per_view(name, all_views) for name, option in OPTIONS.items() if option.per_view}
    options = {name: {view: values[view] for view in kept} for name, values in by_view.items()}
    given_by_view = {name: values for name, values in options.items() if isinstance(getattr(config, name), dict)}
    return replace(config, **given_by_view)  # type: ignore[arg-type]
