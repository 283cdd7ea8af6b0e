"""The kinds of method that `compare` runs. Each trains in one fold, and returns predictions for its test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from samv_data.dataset import MultiViewData, labels_of, stored_views, with_views
from samv_data.folds import Fold
from samv_keras.baselines.flat_table import flat_tables
from samv_keras.baselines.grids import candidates as factorisation_candidates
from samv_keras.baselines.rivals import rivals_for
from samv_keras.evaluation.cross_validation import fit_fold
from samv_keras.evaluation.scoring import predict_baseline, predict_labelled
from samv_keras.heads import head_for
from samv_keras.heads.base import LabelledPredictions
from samv_keras.model.config import OPTIONS, Config
from samv_keras.model.plan import plan_model


@dataclass(frozen=True)
class SharedOptions:
    """The options that `compare` was `given`, with any preset, and the `defaults` under which it was begun."""

    defaults: Config
    given: Mapping[str, Any]

    def config(self, **changes: Any) -> Config:
        options = {**self.given, **changes}
        return self.defaults.with_preset(options.pop("preset", None)).with_options(**options).with_fixed_seed()


def run_network(
    changes: Mapping[str, Any], data: MultiViewData, fold: Fold, options: SharedOptions
) -> LabelledPredictions:
    """The recipe, with the shared options and these changes to them. A seed among the changes holds in every fold."""
    fold = replace(fold, seed=changes.get("seed", fold.seed))
    return predict_labelled(fit_fold(data, fold, options.config(**changes)).model, data[fold.test])


def run_single_view(name: str, data: MultiViewData, fold: Fold, options: SharedOptions) -> LabelledPredictions:
    views, config = stored_views(data), options.config()
    changes = {key: config.per_view(key, list(views))[name] for key, option in OPTIONS.items() if option.per_view}
    return run_network(changes | {"hops": 1}, with_views(data, {name: views[name]}), fold, options)


def run_guess(data: MultiViewData, fold: Fold, options: SharedOptions) -> LabelledPredictions:
    y = labels_of(data)
    return predict_baseline(head_for(data.task.first), y[fold.train], y[fold.test])


def run_rival(name: str, data: MultiViewData, fold: Fold, options: SharedOptions) -> LabelledPredictions:
    head = head_for(data.task.first)
    candidates = rivals_for(head).candidates(head.target.n_outputs, fold.seed)[name]
    return run_best_estimator(candidates, data, fold, options)


def run_factorisation(name: str, data: MultiViewData, fold: Fold, options: SharedOptions) -> LabelledPredictions:
    return run_best_estimator(factorisation_candidates(name, fold.seed), data, fold, options)


def run_best_estimator(
    candidates: Sequence[BaseEstimator], data: MultiViewData, fold: Fold, options: SharedOptions
) -> LabelledPredictions:
    """The candidate that is best on the validation rows, with the network's scaling, class weights and threshold."""
    parts = fold.subsets(data)
    train_y, validation_y, test_y = map(labels_of, parts)
    plan = plan_model(parts[0], replace(options.config(), encoder="auto", second_scaling=False, bins=0))
    config, head = plan.config, head_for(plan.schema.task.first)
    metric, n_outputs = head.resolve_metric(config.metric), head.target.n_outputs
    predict = rivals_for(head).predict
    weights = head.sample_weights(config.class_weight, train_y) if config.class_weight else None
    needs_tables = not all(_takes_views(candidate) for candidate in candidates)
    tables = flat_tables(plan, parts) if needs_tables else []

    best_score, best = -np.inf, None
    for candidate in candidates:
        train_x, validation_x, test_x = [part.views for part in parts] if _takes_views(candidate) else tables
        validation = (validation_x, validation_y)
        extras = {"sample_weight": weights, "groups": parts[0].groups, "validation_data": validation}
        estimator = _fit_estimator(candidate, train_x, train_y, extras)
        predictions = predict(estimator, validation_x, n_outputs, validation)
        threshold = head.fit_threshold(predictions, validation_y, metric, config.threshold)
        score = LabelledPredictions.of(head, validation_y, predictions, threshold).metric(metric)
        score = np.nan_to_num(head.metrics[metric].sign * score, nan=-np.inf)
        if best is None or score > best_score:
            best_score = score
            best = LabelledPredictions.of(head, test_y, predict(estimator, test_x, n_outputs, validation), threshold)
    assert best is not None
    return best


def _takes_views(estimator: BaseEstimator) -> bool:
    return getattr(estimator, "takes_views", False)


def _fit_estimator(candidate: BaseEstimator, X: object, y: np.ndarray, extras: Mapping[str, object]) -> BaseEstimator:
    """A fitted copy. It is given those of the `extras` that its `fit` names."""
    taken = {name: value for name, value in extras.items() if value is not None and has_fit_parameter(candidate, name)}
    estimator = clone(candidate, safe=False)
    estimator.fit(X, y, **taken)
    return estimator
