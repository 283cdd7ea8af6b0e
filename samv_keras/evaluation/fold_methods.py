"""The kinds of method that `compare` runs. Each trains in one fold, and returns predictions for its test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from samv_data.dataset import MultiViewData, has_label, labels_of, stored_views, with_one_target, with_views
from samv_data.errors import InputError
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

# The options that are about the first target alone, with the values that the other targets get.
FIRST_TARGETS_OPTIONS = {"metric": None, "class_weight": None, "threshold": "auto"}


@dataclass(frozen=True)
class SharedOptions:
    """The options that `compare` was `given`, with any preset, and the `defaults` under which it was begun."""

    defaults: Config
    given: Mapping[str, Any]

    def with_given(self, **changes: Any) -> "SharedOptions":
        return replace(self, given={**self.given, **changes})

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
    data, options = _with_one_view(name, data, options)
    return run_network({}, data, fold, options)


def _with_one_view(name: str, data: MultiViewData, options: SharedOptions) -> tuple[MultiViewData, SharedOptions]:
    views, config = stored_views(data), options.config()
    changes = {key: config.per_view(key, list(views))[name] for key, option in OPTIONS.items() if option.per_view}
    return with_views(data, {name: views[name]}), options.with_given(**changes, hops=1)


def run_guess(data: MultiViewData, fold: Fold, options: SharedOptions) -> LabelledPredictions:
    by_target = data.task.items(labels_of(data))
    return LabelledPredictions.joined(
        [predict_baseline(head_for(target), y[fold.train], y[fold.test]) for target, y in by_target]
    )


def run_rival(
    name: str, view: str | None, data: MultiViewData, fold: Fold, options: SharedOptions
) -> LabelledPredictions:
    """On all views, or on one. Each target gets a model of its own."""
    if view is not None:
        data, options = _with_one_view(view, data, options)
    heads = map(head_for, data.task.targets)
    return _run_each_target(
        [rivals_for(head).named(name, head.target, fold.seed) for head in heads], data, fold, options
    )


def run_factorisation(name: str, data: MultiViewData, fold: Fold, options: SharedOptions) -> LabelledPredictions:
    return run_best_estimator(factorisation_candidates(name, fold.seed), data, fold, options)


def run_best_estimator(
    candidates: Sequence[BaseEstimator], data: MultiViewData, fold: Fold, options: SharedOptions
) -> LabelledPredictions:
    """They predict the first target alone."""
    return _run_each_target([candidates, *[()] * (len(data.task.targets) - 1)], data, fold, options)


def _run_each_target(
    candidates: Sequence[Sequence[BaseEstimator]], data: MultiViewData, fold: Fold, options: SharedOptions
) -> LabelledPredictions:
    """A target that has no candidates is left out of the scores."""
    by_target = []
    for index, its_candidates in enumerate(candidates):
        if its_candidates:
            own = with_one_target(data, index)
            known = has_label(own)
            its_fold = replace(
                fold, train=fold.train[known[fold.train]], validation=fold.validation[known[fold.validation]]
            )
            by_target.append(
                _best_estimator(
                    its_candidates, own, its_fold, options.with_given(**FIRST_TARGETS_OPTIONS) if index else options
                )
            )
    return LabelledPredictions.joined(by_target)


def _best_estimator(
    candidates: Sequence[BaseEstimator], data: MultiViewData, fold: Fold, options: SharedOptions
) -> LabelledPredictions:
    """The candidate that is best on the validation rows, with the network's scaling, class weights and threshold."""
    if not len(fold.validation):
        raise InputError(f"No validation sample has the target {data.task.first.name!r}. Ask for fewer folds.")
    parts = fold.subsets(data)
    train_y, validation_y, test_y = map(labels_of, parts)
    plan = plan_model(parts[0], replace(options.config(), encoder="auto", second_scaling=False, bins=0))
    config, head = plan.config, head_for(plan.schema.task.first)
    metric, target, rivals = head.resolve_metric(config.metric), head.target, rivals_for(head)
    weights = head.sample_weights(config.class_weight, train_y) if config.class_weight else None
    needs_tables = not all(_takes_views(candidate) for candidate in candidates)
    tables = flat_tables(plan, parts) if needs_tables else []

    best_score, best = -np.inf, None
    for candidate in candidates:
        train_x, validation_x, test_x = [part.views for part in parts] if _takes_views(candidate) else tables
        validation = (validation_x, validation_y)
        extras = {"sample_weight": weights, "groups": parts[0].groups, "validation_data": validation}
        prepared, y = (candidate, train_y) if _takes_views(candidate) else rivals.prepare(candidate, train_y)
        estimator = _fit_estimator(prepared, train_x, y, extras)
        predictions = rivals.predict(estimator, validation_x, target, validation)
        threshold = head.fit_threshold(predictions, validation_y, metric, config.threshold)
        score = LabelledPredictions.of(head, validation_y, predictions, threshold).metric(metric)
        score = np.nan_to_num(head.metrics[metric].sign * score, nan=-np.inf)
        if best is None or score > best_score:
            best_score = score
            best = LabelledPredictions.of(
                head, test_y, rivals.predict(estimator, test_x, target, validation), threshold
            )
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
