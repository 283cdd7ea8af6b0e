"""The head for several labels: a sigmoid for each, and the binary cross-entropy of the known cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from keras import ops

from samv_data.errors import InputError, quoted
from samv_data.targets.multilabel import MultiLabelTarget
from samv_keras.heads import label_metrics
from samv_keras.heads.base import ClassWeight, Head, LabelledPredictions, Loss, Threshold
from samv_keras.heads.class_calibration import DEFAULT_THRESHOLD
from samv_keras.heads.label_layer import LabelProbabilities, platt_scaling
from samv_keras.heads.output_layers import Calibration, OutputLayer
from samv_keras.masking import Tensor

THRESHOLD_METRICS = ("macro_f1", "auprc")  # For the others, a half is right.
PRIOR_STDS = (0.15, 0.15)  # Of a label's slope and shift. A rare label has too few validation rows to move far.


@dataclass(frozen=True, eq=False)
class MultiLabelHead(Head):
    """The predictions are probabilities (samples, labels), and the decisions are 0 and 1 in that shape."""

    target: MultiLabelTarget

    metrics = label_metrics.METRICS
    plots = ("roc_curve", "precision_recall_curve", "calibration")
    estimator_type = "multilabel"

    def output_layer(self) -> OutputLayer:
        return LabelProbabilities(name="probabilities")

    def loss(self) -> Loss:
        return "binary_crossentropy"

    def validate_labels(self, y: np.ndarray, loss: Loss) -> np.ndarray:
        y = self.encoded(y)
        if y.shape[1:] != (self.target.n_outputs,):
            raise InputError(
                f"Expected a column of y for each of {quoted(self.target.output_names)}, but received shape {y.shape}."
            )
        return self.target.encode(dict(zip(self.target.output_names, y.T, strict=True)), explicit=True)[1]

    def encoded(self, y: np.ndarray) -> np.ndarray:
        return y[:, None] if y.ndim == 1 else y

    def check_options(self, class_weight: ClassWeight | None, threshold: Threshold) -> None:
        if class_weight is not None:
            raise InputError("class_weight is for one class a sample. For rare labels, try metric='macro_f1'.")

    def fit_temperature(
        self, layer: OutputLayer, scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None
    ) -> Calibration:
        assert isinstance(layer, LabelProbabilities)
        weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        logits = ops.convert_to_numpy(layer.logits(scores))
        centres = logits.mean(axis=0)  # So that a change of slope leaves a label about as common.
        slopes, shifts = platt_scaling(logits - centres, centres, y, weights, PRIOR_STDS)
        return {"temperature": (1 / slopes).tolist(), "shift": (shifts + centres * (1 - slopes)).tolist()}

    def needs_threshold(self, metric: str, threshold: Threshold) -> bool:
        return threshold != "auto" or metric in THRESHOLD_METRICS

    def fit_threshold(self, predictions: np.ndarray, y: np.ndarray, metric: str, threshold: Threshold) -> Calibration:
        """Each label's gives the best F1 that its probabilities lead one to expect.

        A rare label has too few validation rows to choose by the F1 itself. The best threshold is half of that F1
        (Lipton, Elkan and Narayanaswamy, 2014).
        """
        if not self.needs_threshold(metric, threshold):
            return {}
        if not isinstance(threshold, str):
            return {"threshold": threshold}
        expected_right = np.sort(predictions, axis=0)[::-1].cumsum(axis=0)
        half_f1 = expected_right / (np.arange(1, len(predictions) + 1)[:, None] + expected_right[-1])
        return {"threshold": half_f1.max(axis=0).tolist()}

    def decide(self, predictions: np.ndarray, calibration: Calibration) -> np.ndarray:
        return (predictions > _thresholds(calibration)).astype(int)

    def baseline_prediction(self, y: np.ndarray) -> np.ndarray:
        return (y == 1).sum(axis=0) / (~np.isnan(y)).sum(axis=0).clip(1)

    def prediction_table(self, predictions: np.ndarray, decisions: np.ndarray, y: np.ndarray | None) -> pd.DataFrame:
        parts = {"true": y, "prediction": decisions, "probability": predictions}
        tables = [
            pd.DataFrame(values, columns=[f"{prefix}_{name}" for name in self.target.output_names])
            for prefix, values in parts.items()
            if values is not None
        ]
        if y is not None:
            tables[0] = tables[0].astype("Int8")
        return pd.concat(tables, axis=1)

    def detailed_scores(self, scored: LabelledPredictions) -> dict[str, Any]:
        return {"by_label": label_metrics.scores_by_label(scored)}

    def export_outputs(self, predictions: Tensor, calibration: Calibration, with_text: bool) -> dict[str, Tensor]:
        return {"has_label": ops.cast(ops.greater(predictions, _thresholds(calibration)), "int32")}

    def agreement(self, first: np.ndarray, second: np.ndarray) -> float:
        return float(np.mean((first == second)[~np.isnan(second)]))


def _thresholds(calibration: Calibration) -> np.ndarray:
    return np.array(calibration.get("threshold", DEFAULT_THRESHOLD), "float32")
