"""Scores of a classifier, from scikit-learn. Means over classes take those that occur among the rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn.metrics as sk

from samv_keras.tasks.base import Metric

MOST_CLASSES_IN_A_MATRIX = 1000
RARE_SHARE = 1 / 3


def _over_classes(score: Callable[..., float]) -> Any:
    return lambda y, _, decided: score(y, decided, labels=np.unique(y), average="macro", zero_division=0)


def _against_the_rest(score: Callable[..., float], y: np.ndarray, answers: np.ndarray, code: int) -> float:
    return float(score(y == code, answers[:, code])) if 0 < np.sum(y == code) < len(y) else np.nan


def _ranking(score: Callable[..., float]) -> Any:
    def compute(y: np.ndarray, answers: np.ndarray, _: np.ndarray) -> float:
        # Of two classes it is the second's, as is usual, unless the first is the rare one.
        codes = [int(np.mean(y == 0) >= RARE_SHARE)] if answers.shape[1] == 2 else np.unique(y)
        return float(np.mean([_against_the_rest(score, y, answers, code) for code in codes]))

    return compute


def _log_loss(y: np.ndarray, answers: np.ndarray, _: np.ndarray) -> float:
    return sk.log_loss(y, answers.astype("float32"), labels=np.arange(answers.shape[1]))


METRICS = {
    "accuracy": Metric("accuracy", lambda y, _, decided: sk.accuracy_score(y, decided)),
    "balanced_accuracy": Metric("balanced accuracy", _over_classes(sk.recall_score)),
    "macro_f1": Metric("macro-F1", _over_classes(sk.f1_score)),
    "auroc": Metric("AUROC", _ranking(sk.roc_auc_score), ranks=True),
    "auprc": Metric("AUPRC", _ranking(sk.average_precision_score), ranks=True),
    "log_loss": Metric("log loss", _log_loss, (0, np.inf), sign=-1),
}


def by_class(names: np.ndarray, y: np.ndarray, answers: np.ndarray, decided: np.ndarray) -> dict[str, Any]:
    codes = np.unique(y)
    precision, recall, _, samples = sk.precision_recall_fscore_support(y, decided, labels=codes, zero_division=np.nan)
    return {
        str(names[code]): {
            "samples": int(samples[at]),
            "recall": recall[at],
            "precision": precision[at],
            "auprc": _against_the_rest(sk.average_precision_score, y, answers, code),
        }
        for at, code in enumerate(codes)
    }


def confusion(names: np.ndarray, y: np.ndarray, decided: np.ndarray) -> dict[str, Any] | None:
    """A row is a true class, and a column a predicted one."""
    if len(names) > MOST_CLASSES_IN_A_MATRIX:
        return None
    return {"classes": names.tolist(), "counts": sk.confusion_matrix(y, decided, labels=range(len(names))).tolist()}
