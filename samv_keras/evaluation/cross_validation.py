"""Repeated cross-validation of the whole recipe. Scaling, selection and calibration are redone in each fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData
from samv_data.folds import Fold
from samv_data.unlabelled import with_unlabelled
from samv_keras.evaluation.importance import Importance, measure_importance
from samv_keras.evaluation.intervals import LEVEL, Resampling
from samv_keras.evaluation.scoring import for_each_target, pool, predict_labelled, prediction_table, scores_of_rows
from samv_keras.evaluation.suspects import judge_views
from samv_keras.heads.base import LabelledPredictions
from samv_keras.model.config import Config
from samv_keras.model.json_values import to_json
from samv_keras.model.rows import labelled_rows
from samv_keras.training.calibration import measure_nonconformity
from samv_keras.training.callbacks import Logs
from samv_keras.training.progress import Progress
from samv_keras.training.recipe import FitResult, Selection, fit_recipe


@dataclass(frozen=True, eq=False)
class FoldResult:
    """What is kept of one fold. All but the history is of its test rows, and its model is dropped."""

    fold: Fold
    predictions: LabelledPredictions
    importance: Importance
    history: list[Logs]
    selection: Selection
    judgements: pd.DataFrame | None


def fit_fold(data: MultiViewData, fold: Fold, config: Config, **recipe_arguments: Any) -> FitResult:
    """The recipe on a fold's training and validation rows, with the fold's seed. Ctrl-C gives no result."""
    train = with_unlabelled(data, fold)
    result = fit_recipe(train, data[fold.validation], replace(config, seed=fold.seed), **recipe_arguments)
    if result.interrupted:
        raise KeyboardInterrupt
    return result


def cross_validate(data: MultiViewData, folds: Sequence[Fold], config: Config, progress: Progress) -> list[FoldResult]:
    results: list[FoldResult] = []
    for fold in folds:
        progress("Cross-validating", len(results), len(folds), {})
        fit = fit_fold(data, fold, config)
        test = data[fold.test]
        predictions = predict_labelled(fit.model, test)
        importance = measure_importance(fit.model, test, with_markers=True)
        # The test rows chose nothing, unlike the validation rows. One repeat has each of them once.
        nonconformity = None if fold.repeat else measure_nonconformity(fit.model, labelled_rows(fit.model.schema, test))
        selection = replace(fit.selection, nonconformity=nonconformity)
        judgements = judge_views(fit.model, data, fold.test)
        results.append(FoldResult(fold, predictions, importance, fit.history, selection, judgements))
    progress("Cross-validating", len(results), len(folds), {})
    return results


def cross_validated_scores(data: MultiViewData, results: Sequence[FoldResult]) -> dict[str, Any]:
    """As `scores_of_targets`, with each metric's deviation over the folds and its interval."""
    folds = [result.fold for result in results]

    def scores_of(name: str) -> dict[str, Any]:
        predictions = [result.predictions.by_target()[name] for result in results]
        n_pooled = len(folds) if predictions[0].head.pools_repeats else sum(not fold.repeat for fold in folds)
        rows = np.concatenate([fold.test for fold in folds[:n_pooled]])
        return scores_of_rows(pool(predictions[:n_pooled]), data, rows) | to_json(fold_summary(folds, predictions))

    return for_each_target(results[0].predictions, scores_of)


def fold_summary(folds: Sequence[Fold], predictions: Sequence[LabelledPredictions]) -> dict[str, Any]:
    """Each repeat is scored over all its rows, since a fold may hold few of a rare class.

    A metric that ranks rows is the mean of the folds instead.
    """
    repeats = [
        pool([scored for fold, scored in zip(folds, predictions, strict=True) if fold.repeat == repeat])
        for repeat in range(folds[-1].repeat + 1)
    ]
    by_fold = pd.DataFrame([scored.metrics() for scored in predictions])
    by_repeat = pd.DataFrame([repeat.metrics() for repeat in repeats])
    metrics = repeats[0].head.metrics
    means = {name: (by_fold if metric.ranks_rows else by_repeat)[name].mean() for name, metric in metrics.items()}
    resampling = Resampling.of(folds)
    return {
        "samples": len(repeats[0].labelled().y),
        "folds": len(folds) // len(repeats),
        "repeats": len(repeats),
        **means,
        "deviation": by_fold.std().to_dict(),
        "level": LEVEL,
        "interval": {name: resampling.interval(means[name], by_fold[name], metrics[name].bounds) for name in metrics},
    }


def out_of_fold_table(data: MultiViewData, results: Sequence[FoldResult]) -> pd.DataFrame:
    """One row for each sample in each repeat."""
    tables = []
    for repeat in _by_repeat(results):
        for number, result in enumerate(repeat, 1):
            rows = result.fold.test
            keys = pd.DataFrame({"id": data.ids[rows], "repeat": result.fold.repeat + 1, "fold": number})
            if data.groups is not None:
                keys.insert(1, "group", data.groups[rows])
            tables.append(pd.concat([keys, prediction_table(result.predictions)], axis=1))
    return pd.concat(tables, ignore_index=True)


def _by_repeat(results: Sequence[FoldResult]) -> list[list[FoldResult]]:
    n_repeats = results[-1].fold.repeat + 1
    return [[result for result in results if result.fold.repeat == repeat] for repeat in range(n_repeats)]
