"""The head for censored times: one score, which is the logarithm of a hazard ratio."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy  # It imports each subpackage on first use.
from keras import ops

from samv_data.errors import InputError
from samv_data.survival import kaplan_meier, martingale_residuals
from samv_data.targets.survival import SurvivalTarget
from samv_keras.heads import survival_metrics
from samv_keras.heads.base import Head, LabelledPredictions, Loss
from samv_keras.heads.class_calibration import LOG_TEMPERATURE_PRIOR_STD, MAX_LOG_TEMPERATURE
from samv_keras.heads.output_layers import Calibration, OutputLayer
from samv_keras.heads.survival_layer import MAX_RISK, HazardLoss, SurvivalCurve
from samv_keras.masking import Tensor

SHIFT_PRIOR_STD = 0.1
REPORTED_QUANTILES = (0.25, 0.5, 0.75)


@dataclass(frozen=True, eq=False)
class SurvivalHead(Head):
    """The predictions are the risk and then the survival curve. The decision is the risk."""

    target: SurvivalTarget

    metrics = survival_metrics.METRICS
    teacher_loss = "cox"

    def output_layer(self) -> OutputLayer:
        return SurvivalCurve(self.target.times, name="predictions")

    def loss(self) -> Loss:
        return HazardLoss()

    def validate_labels(self, y: np.ndarray, loss: Loss) -> np.ndarray:
        if y.shape[1:] != (2,):
            raise InputError(f"Expected the columns time and event as y, but received shape {y.shape}.")
        return self.target.encode({"time": y[:, 0], "event": y[:, 1]}, explicit=True)[1]

    def teacher_targets(self, y: np.ndarray, training_y: np.ndarray) -> np.ndarray:
        """Martingale residuals, scaled so that their regression is about the first Newton step of a Cox model."""
        return martingale_residuals(y, training_y)[:, None] / max(training_y[:, 1].mean(), 1 / len(training_y))

    def fit_temperature(
        self, layer: OutputLayer, scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None
    ) -> Calibration:
        assert isinstance(layer, SurvivalCurve)
        weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        baseline = ops.convert_to_numpy(layer.baseline_hazards(y[:, :1].astype("float32")))[:, 0]
        events = y[:, 1] * (y[:, 0] <= self.target.times[-1])

        def negative_log_posterior(parameters: np.ndarray) -> float:
            risks = np.clip(scores[:, 0] / np.exp(parameters[0]) + parameters[1], -MAX_RISK, MAX_RISK)
            prior = np.square(parameters / (LOG_TEMPERATURE_PRIOR_STD, SHIFT_PRIOR_STD)).sum() / 2
            return prior + weights @ (np.exp(risks) * baseline - events * risks)

        bounds = [(-MAX_LOG_TEMPERATURE, MAX_LOG_TEMPERATURE)] * 2
        log_temperature, shift = scipy.optimize.minimize(negative_log_posterior, np.zeros(2), bounds=bounds).x
        return {"temperature": float(np.exp(log_temperature)), "shift": float(shift)}

    def decide(self, predictions: np.ndarray, calibration: Calibration) -> np.ndarray:
        return predictions[:, 0]

    def baseline_prediction(self, y: np.ndarray) -> np.ndarray:
        return np.r_[0, kaplan_meier(y, np.array(self.target.times))]

    def prediction_table(self, predictions: np.ndarray, decisions: np.ndarray, y: np.ndarray | None) -> pd.DataFrame:
        table = pd.DataFrame(predictions, columns=["risk", *(f"survival_{time:g}" for time in self.target.times)])
        return table if y is None else pd.concat([self.target.decode(y), table], axis=1)

    def detailed_scores(self, scored: LabelledPredictions) -> dict[str, Any]:
        times = np.array(self.target.times)
        nearest = np.abs(times[:, None] - np.quantile(scored.y[:, 0], REPORTED_QUANTILES)).argmin(axis=0)
        by_time = survival_metrics.scores_by_time(scored, times[np.unique(nearest)])
        return {"events": int(scored.y[:, 1].sum()), "by_time": by_time}

    def export_outputs(self, predictions: Tensor, calibration: Calibration, with_text: bool) -> dict[str, Tensor]:
        return {"risk": predictions[:, 0], "survival": predictions[:, 1:]}
