"""Scores of a trained model."""

import numpy as np
import sklearn.metrics

from samv_keras.data.dataset import MultiViewData
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import labelled_rows


def score(model: SAMVModel, data: MultiViewData) -> dict[str, float]:
    """Scores on the labelled rows. "majority" is the accuracy of always answering their commonest class."""
    rows = labelled_rows(model.schema, model.loss, data)
    assert rows.y is not None
    probabilities = model.predict(rows, verbose=0)
    predicted, occurring = probabilities.argmax(axis=1), np.unique(rows.y)
    over_classes = {"labels": occurring, "average": "macro", "zero_division": 0}
    return {
        "samples": len(rows),
        "accuracy": float(sklearn.metrics.accuracy_score(rows.y, predicted)),
        "balanced_accuracy": float(sklearn.metrics.recall_score(rows.y, predicted, **over_classes)),
        "macro_f1": float(sklearn.metrics.f1_score(rows.y, predicted, **over_classes)),
        "log_loss": float(sklearn.metrics.log_loss(rows.y, probabilities, labels=np.arange(model.task.outputs))),
        "majority": float(np.bincount(rows.y).max() / len(rows)),
    }
