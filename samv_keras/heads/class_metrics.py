"""A classifier's metrics, from scikit-learn. A mean over classes takes those that occur among the rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from samv_data.targets.classes import ClassTarget
from samv_keras.heads.base import LabelledPredictions, Metric
from samv_keras.heads.sklearn_metrics import sklearn_metric

MAX_CLASSES_IN_A_MATRIX = 1000

SklearnMetric = Callable[..., float]


def positive_code(scored: LabelledPredictions) -> int | None:
    """Of two classes, the one that AUPRC is computed for. A model from before that was stored takes the second."""
    target = scored.head.target
    if not isinstance(target, ClassTarget) or target.n_outputs != 2:
        return None
    return 1 if target.positive_code is None else target.positive_code


def _accuracy(scored: LabelledPredictions) -> float:
    return sklearn_metric("accuracy_score")(scored.y, scored.decisions)


def _macro_average(metric: SklearnMetric, scored: LabelledPredictions) -> float:
    return metric(scored.y, scored.decisions, labels=np.unique(scored.y), average="macro", zero_division=0)


def _one_vs_rest(metric: SklearnMetric, scored: LabelledPredictions, code: int) -> float:
    is_class = scored.y == code
    return float(metric(is_class, scored.predictions[:, code])) if 0 < is_class.sum() < len(is_class) else np.nan


def _ranking_score(metric: SklearnMetric, scored: LabelledPredictions) -> float:
    positive = positive_code(scored)
    codes = np.unique(scored.y) if positive is None else [positive]
    return float(np.mean([_one_vs_rest(metric, scored, code) for code in codes]))


def _log_loss(scored: LabelledPredictions) -> float:
    return sklearn_metric("log_loss")(
        scored.y, scored.predictions.astype("float32"), labels=np.arange(scored.predictions.shape[1])
    )


METRICS = {
    "accuracy": Metric("accuracy", _accuracy),
    "balanced_accuracy": Metric("balanced accuracy", partial(_macro_average, sklearn_metric("recall_score"))),
    "macro_f1": Metric("macro-F1", partial(_macro_average, sklearn_metric("f1_score"))),
    "auroc": Metric("AUROC", partial(_ranking_score, sklearn_metric("roc_auc_score")), ranks_rows=True),
    "auprc": Metric("AUPRC", partial(_ranking_score, sklearn_metric("average_precision_score")), ranks_rows=True),
    "log_loss": Metric("log loss", _log_loss, bounds=(0, np.inf), sign=-1),
}


def scores_by_class(scored: LabelledPredictions) -> dict[str, dict[str, float]]:
    codes = np.unique(scored.y)
    precision, recall, _, support = sklearn_metric("precision_recall_fscore_support")(
        scored.y, scored.decisions, labels=codes, zero_division=np.nan
    )
    return {
        str(scored.head.target.output_names[code]): {
            "samples": int(support[index]),
            "recall": recall[index],
            "precision": precision[index],
            "auprc": _one_vs_rest(sklearn_metric("average_precision_score"), scored, code),
        }
        for index, code in enumerate(codes)
    }


def confusion_matrix(scored: LabelledPredictions) -> dict[str, Any] | None:
    """A row is a true class, and a column a predicted one."""
    classes = scored.head.target.output_names
    if len(classes) > MAX_CLASSES_IN_A_MATRIX:
        return None
    counts = sklearn_metric("confusion_matrix")(scored.y, scored.decisions, labels=range(len(classes)))
    return {"classes": classes.tolist(), "counts": counts.tolist()}
