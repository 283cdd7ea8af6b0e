"""Predicting numbers. `y` is float64, (samples,) or (samples, targets), and the answers are (samples, targets)."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.optimize
import scipy.stats
import sklearn.metrics as sk
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import f_regression
from sklearn.linear_model import Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from samv_data.errors import InputError, quoted
from samv_data.labels import class_array
from samv_keras.tasks.base import Metric, Task
from samv_keras.tasks.outputs import Calibration, Output, Quantities, StandardisedError

LARGEST = 1e30
MIXING_RIDGE = 1.0


def _columns(y: np.ndarray) -> np.ndarray:
    return y[:, None] if y.ndim == 1 else y


def _over_targets(score: Callable[[np.ndarray, np.ndarray], float]) -> Any:
    def compute(y: np.ndarray, answers: np.ndarray, _: np.ndarray) -> float:
        pairs = zip(_columns(y).T, _columns(answers).T.astype("float64"), strict=True)
        return float(np.mean([score(*pair) for pair in pairs]))

    return compute


def _r2(y: np.ndarray, answers: np.ndarray) -> float:
    return sk.r2_score(y, answers) if np.ptp(y) else np.nan


def _spearman(y: np.ndarray, answers: np.ndarray) -> float:
    """0 for answers that are all alike, which rank nothing."""
    if not np.ptp(y):
        return np.nan
    with warnings.catch_warnings(action="ignore"):
        return scipy.stats.spearmanr(y, answers).statistic if np.ptp(answers) else 0.0


METRICS = {
    "r2": Metric("R²", _over_targets(_r2), (-np.inf, 1)),
    "rmse": Metric("RMSE", _over_targets(sk.root_mean_squared_error), (0, np.inf), sign=-1),
    "mae": Metric("MAE", _over_targets(sk.mean_absolute_error), (0, np.inf), sign=-1),
    "spearman": Metric("Spearman", _over_targets(_spearman), (-1, 1), ranks=True),
}


@dataclass(frozen=True, eq=False)
class Regression(Task):
    name, key = "regression", "targets"
    metrics = METRICS
    keras_metrics = ("mae",)
    plots = ("predicted_against_true", "residuals")

    @classmethod
    def read(cls, columns: Mapping[Any, np.ndarray], asked: bool) -> tuple[Task, np.ndarray]:
        named = all(isinstance(name, str) for name in columns)
        task = cls(class_array(columns if named else _unnamed(len(columns))))
        return task, task._numbers(np.stack([np.asarray(column) for column in columns.values()], axis=1))

    def _numbers(self, values: np.ndarray) -> np.ndarray:
        y = np.empty((len(values), self.outputs))
        for at, (name, cells) in enumerate(zip(self.names, _columns(values).T, strict=True)):
            y[:, at] = pd.to_numeric(cells, errors="coerce") if cells.dtype.kind in "biufOU" else np.nan
            if (odd := np.isnan(y[:, at]) & ~pd.isna(cells)).any():
                raise InputError(f"The target {name!r} must hold numbers, but holds {quoted(pd.unique(cells[odd]))}.")
            if (wild := np.abs(y[:, at]) > LARGEST).any():
                raise InputError(
                    f"The target {name!r} is infinite, or past {LARGEST:g}, in row {wild.argmax() + 1}. Use NaN for a"
                    " sample that has none."
                )
        return y[:, 0] if self.outputs == 1 else y

    def known(self, y: np.ndarray) -> np.ndarray:
        return ~np.isnan(_columns(y)).any(axis=1)

    def labels(self, y: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(_columns(y), columns=self.names)

    def adopt(self, other: Task, y: np.ndarray, strict: bool = True) -> np.ndarray:
        """By name, but for one target or where either side has no names."""
        given = other.labels(y)
        if set(self.names) <= set(given.columns):
            return self._numbers(given[self.names].to_numpy())
        unnamed = _unnamed(self.outputs) in (list(self.names), list(given.columns))
        if given.shape[1] == self.outputs and (unnamed or self.outputs == 1):
            return self._numbers(given.to_numpy())
        if strict:
            raise InputError(f"The model predicts {quoted(self.names)}. Give all of them as labels, under those names.")
        return self._numbers(np.full((len(y), self.outputs), np.nan))

    def strata(self, y: np.ndarray) -> tuple[np.ndarray, list[Any]]:
        return (~self.known(y)).astype(int), ["(all samples)", "(no label)"]

    def describe(self, y: np.ndarray) -> dict[str, Any]:
        summary: dict[str, Any] = {"mean": np.mean, "deviation": np.std, "least": np.min, "most": np.max}
        return {
            "targets": {
                name: {key: float(figure(column)) for key, figure in summary.items()}
                for name, column in zip(self.names, _columns(y).T, strict=True)
                if len(column)
            }
        }

    def check_learnable(self, y: np.ndarray) -> None:
        if len(y) == 1:
            raise InputError("There is only one sample with a target to train on.")
        if (constant := np.ptp(_columns(y).astype("float32"), axis=0) < 1 / LARGEST).any():
            raise InputError(
                f"The target {quoted(self.names[constant])} is constant in the {len(y)} training samples, to the seven"
                " digits that the model keeps. Check that it is the right column, or subtract what all values share."
            )

    def check_options(self, class_weight: Any, threshold: Any) -> None:
        if class_weight is not None or threshold != "auto":
            raise InputError("class_weight and threshold are for classes, and the target is a number.")

    def output_layer(self) -> Output:
        return Quantities(name="predictions")

    def loss(self) -> StandardisedError:
        return StandardisedError()

    def bare(self, y: np.ndarray, loss: Any) -> np.ndarray:
        if y.ndim > 2 or _columns(y).shape[1] != self.outputs:
            raise InputError(f"Expected a column of y for each of {quoted(self.names)}, but received shape {y.shape}.")
        if not self.known(y := self._numbers(y)).all():
            raise InputError("A bare y holds NaN. To leave out those rows, use samv.MultiViewData(views, y).")
        return y

    def class_weights(self, class_weight: Any, y: np.ndarray) -> np.ndarray:
        raise InputError("class_weight is for classes, and the target is a number. Pass sample_weight instead.")

    def column_scores(self, x: Any, y: np.ndarray) -> np.ndarray:
        return np.max([f_regression(x, column)[0] for column in _columns(y).T], axis=0)

    def teacher_targets(self, y: np.ndarray, training: np.ndarray) -> np.ndarray:
        """Rounded to float32, so that a change of units leaves every bit of them as it was."""
        deviation = np.maximum(training.std(axis=0), 1 / LARGEST)
        return _columns((y - training.mean(axis=0)) / deviation).astype("float32").astype("float64")

    def mixture(self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Non-negative least squares for each target. The ridge is in proportion to what the best member leaves."""
        mixtures, roots = [], np.sqrt(weights)[:, None]
        for own, target in zip(scores.swapaxes(0, 1).astype("float64"), targets.T, strict=True):
            members, rest = own[:, :-1] * roots, (target - own[:, -1]) * roots[:, 0]
            noise = np.square(members - rest[:, None]).mean(axis=0).min() + 1e-9
            ridge = np.sqrt(MIXING_RIDGE * members.shape[1] * noise) * np.eye(members.shape[1])
            found, _ = scipy.optimize.nnls(np.vstack([members, ridge]), np.r_[rest, np.zeros(len(ridge))])
            mixtures.append([*found, 1])
        return np.array(mixtures)

    def decide(self, answers: np.ndarray, calibration: Calibration) -> np.ndarray:
        return answers[:, 0] if self.outputs == 1 else answers

    def details(self, y: np.ndarray, answers: np.ndarray, decided: np.ndarray) -> dict[str, Any]:
        columns = zip(self.names, _columns(y).T, answers.T, strict=True)
        return {
            "by_target": {
                name: {key: metric.compute(true, found, found) for key, metric in METRICS.items()}
                for name, true, found in columns
            }
        }

    def guess(self, y: np.ndarray) -> np.ndarray:
        return np.tile(y.mean(axis=0), (len(y), 1))

    def table(self, answers: np.ndarray, decided: np.ndarray, y: np.ndarray | None = None) -> pd.DataFrame:
        table = pd.DataFrame(answers, columns=self.names)
        if y is None:
            return table
        return pd.concat([pd.DataFrame(y.astype("float32"), columns=self.names).add_prefix("true_"), table], axis=1)

    def explained(self, scores: np.ndarray) -> list[np.ndarray]:
        return [np.broadcast_to(row / self.outputs, scores.shape) for row in np.eye(self.outputs)]

    def baselines(self, seed: int) -> dict[str, list[Any]]:
        machines = [SVR(C=c, gamma=gamma) for c in (0.3, 1, 10) for gamma in (0.1, 0.5, 2)]
        found = {
            "linear": [Ridge(alpha) for alpha in (1e-3, 0.01, 0.1, 1, 10)],
            "svm": machines if self.outputs == 1 else list(map(MultiOutputRegressor, machines)),
            "forest": [RandomForestRegressor(200, max_features=1 / 3, random_state=seed, n_jobs=-1)],
        }
        return {
            name: [TransformedTargetRegressor(estimator, transformer=StandardScaler()) for estimator in estimators]
            for name, estimators in found.items()
        }

    def answers_of(self, estimator: Any, x: Any, validation: tuple[Any, np.ndarray]) -> np.ndarray:
        return _columns(np.asarray(estimator.predict(x)))


def _unnamed(count: int) -> list[str]:
    return ["prediction"] if count == 1 else [f"prediction{number}" for number in range(1, count + 1)]
