"""A multi-label model's metrics. Each label is scored on the rows where it is known, as scikit-learn would."""

from collections.abc import Callable
from functools import partial

import numpy as np

from samv_keras.heads.base import LabelledPredictions, Metric
from samv_keras.heads.class_metrics import EPSILON

ByLabel = Callable[[LabelledPredictions], np.ndarray]  # NaN for a label that the rows cannot score.


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.nan)


def _curves(scored: LabelledPredictions) -> tuple[np.ndarray, np.ndarray]:
    """For each label, the true and the false positives as the threshold falls. Tied rows come in together."""
    order = np.argsort(-scored.predictions, axis=0)
    scores, y = (np.take_along_axis(values, order, axis=0) for values in (scored.predictions, scored.y))
    ends_tie = np.diff(scores, axis=0, append=-1) != 0
    true, false = (np.maximum.accumulate((y == value).cumsum(axis=0) * ends_tie, axis=0) for value in (1, 0))
    return true, false


def _auroc(scored: LabelledPredictions) -> np.ndarray:
    true, false = _curves(scored)
    mean_heights = true - np.diff(true, axis=0, prepend=0) / 2
    return _ratio((np.diff(false, axis=0, prepend=0) * mean_heights).sum(axis=0), true[-1] * false[-1])


def _auprc(scored: LabelledPredictions) -> np.ndarray:
    true, false = _curves(scored)
    gains = np.diff(true, axis=0, prepend=0) * true / np.maximum(true + false, 1)
    return _ratio(gains.sum(axis=0), true[-1] * (false[-1] > 0))


def _counts(scored: LabelledPredictions) -> list[np.ndarray]:
    """For each label: the rows that have it, those of them that are decided rightly, and all the decisions for it."""
    has_label, is_decided = scored.y == 1, (scored.decisions == 1) & ~np.isnan(scored.y)
    return [cells.sum(axis=0) for cells in (has_label, has_label & is_decided, is_decided)]


def _f1(scored: LabelledPredictions) -> np.ndarray:
    true, right, decided = _counts(scored)
    return _ratio(2 * right, (true + decided) * (true > 0))


def _micro_f1(scored: LabelledPredictions) -> float:
    true, right, decided = (counts.sum() for counts in _counts(scored))
    return float(_ratio(2 * right, true + decided))


def _log_loss(scored: LabelledPredictions) -> np.ndarray:
    is_known = ~np.isnan(scored.y)
    of_truth = np.where(scored.y == 1, scored.predictions, 1 - scored.predictions).clip(EPSILON, 1 - EPSILON)
    return _ratio(-(np.log(of_truth) * is_known).sum(axis=0, dtype="float64"), is_known.sum(axis=0))


def _mean_over_labels(metric: ByLabel, scored: LabelledPredictions) -> float:
    values = metric(scored)
    return np.nan if np.isnan(values).all() else float(np.nanmean(values))


METRICS = {
    "auroc": Metric("AUROC", partial(_mean_over_labels, _auroc), ranks_rows=True),
    "auprc": Metric("AUPRC", partial(_mean_over_labels, _auprc), ranks_rows=True),
    "macro_f1": Metric("macro-F1", partial(_mean_over_labels, _f1)),
    "micro_f1": Metric("micro-F1", _micro_f1),
    "log_loss": Metric("log loss", partial(_mean_over_labels, _log_loss), bounds=(0, np.inf), sign=-1),
}


def scores_by_label(scored: LabelledPredictions) -> dict[str, dict[str, float]]:
    true, right, decided = _counts(scored)
    columns = {
        "known": (~np.isnan(scored.y)).sum(axis=0),
        "samples": true,
        "auroc": _auroc(scored),
        "auprc": _auprc(scored),
        "recall": _ratio(right, true),
        "precision": _ratio(right, decided),
    }
    return {
        str(name): {title: values[index].item() for title, values in columns.items()}
        for index, name in enumerate(scored.head.target.output_names)
    }
