"""What one model makes of some rows: its attention, what each view is worth, and what each feature adds."""

from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
from keras import ops

from samv_data.dataset import MultiViewData, has_label
from samv_data.schema import Schema
from samv_data.view import View
from samv_keras.model.fitting.batches import inference_batch_size
from samv_keras.model.inference import predict_rows
from samv_keras.model.model import SAMVModel
from samv_keras.model.network import own_input_names
from samv_keras.model.rows import Rows, input_rows
from samv_keras.training.predictions import Predictions

MOST_ROWS, MOST_ROWS_FOR_FEATURES = 5000, 500
PATH_STEPS = 4


@dataclass(frozen=True, eq=False)
class Importance:
    """Means over the rows.

    Attributes:
        attention: (hops, views), or None for a fusion with no weights.
        by_class: Each class's mean attention to each view.
        overlap: The mean cosine between two hops' weights.
        views: "worth", "alone" and "shift", each with one figure a view.
        features: For each view (2, columns): the size of each column's attribution, and the attribution itself.
    """

    schema: Schema
    metric: str
    samples: int
    attention: np.ndarray | None
    by_class: dict[str, np.ndarray]
    overlap: float
    views: dict[str, list[float]]
    features: list[np.ndarray]


def measure_importance(model: SAMVModel, data: MultiViewData) -> Importance:
    order = np.random.default_rng(0).permutation(len(data))
    data = data[order[:MOST_ROWS]]
    rows, known, metric = input_rows(model.schema, data), has_label(data), model.task.metric(model.config.metric)
    y = model.task.adopt(data.task, np.asarray(data.y)[known]) if known.any() else None
    attention, by_class, overlap = None, {}, np.nan
    if model.network.attention is not None:
        weights = predict_rows(model.network.until(model.network.attention), rows)
        attention, overlap = weights.mean(axis=0), hop_overlap(weights)
        if y is not None and len(classes := model.schema.classes):
            by_class = {str(classes[code]): weights[known][y == code].mean(axis=(0, 1)) for code in np.unique(y)}
    views = _view_figures(model, rows, known, y, metric)
    features = attributions(model, rows.take(slice(MOST_ROWS_FOR_FEATURES)))
    return Importance(model.schema, metric, len(rows), attention, by_class, overlap, views, features)


def hop_overlap(weights: np.ndarray) -> float:
    hops, weights = weights.shape[1], weights[weights.any(axis=(1, 2))]
    if hops < 2 or not len(weights):
        return np.nan
    unit = weights / np.linalg.norm(weights, axis=2, keepdims=True).clip(1e-12)
    return float((unit @ unit.swapaxes(1, 2))[:, ~np.eye(hops, dtype=bool)].mean())


def _view_figures(model: SAMVModel, rows: Rows, known: np.ndarray, y: Any, metric: str) -> dict[str, list[float]]:
    def answers_with(names: Any) -> np.ndarray:
        absent = {
            name: View.absent(len(rows), view.values.shape[1:])
            for name, view in rows.views.items()
            if name not in names
        }
        return predict_rows(model, replace(rows, views=rows.views | absent))

    def score(answers: np.ndarray) -> float:
        decided = model.task.decide(answers, model.calibration)
        return np.nan if y is None else Predictions(model.task, y, answers[known], decided[known]).metric(metric)

    whole = predict_rows(model, rows)
    full = score(whole)
    without = [answers_with(rows.views.keys() - {name}) for name in rows.views]
    return {
        "worth": [model.task.metrics[metric].sign * (full - score(answers)) for answers in without],
        "alone": [np.nan if y is None else score(answers_with({name})) for name in rows.views],
        "shift": [(np.abs(whole - other) / model.network.last.unit(whole)).max(axis=1).mean() for other in without],
    }


def attributions(model: SAMVModel, rows: Rows) -> list[np.ndarray]:
    """Integrated gradients (Sundararajan, Taly and Yan, 2017) of the scores, from each column's training mean.

    The path runs between scaled rows, since a square root has no gradient at zero. A row's lengths stay its own.
    A channel gets the sum over its steps or pixels. Tokens have no gradient, and get NaN.
    """
    scalings = [model.scaling_of(name) for name in rows.views]
    with own_input_names():
        ends = [[scaling.output[at] for scaling in scalings] for at in (0, 1)]
        network = keras.Model([*ends[0], *ends[1]], model.network.scores, name="after_scaling")
    sources = [scaling.sources() for scaling in scalings]
    means = [ops.convert_to_numpy(scaling(scaling.mean.numpy()[None])[0]) for scaling in scalings]
    tokens = [view.kind == "tokens" for view in model.schema.views]
    totals, step = [np.zeros((2, view.width)) for view in rows.views.values()], inference_batch_size(rows)
    for start in range(0, len(rows), step):
        raw = rows.batch(slice(start, start + step))[0].values()
        scaled, present = zip(*(scaling(x) for scaling, x in zip(scalings, raw, strict=True)), strict=True)
        moves = [
            (ops.convert_to_numpy(x) - mean) * ((source >= 0) & (not fixed)) * ops.convert_to_numpy(has)[..., None]
            for x, has, mean, source, fixed in zip(scaled, present, means, sources, tokens, strict=True)
        ]
        for mix in model.task.explained(ops.convert_to_numpy(ops.cast(network([*scaled, *present]), "float32"))):
            slopes = _mean_slopes(network, scaled, present, moves, mix.astype("float32"))
            for total, source, move, slope in zip(totals, sources, moves, slopes, strict=True):
                by_column = np.zeros((total.shape[1] + 1, len(move)))  # The last takes the lengths.
                np.add.at(by_column, source, (move * slope).sum(axis=tuple(range(1, move.ndim - 1))).T)
                total += np.abs(by_column[:-1]).sum(axis=1), by_column[:-1].sum(axis=1)
    counts = (
        np.nan if fixed else max(view.present.sum(), 1) for view, fixed in zip(rows.views.values(), tokens, strict=True)
    )
    return [total / count for total, count in zip(totals, counts, strict=True)]


def _mean_slopes(network: keras.Model, scaled: Any, present: Any, moves: Any, mix: np.ndarray) -> list[np.ndarray]:
    gradient = ops.grad(lambda views: ops.cast(network([*views, *present]), "float32") * mix)
    slopes = [np.zeros_like(move) for move in moves]
    for share in ((np.arange(PATH_STEPS) + 0.5) / PATH_STEPS).tolist():
        found = gradient([x - share * move for x, move in zip(scaled, moves, strict=True)])
        for slope, own in zip(slopes, found, strict=True):
            slope += ops.convert_to_numpy(own) / PATH_STEPS
    return slopes
