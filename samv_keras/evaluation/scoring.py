"""A model's predictions for labelled rows, and their scores as metrics.json holds them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData
from samv_keras.heads.base import Head, LabelledPredictions
from samv_keras.model.inference import compute_tensor
from samv_keras.model.json_values import to_json
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import LabelledData, Rows, unpack_labelled


def predict(model: SAMVModel, rows: Rows) -> np.ndarray:
    return compute_tensor(model.network, model.network.outputs[0].predictions, rows)


def predict_labelled(model: SAMVModel, data: LabelledData) -> LabelledPredictions:
    model.task.only_target("Scoring")
    rows = unpack_labelled(model.schema, data)
    return LabelledPredictions.of(model.head, rows.labels, predict(model, rows), model.calibration)


def predict_baseline(head: Head, training_y: np.ndarray, y: np.ndarray) -> LabelledPredictions:
    """Always the commonest class, or the mean, of `training_y`."""
    return LabelledPredictions.of(head, y, np.tile(head.baseline_prediction(training_y), (len(y), 1)))


def pool(parts: Sequence[LabelledPredictions]) -> LabelledPredictions:
    return LabelledPredictions(
        parts[0].head,
        np.concatenate([part.y for part in parts]),
        np.concatenate([part.predictions for part in parts]),
        np.concatenate([part.decisions for part in parts]),
    )


def all_scores(scored: LabelledPredictions) -> dict[str, Any]:
    """Every metric, the same for guessing under "baseline", and the head's detailed scores."""
    baseline = predict_baseline(scored.head, scored.y, scored.y).metrics()
    details = scored.head.detailed_scores(scored)
    return to_json({"samples": len(scored.y), **scored.metrics(), "baseline": baseline, **details})


def scores_of_rows(scored: LabelledPredictions, data: MultiViewData, rows: np.ndarray) -> dict[str, Any]:
    """`all_scores` of these rows of the data and, if it has batches, the metrics of each under "by_batch"."""
    if data.batches is None:
        return all_scores(scored)
    batches = data.batches[rows]
    by_batch = {
        name: {"samples": len(set(rows[batches == name])), **scored.take(batches == name).metrics()}
        for name in sorted(set(batches))
    }
    return all_scores(scored) | {"by_batch": to_json(by_batch)}


def prediction_table(scored: LabelledPredictions) -> pd.DataFrame:
    return scored.head.prediction_table(scored.predictions, scored.decisions, scored.y)
