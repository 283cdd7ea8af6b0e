"""The scikit-learn estimators that `compare` sets beside the network, and their output as the network would give it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.special
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from samv_data.errors import InputError
from samv_data.targets.base import Target
from samv_data.targets.numbers import as_columns
from samv_data.targets.survival import SurvivalTarget
from samv_keras.baselines.by_column import ByColumn
from samv_keras.baselines.cox import RidgeCox, as_structured
from samv_keras.heads.base import Head
from samv_keras.heads.class_calibration import best_temperature
from samv_keras.heads.label_layer import platt_scaling

BOOSTING = {"learning_rate": 0.05, "colsample_bytree": 0.5, "min_child_samples": 10, "verbosity": -1}
BOOSTING_SIZES = ((100, 6), (400, 6), (400, 31))  # Rounds, and leaves of a tree.
GAMMAS = (0.1, 0.5, 2)
COX_PENALTIES = (0.01, 0.1, 0.3, 1, 3, 10)
IMPOSSIBLE_LOGIT = -1e3
MARGIN_PRIOR_STDS = (3.0, 3.0)  # Of the slope and the shift that turn a margin into a logit.

Validation = tuple[object, np.ndarray]  # X and y.


def _as_given(estimator: BaseEstimator, y: np.ndarray) -> tuple[BaseEstimator, np.ndarray]:
    return estimator, y


@dataclass(frozen=True)
class Rivals:
    """Those of one `Head.estimator_type`.

    Attributes:
        candidates: Takes the number of outputs and a seed. Returns, for each of the `names`, the estimators that the
            validation rows choose among.
        predict: Takes a fitted estimator, X, the target and the validation rows. Returns what the network would.
        prepare: Takes an estimator and the training labels. Returns the estimator to fit, and the y that it takes.
        names: The first is the linear model.
        on_each_view: Whether the default baselines also have them on each view alone.
    """

    candidates: Callable[[int, int], dict[str, list[BaseEstimator]]]
    predict: Callable[[BaseEstimator, object, Any, Validation], np.ndarray]
    prepare: Callable[[BaseEstimator, np.ndarray], tuple[BaseEstimator, np.ndarray]] = _as_given
    names: tuple[str, ...] = ("linear", "svm", "forest", "boosting")
    on_each_view: bool = False

    def named(self, name: str, target: Target, seed: int) -> list[BaseEstimator]:
        """Beside a target of another kind, the linear model also answers to the name of that one's."""
        is_linear = any(name == rivals.names[0] for rivals in RIVALS.values())
        return self.candidates(target.n_outputs, seed).get(self.names[0] if is_linear else name, [])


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


def _probabilities(estimator: BaseEstimator, X: object, target: Target, validation: Validation) -> np.ndarray:
    """Margins become probabilities through a temperature. A class that the estimator never saw gets none."""
    n_classes = target.n_outputs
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
    by_name = {
        "linear": [Ridge(alpha) for alpha in (1e-3, 0.01, 0.1, 1, 10)],
        "svm": [SVR(C=c, gamma=gamma) for c in (0.3, 1, 10) for gamma in GAMMAS],
        "forest": [RandomForestRegressor(200, max_features=1 / 3, random_state=seed, n_jobs=-1)],
        "boosting": _boosters(LGBMRegressor, seed),
    }
    return {
        name: [TransformedTargetRegressor(estimator, transformer=StandardScaler()) for estimator in estimators]
        for name, estimators in by_name.items()
    }


def _numbers(estimator: BaseEstimator, X: object, target: Target, validation: Validation) -> np.ndarray:
    return as_columns(np.asarray(estimator.predict(X)))


def _by_column_if_needed(estimator: BaseEstimator, y: np.ndarray) -> tuple[BaseEstimator, np.ndarray]:
    regressor = estimator.regressor if isinstance(estimator, TransformedTargetRegressor) else estimator
    takes_columns = not isinstance(regressor, SVR | LGBMRegressor)
    return estimator if y.ndim == 1 or (takes_columns and not np.isnan(y).any()) else ByColumn(estimator), y


def _label_probabilities(estimator: BaseEstimator, X: object, target: Target, validation: Validation) -> np.ndarray:
    """Margins become probabilities by Platt's scaling."""
    if not isinstance(estimator, ByColumn):
        return estimator.predict_proba(X)
    if not estimator.gives_margins:
        return estimator.predict(X).clip(0, 1)
    validation_x, y = validation
    slopes, shifts = platt_scaling(estimator.predict(validation_x), np.zeros(1), y, np.ones(len(y)), MARGIN_PRIOR_STDS)
    return scipy.special.expit(estimator.predict(X) * slopes + shifts)


def _risks_and_curves(
    estimator: BaseEstimator, X: object, target: SurvivalTarget, validation: Validation
) -> np.ndarray:
    """Another estimator's risks may be on any scale, so a Cox model of them on the validation rows gives the curves."""
    if isinstance(estimator, RidgeCox):
        return np.column_stack([estimator.predict(X), estimator.predict_survival(X, target.times)])
    validation_x, y = validation
    scaler = StandardScaler()
    cox = RidgeCox(COX_PENALTIES[0]).fit(
        scaler.fit_transform(estimator.predict(validation_x)[:, None]), as_structured(y)
    )
    risks = estimator.predict(X)[:, None]
    return np.column_stack([risks, cox.predict_survival(scaler.transform(risks), target.times)])


RIVALS = {
    "classifier": Rivals(_classifiers, _probabilities),
    "regressor": Rivals(_regressors, _numbers, _by_column_if_needed),
    "multilabel": Rivals(_classifiers, _label_probabilities, lambda estimator, y: (ByColumn(estimator), y)),
    "survival": Rivals(
        lambda n_outputs, seed: {"cox": [RidgeCox(penalty) for penalty in COX_PENALTIES]},
        _risks_and_curves,
        lambda estimator, y: (estimator, as_structured(y)),
        names=("cox",),
        on_each_view=True,
    ),
}


def rivals_for(head: Head) -> Rivals:
    if head.estimator_type is None:
        raise InputError(f"scikit-learn has no estimators for {head.target.kind}. Compare networks and 'guess' alone.")
    return RIVALS[head.estimator_type]
