"""The scikit-learn estimators that `compare` sets beside the network, and their output as the network would give it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.special
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from samv_data.errors import InputError
from samv_data.targets.numbers import as_columns
from samv_keras.heads.base import Head
from samv_keras.heads.class_calibration import best_temperature

RIVAL_NAMES = ("linear", "svm", "forest", "boosting")
BOOSTING = {"learning_rate": 0.05, "colsample_bytree": 0.5, "min_child_samples": 10, "verbosity": -1}
BOOSTING_SIZES = ((100, 6), (400, 6), (400, 31))  # Rounds, and leaves of a tree.
GAMMAS = (0.1, 0.5, 2)
IMPOSSIBLE_LOGIT = -1e3

Validation = tuple[object, np.ndarray]  # X and y.


@dataclass(frozen=True)
class Rivals:
    """Those of one `Head.estimator_type`.

    Attributes:
        candidates: Takes the number of outputs and a seed. Returns, for each of `RIVAL_NAMES`, the estimators that
            the validation rows choose among.
        predict: Takes a fitted estimator, X, the number of outputs and the validation rows. Returns (samples, outputs).
    """

    candidates: Callable[[int, int], dict[str, list[BaseEstimator]]]
    predict: Callable[[BaseEstimator, object, int, Validation], np.ndarray]


def _boosters(estimator_class: type[BaseEstimator], seed: int) -> list[BaseEstimator]:
    return [
        estimator_class(n_estimators=rounds, num_leaves=leaves, random_state=seed, **BOOSTING)
        for rounds, leaves in BOOSTING_SIZES
    ]


def _classifiers(n_outputs: int, seed: int) -> dict[str, list[BaseEstimator]]:
    return {
        "linear": [LogisticRegression(C=c, max_iter=1000) for c in (1, 10, 100, 1000)],
        "svm": [SVC(C=c, gamma=gamma) for c in (1, 10, 100) for gamma in GAMMAS],
        "forest": [RandomForestClassifier(200, random_state=seed, n_jobs=-1)],
        "boosting": _boosters(LGBMClassifier, seed),
    }


def _probabilities(estimator: BaseEstimator, X: object, n_classes: int, validation: Validation) -> np.ndarray:
    """Margins become probabilities through a temperature. A class that the estimator never saw gets none."""
    to_all_classes = np.eye(n_classes)[np.asarray(estimator.classes_, int)]
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(X) @ to_all_classes
    if not hasattr(estimator, "decision_function"):
        return np.eye(n_classes)[np.asarray(estimator.predict(X), int)]
    was_seen = to_all_classes.any(axis=0)

    def logits(rows: object) -> np.ndarray:
        margins = estimator.decision_function(rows)
        margins = np.c_[-margins, margins] if margins.ndim == 1 else margins
        return margins @ to_all_classes + IMPOSSIBLE_LOGIT * ~was_seen

    validation_x, validation_y = validation
    usable = was_seen[validation_y]
    temperature = best_temperature(logits(validation_x)[usable], validation_y[usable], None)
    return scipy.special.softmax(logits(X) / temperature, axis=1)


def _regressors(n_outputs: int, seed: int) -> dict[str, list[BaseEstimator]]:
    svms = [SVR(C=c, gamma=gamma) for c in (0.3, 1, 10) for gamma in GAMMAS]
    boosters = _boosters(LGBMRegressor, seed)
    by_name = {
        "linear": [Ridge(alpha) for alpha in (1e-3, 0.01, 0.1, 1, 10)],
        "svm": svms if n_outputs == 1 else [MultiOutputRegressor(svm) for svm in svms],
        "forest": [RandomForestRegressor(200, max_features=1 / 3, random_state=seed, n_jobs=-1)],
        "boosting": boosters if n_outputs == 1 else [MultiOutputRegressor(booster) for booster in boosters],
    }
    return {
        name: [TransformedTargetRegressor(estimator, transformer=StandardScaler()) for estimator in estimators]
        for name, estimators in by_name.items()
    }


def _numbers(estimator: BaseEstimator, X: object, n_outputs: int, validation: Validation) -> np.ndarray:
    return as_columns(np.asarray(estimator.predict(X)))


RIVALS = {"classifier": Rivals(_classifiers, _probabilities), "regressor": Rivals(_regressors, _numbers)}


def rivals_for(head: Head) -> Rivals:
    if head.estimator_type is None:
        raise InputError(f"scikit-learn has no estimators for {head.target.kind}. Compare networks and 'guess' alone.")
    return RIVALS[head.estimator_type]
