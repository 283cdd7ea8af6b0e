"""Repeated cross-validation of the whole recipe. Scaling, selection and calibration are redone in each fold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData
from samv_keras.evaluation.folds import Fold, held_ratio
from samv_keras.evaluation.importance import Importance, measure_importance
from samv_keras.evaluation.intervals import LEVEL, interval
from samv_keras.model.builder import build_model
from samv_keras.model.model import SAMVModel
from samv_keras.model.network import release_kernels
from samv_keras.training.predictions import Predictions, as_json
from samv_keras.training.recipe import Progress, finished, run_recipe


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one fold's model leaves behind. The model itself is dropped."""

    fold: Fold
    predictions: Predictions
    importance: Importance
    history: list[dict[str, float]]
    best_epoch: int
    calibration: dict[str, float]


def fit_fold(
    train: MultiViewData, held: MultiViewData, options: Mapping[str, Any], memory: dict[str, Any] | None = None
) -> tuple[SAMVModel, Any, Any]:
    release_kernels()
    model = build_model(train, **options)
    history, ending = run_recipe(model, train, held, memory=memory)
    finished(ending)
    return model, history, ending


def cross_validate(
    data: MultiViewData, folds: list[Fold], options: Mapping[str, Any], progress: Progress | None
) -> list[Outcome]:
    report, outcomes = progress or (lambda *_: None), list[Outcome]()
    report("Cross-validating", 0, len(folds), {})
    for fold in folds:
        train, validation, test = fold.parts(data)
        model, history, ending = fit_fold(train, validation, {**options, "seed": fold.seed})
        found = Predictions.of(model, test), measure_importance(model, test)
        outcomes.append(Outcome(fold, *found, history, ending["best_epoch"], model.calibration))
        report("Cross-validating", len(outcomes), len(folds), {})
    return outcomes


def summarise(outcomes: list[Outcome]) -> dict[str, Any]:
    """Each repeat is scored over all its rows, since a fold may hold few of a rare class. Rankings are by fold."""
    repeats = [
        Predictions.pooled([outcome.predictions for outcome in outcomes if outcome.fold.repeat == repeat])
        for repeat in range(outcomes[-1].fold.repeat + 1)
    ]
    by_fold = pd.DataFrame([outcome.predictions.metrics() for outcome in outcomes])
    by_repeat = pd.DataFrame([repeat.metrics() for repeat in repeats])
    metrics, ratio = repeats[0].task.metrics, held_ratio([outcome.fold for outcome in outcomes])
    means = {name: (by_fold if metric.ranks else by_repeat)[name].mean() for name, metric in metrics.items()}
    return Predictions.pooled(repeats).scores() | as_json(
        {
            "samples": len(repeats[0].y),
            "folds": len(outcomes) // len(repeats),
            "repeats": len(repeats),
            **means,
            "deviation": by_fold.std().to_dict(),
            "level": LEVEL,
            "interval": {name: interval(means[name], by_fold[name], ratio, metrics[name].bounds) for name in metrics},
        }
    )


def out_of_fold(data: MultiViewData, outcomes: list[Outcome]) -> pd.DataFrame:
    """One row for each sample in each repeat."""
    tables, repeats = [], [outcome.fold.repeat for outcome in outcomes]
    for at, outcome in enumerate(outcomes):
        repeat, rows = outcome.fold.repeat, outcome.fold.test
        place = pd.DataFrame({"id": data.ids[rows], "repeat": repeat + 1, "fold": at - repeats.index(repeat) + 1})
        if data.groups is not None:
            place.insert(1, "group", data.groups[rows])
        tables.append(pd.concat([place, outcome.predictions.table()], axis=1))
    return pd.concat(tables, ignore_index=True)


def usual_settings(outcomes: list[Outcome]) -> tuple[int, dict[str, float]]:
    """The folds' median epoch and calibration, for a refit that has no rows left to choose them on."""
    calibration = pd.DataFrame([outcome.calibration for outcome in outcomes]).median().to_dict()
    return round(np.median([outcome.best_epoch for outcome in outcomes])), calibration
