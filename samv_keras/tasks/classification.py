"""Predicting a class. `y` holds codes into the names, and the answers are probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.special
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from samv_data.errors import InputError, quoted, unknown_name, warn
from samv_data.labels import UNLABELLED, encode_labels, plain_label, recode, warn_of_lookalikes
from samv_keras.tasks import class_metrics
from samv_keras.tasks.base import Task
from samv_keras.tasks.class_fitting import best_mixture, best_temperature, best_threshold
from samv_keras.tasks.outputs import Calibration, Output, Probabilities

MANY_VALUES, RARE = 20, 5
# The metric that a threshold is chosen by. For accuracy and log loss, a half is right.
THRESHOLD_METRICS = {
    **dict.fromkeys(("balanced_accuracy", "auroc"), "balanced_accuracy"),
    **dict.fromkeys(("macro_f1", "auprc"), "macro_f1"),
}


@dataclass(frozen=True, eq=False)
class Classification(Task):
    name, key = "classification", "classes"
    metrics = class_metrics.METRICS
    keras_metrics = ("accuracy",)
    plots = ("confusion_matrix", "calibration")

    @classmethod
    def read(cls, columns: Mapping[Any, np.ndarray], asked: bool) -> tuple[Task, np.ndarray]:
        if len(columns) > 1:
            raise InputError(
                f"Expected one value a sample as y, but received {len(columns)} columns. For one-hot rows, pass their"
                " argmax. For several numeric targets, pass --task regression (task='regression')."
            )
        y, classes = encode_labels(*columns.values())
        warn_of_lookalikes(classes)
        rare, doubt = np.sum(np.bincount(y[y >= 0]) < RARE), None
        if not asked and classes.dtype.kind in "iuf" and len(classes) >= MANY_VALUES and rare >= len(classes) / 5:
            doubt = (
                f"The labels are {len(classes)} different whole numbers, and {rare} of them have fewer than {RARE}"
                " samples. Are they classes or a quantity? Pass --task classification or --task regression (task=, to"
                " load_views or MultiViewData)."
            )
            if rare <= len(classes) / 2:
                warn(f"{doubt} They are taken as classes.")
                doubt = None
        return cls(classes, doubt), y

    def known(self, y: np.ndarray) -> np.ndarray:
        return y != UNLABELLED

    def labels(self, y: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(np.array([*self.names.tolist(), None], object)[y], dtype=object)

    def adopt(self, other: Task, y: np.ndarray, strict: bool = True) -> np.ndarray:
        names = other.names
        if other.key != self.key:
            y, names = encode_labels(other.labels(y))
        codes = recode(y, names, self.names)
        if strict and (lost := (codes < 0) & (y >= 0)).any():
            raise InputError(
                f"The model does not know the class {quoted(names[np.unique(y[lost])])}. It was trained on"
                f" {quoted(self.names, 24)}. Correct those labels, or leave out their samples."
            )
        return codes

    def strata(self, y: np.ndarray) -> tuple[np.ndarray, list[Any]]:
        if self.doubt:
            raise InputError(self.doubt)
        return y % (self.outputs + 1), [*self.names, "(no label)"]

    def describe(self, y: np.ndarray) -> dict[str, Any]:
        counts = {str(self.names[code]): int(count) for code, count in enumerate(np.bincount(y)) if count}
        return {"classes": counts, "notes": [self.doubt] if self.doubt else []}

    def check_learnable(self, y: np.ndarray) -> None:
        if self.doubt:
            raise InputError(self.doubt)
        if len(found := np.unique(y)) < 2:
            raise InputError(
                f"The training rows have only one class, {quoted(self.names[found])}. A classifier needs two"
                " or more: check that the labels are the right ones."
            )

    def check_options(self, class_weight: Any, threshold: Any) -> None:
        if class_weight is not None:
            self.class_weights(class_weight, np.arange(self.outputs))
        if threshold != "auto" and self.outputs != 2:
            raise InputError(f"A threshold is for two classes, and there are {self.outputs}. Try class_weight instead.")

    def output_layer(self) -> Output:
        return Probabilities(name="probabilities")

    def loss(self) -> str:
        return "sparse_categorical_crossentropy"

    def bare(self, y: np.ndarray, loss: Any) -> np.ndarray:
        """Codes, or one column a class if the model's loss takes that."""
        takes_codes = "sparse" in str(getattr(loss, "name", None) or getattr(loss, "__name__", loss))
        if y.ndim == 2 and y.shape[1] == self.outputs and not takes_codes:
            return y.astype("float32", copy=False)
        if y.ndim != 1:
            raise InputError(f"Expected one class code a sample as y, but received shape {y.shape}.")
        odd = y[~np.isin(y, np.arange(self.outputs))] if y.dtype.kind in "biuf" else y
        if len(odd):
            raise InputError(
                f"A bare y holds codes from 0 to {self.outputs - 1} into model.schema.classes, but it holds"
                f" {quoted(dict.fromkeys(odd[:1000].tolist()))}. To pass labels, use samv.MultiViewData(views, labels)."
            )
        return y.astype("int32", copy=False)

    def class_weights(self, class_weight: Any, y: np.ndarray) -> np.ndarray:
        """As with `y`, a number is a class code; text is a class name. "balanced" weighs all classes alike."""
        y = y if y.ndim == 1 else y.argmax(axis=1)
        if class_weight == "balanced":
            counts = np.bincount(y[y >= 0], minlength=self.outputs)
            return (counts.sum() / np.count_nonzero(counts) / counts.clip(1)).astype("float32")[y]
        names = [str(label) for label in self.names]
        table = np.ones(self.outputs, "float32")
        for key, weight in class_weight.items():
            known = names if isinstance(key, str) else list(range(self.outputs))
            if plain_label(key) not in known:
                raise unknown_name(f"class {'name' if known is names else 'code'} in class_weight", key, known)
            table[known.index(key)] = weight  # type: ignore[attr-defined]
        return table[y]

    def column_scores(self, x: Any, y: np.ndarray) -> np.ndarray:
        return f_classif(x, y)[0]

    def teacher_targets(self, y: np.ndarray, training: np.ndarray) -> np.ndarray:
        """Each row sums to 0, and so do the teacher's scores."""
        return np.eye(self.outputs)[y] - 1 / self.outputs

    def mixture(self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.tile(best_mixture(scores, targets.argmax(axis=1), weights), (self.outputs, 1))

    def temperature(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Calibration:
        return {"temperature": best_temperature(scores, y, weights)}

    def threshold(self, answers: np.ndarray, y: np.ndarray, metric: str, threshold: Any) -> Calibration:
        if threshold != "auto":
            return {"threshold": threshold}
        if self.outputs != 2 or metric not in THRESHOLD_METRICS:
            return {}
        return {"threshold": best_threshold(answers, y, self.metrics[THRESHOLD_METRICS[metric]])}

    def decide(self, answers: np.ndarray, calibration: Calibration) -> np.ndarray:
        return np.argmax(answers * self._leaning(calibration), axis=1)

    def _leaning(self, calibration: Calibration) -> np.ndarray:
        threshold = calibration.get("threshold", 0.5)
        return np.array([threshold, 1 - threshold] if self.outputs == 2 else 1, "float32")

    def details(self, y: np.ndarray, answers: np.ndarray, decided: np.ndarray) -> dict[str, Any]:
        return {
            "majority": np.bincount(y).max() / len(y),
            "by_class": class_metrics.by_class(self.names, y, answers, decided),
            "confusion": class_metrics.confusion(self.names, y, decided),
        }

    def guess(self, y: np.ndarray) -> np.ndarray:
        return np.tile(np.bincount(y, minlength=self.outputs) / len(y), (len(y), 1))

    def table(self, answers: np.ndarray, decided: np.ndarray, y: np.ndarray | None = None) -> pd.DataFrame:
        table = pd.DataFrame(answers, columns=[f"probability_{label}" for label in self.names])
        table.insert(0, "prediction", self.names[decided])
        if y is not None:
            table.insert(0, "label", self.names[y])
        return table

    def explained(self, scores: np.ndarray) -> list[np.ndarray]:
        """The lead of the likeliest class over the mean of all."""
        return [self.teacher_targets(scores.argmax(axis=1), scores)]

    def baselines(self, seed: int) -> dict[str, list[Any]]:
        return {
            "linear": [LogisticRegression(C=c, max_iter=1000) for c in (1, 10, 100, 1000)],
            "svm": [SVC(C=c, gamma=gamma) for c in (1, 10, 100) for gamma in (0.1, 0.5, 2)],
            "forest": [RandomForestClassifier(200, random_state=seed, n_jobs=-1)],
        }

    def answers_of(self, estimator: Any, x: Any, validation: tuple[Any, np.ndarray]) -> np.ndarray:
        """Margins become probabilities through a temperature. A class that it never saw gets none."""
        seen = np.eye(self.outputs)[np.asarray(estimator.classes_, int)]
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(x) @ seen
        if not hasattr(estimator, "decision_function"):
            return np.eye(self.outputs)[np.asarray(estimator.predict(x), int)]

        def scores(rows: Any) -> np.ndarray:
            margins = estimator.decision_function(rows)
            return (np.c_[-margins, margins] if margins.ndim == 1 else margins) @ seen - 1e3 * ~seen.any(axis=0)

        known = seen.any(axis=0)[validation[1]]
        temperature = best_temperature(scores(validation[0])[known], validation[1][known], None)
        return scipy.special.softmax(scores(x) / temperature, axis=1)

    def export(self, answers: Any, calibration: Calibration, text: bool) -> dict[str, Any]:
        import tensorflow as tf

        codes = tf.argmax(answers * self._leaning(calibration), axis=1, output_type=tf.int32)
        return {"class_id": codes} | ({"label": tf.gather(list(map(str, self.names)), codes)} if text else {})

    def agreement(self, first: np.ndarray, second: np.ndarray) -> float:
        return float(np.mean(first == second))
