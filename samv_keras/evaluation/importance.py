"""What one model makes of some rows: its attention, and how much each view and each feature matters."""

from dataclasses import dataclass, replace

import numpy as np

from samv_data.dataset import MultiViewData, has_label, labels_of
from samv_data.schema import Schema
from samv_keras.evaluation.attribution import Attribution, integrated_gradients
from samv_keras.heads.base import LabelledPredictions
from samv_keras.model.inference import compute_from_codes, compute_tensors
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import input_rows

MAX_ROWS = 5000
MAX_ROWS_FOR_FEATURES = 500


@dataclass(frozen=True, eq=False)
class Importance:
    """Means over the rows.

    Attributes:
        attention: (hops, views), or None for a fusion with no weights.
        attention_by_class: Each class's mean attention to each view.
        hop_overlap: The mean cosine between two hops' weights.
        views: The columns "worth", "alone" and "shift" of `Explanation.views`.
        features: One for each view.
    """

    schema: Schema
    metric: str
    samples: int
    attention: np.ndarray | None
    attention_by_class: dict[str, np.ndarray]
    hop_overlap: float
    views: dict[str, list[float]]
    features: list[Attribution]


def measure_importance(model: SAMVModel, data: MultiViewData, with_markers: bool = False) -> Importance:
    """Of the first target. `with_markers` also measures each feature's `by_output`, on the rows that have its label."""
    data = data[np.random.default_rng(0).permutation(len(data))[:MAX_ROWS]]
    rows = input_rows(model.schema, data)
    is_labelled, y = has_label(data), None
    if is_labelled.any():
        labels = model.task.split(model.task.recode(data.task, labels_of(data)))[0]
        is_labelled = model.task.first.is_labelled(labels)
        y = labels[is_labelled] if is_labelled.any() else None
    metric = model.head.resolve_metric(model.config.metric)

    backbone = model.network.backbone
    tensors = [tensor for tensor in (*backbone.by_view, backbone.attention) if tensor is not None]
    values = compute_tensors(model.network, tensors, rows)
    codes, attention_weights = values[: len(backbone.by_view)], values[len(backbone.by_view) :]

    attention, by_class, overlap = None, {}, np.nan
    if attention_weights:
        (weights,) = attention_weights
        attention, overlap = weights.mean(axis=0), hop_overlap(weights)
        for code, name in enumerate(model.schema.classes):
            if y is not None and code in y:
                by_class[str(name)] = weights[is_labelled][y == code].mean(axis=(0, 1))
    views = _ablate_views(model, codes, rows.present, is_labelled, y, metric)
    if with_markers and y is not None:
        explained = replace(rows if is_labelled.all() else rows.take(np.flatnonzero(is_labelled)), y=y)
    else:
        explained = rows
    features = integrated_gradients(model, explained.take(slice(MAX_ROWS_FOR_FEATURES)))
    return Importance(model.schema, metric, len(rows), attention, by_class, overlap, views, features)


def hop_overlap(weights: np.ndarray) -> float:
    """The mean cosine between two hops' weights (samples, hops, views), over the samples that have a view."""
    n_hops = weights.shape[1]
    weights = weights[weights.any(axis=(1, 2))]
    if n_hops < 2 or not len(weights):
        return np.nan
    unit_vectors = weights / np.linalg.norm(weights, axis=2, keepdims=True).clip(1e-12)
    cosines = unit_vectors @ unit_vectors.swapaxes(1, 2)
    return float(cosines[:, ~np.eye(n_hops, dtype=bool)].mean())


def _ablate_views(
    model: SAMVModel,
    codes: list[np.ndarray],
    present: np.ndarray,
    is_labelled: np.ndarray,
    y: np.ndarray | None,
    metric: str,
) -> dict[str, list[float]]:
    """What changes when each view is absent, and what each achieves alone. `y` is that of the labelled rows."""
    output = model.network.outputs[0]

    def predict_with(subsets: np.ndarray) -> np.ndarray:
        """(subsets, samples, outputs), when only the views of each of `subsets` (subsets, views) are kept."""
        subset, rows = np.divmod(np.arange(len(subsets) * len(present)), len(present))
        masks = present[rows] & subsets[subset]
        predictions = compute_from_codes(model.network, output.predictions, codes, rows, masks)
        return predictions.reshape(len(subsets), len(present), -1)

    def score(predictions: np.ndarray) -> float:
        if y is None:
            return np.nan
        return LabelledPredictions.of(model.head, y, predictions[is_labelled], model.calibration).metric(metric)

    each_alone = np.eye(present.shape[1], dtype=bool)
    with_all, *without_each = predict_with(np.vstack([each_alone.any(axis=0), ~each_alone]))
    full_score, sign = score(with_all), model.head.metrics[metric].sign
    unit = output.output_layer.difference_unit(with_all)
    return {
        "worth": [sign * (full_score - score(predictions)) for predictions in without_each],
        "alone": [np.nan] * len(each_alone) if y is None else list(map(score, predict_with(each_alone))),
        "shift": [(np.abs(with_all - predictions) / unit).max(axis=1).mean() for predictions in without_each],
    }
