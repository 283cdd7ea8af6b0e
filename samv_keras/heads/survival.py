"""The head for censored times: one score, which is the logarithm of a hazard ratio."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy  # It imports each subpackage on first use.
from keras import ops

from samv_data.errors import InputError
from samv_data.survival import kaplan_meier, log_rank, martingale_residuals, median_survival
from samv_data.targets.survival import SurvivalTarget
from samv_keras.heads import survival_metrics
from samv_keras.heads.base import Head, LabelledPredictions, Loss
from samv_keras.heads.class_calibration import LOG_TEMPERATURE_PRIOR_STD, MAX_LOG_TEMPERATURE
from samv_keras.heads.output_layers import Calibration, OutputLayer
from samv_keras.heads.survival_layer import MAX_RISK, HazardLoss, SurvivalCurve
from samv_keras.masking import Tensor

SHIFT_PRIOR_STD = 0.1


@dataclass(frozen=True, eq=False)
class SurvivalHead(Head):
    """The predictions are the risk and then the survival curve. The decision is the risk."""

    target: SurvivalTarget

    metrics = survival_metrics.METRICS
    plots = ("kaplan_meier", "survival_calibration")
    teacher_loss = "cox"
    estimator_type = "survival"
    pools_repeats = False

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
        times = self.target.horizons or self.target.times
        curves = survival_metrics.survival_at(predictions, self.target.times, np.array(times)).astype("float32")
        table = pd.DataFrame(curves, columns=[f"survival_{time:g}" for time in times])
        table.insert(0, "risk", predictions[:, 0])
        if y is None:
            return table
        return pd.concat([self.target.decode(y).astype({"time": "float32", "event": "Int8"}), table], axis=1)

    def detailed_scores(self, scored: LabelledPredictions) -> dict[str, Any]:
        groups = survival_metrics.risk_groups(scored)
        return {
            "events": int(scored.y[:, 1].sum()),
            "by_time": survival_metrics.scores_by_time(scored, survival_metrics.horizons_of(scored)),
            "by_risk": {name: _describe_group(scored.y[rows]) for name, rows in groups.items()},
            "log_rank": log_rank([scored.y[rows] for rows in groups.values()]),
        }

    def export_outputs(self, predictions: Tensor, calibration: Calibration, with_text: bool) -> dict[str, Tensor]:
        return {"risk": predictions[:, 0], "survival": predictions[:, 1:]}


def _describe_group(y: np.ndarray) -> dict[str, float]:
    return {"samples": len(y), "events": int(y[:, 1].sum()), "median survival": median_survival(y)}
