"""The head for numbers: standardised scores, and the mean squared error."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted
from samv_data.targets.numbers import NumericTarget, as_columns
from samv_keras.heads.base import Head, LabelledPredictions, Loss, Metric
from samv_keras.heads.output_layers import Calibration, OutputLayer, Quantities, StandardisedError


def _mean_over_columns(metric: Callable[[np.ndarray, np.ndarray], float], scored: LabelledPredictions) -> float:
    """Each column is scored on the rows where it is known."""
    columns = zip(as_columns(scored.y).T, as_columns(scored.predictions).T.astype("float64"), strict=True)
    known = [(true[~np.isnan(true)], predicted[~np.isnan(true)]) for true, predicted in columns]
    return float(pd.Series([metric(true, predicted) for true, predicted in known if len(true)], dtype=float).mean())


def _r2(true: np.ndarray, predicted: np.ndarray) -> float:
    return 1 - np.mean((true - predicted) ** 2) / true.var() if np.ptp(true) else np.nan


def _rmse(true: np.ndarray, predicted: np.ndarray) -> float:
    return np.sqrt(np.mean((true - predicted) ** 2))


def _mae(true: np.ndarray, predicted: np.ndarray) -> float:
    return np.mean(np.abs(true - predicted))


def _spearman(true: np.ndarray, predicted: np.ndarray) -> float:
    if not np.ptp(true):
        return np.nan
    if not np.ptp(predicted):  # Predictions that are all alike rank nothing.
        return 0.0
    return np.corrcoef(pd.Series(true).rank(), pd.Series(predicted).rank())[0, 1]


METRICS = {
    "r2": Metric("R²", partial(_mean_over_columns, _r2), bounds=(-np.inf, 1)),
    "rmse": Metric("RMSE", partial(_mean_over_columns, _rmse), bounds=(0, np.inf), sign=-1),
    "mae": Metric("MAE", partial(_mean_over_columns, _mae), bounds=(0, np.inf), sign=-1),
    "spearman": Metric("Spearman", partial(_mean_over_columns, _spearman), bounds=(-1, 1), ranks_rows=True),
}


@dataclass(frozen=True, eq=False)
class RegressionHead(Head):
    """The predictions are (samples, columns) in the user's units, and they are the decisions too."""

    target: NumericTarget

    metrics = METRICS
    keras_metrics = ("mae",)
    plots = ("predicted_against_true", "residuals")
    estimator_type = "regressor"

    def output_layer(self) -> OutputLayer:
        return Quantities(name="predictions")

    def loss(self) -> Loss:
        return StandardisedError()

    def validate_labels(self, y: np.ndarray, loss: Loss) -> np.ndarray:
        if y.ndim > 2 or as_columns(y).shape[1] != self.target.n_outputs:
            raise InputError(
                f"Expected a column of y for each of {quoted(self.target.output_names)}, but received shape {y.shape}."
            )
        y = self.target.to_numbers(y)
        if not self.target.is_labelled(y).all():
            raise InputError(
                "A plain y holds NaN for every target of a row. To leave those out, use samv.MultiViewData(views, y)."
            )
        return y

    def decide(self, predictions: np.ndarray, calibration: Calibration) -> np.ndarray:
        return predictions[:, 0] if self.target.n_outputs == 1 else predictions

    def baseline_prediction(self, y: np.ndarray) -> np.ndarray:
        return pd.DataFrame(y).mean().to_numpy()

    def prediction_table(self, predictions: np.ndarray, decisions: np.ndarray, y: np.ndarray | None) -> pd.DataFrame:
        table = pd.DataFrame(predictions, columns=self.target.output_names)
        if y is None:
            return table
        true_values = pd.DataFrame(y.astype("float32"), columns=self.target.output_names)
        return pd.concat([true_values.add_prefix("true_"), table], axis=1)

    def nonconformity(self, predictions: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.abs(as_columns(y) - predictions)

    def prediction_region(self, predictions: np.ndarray, decisions: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """(2, samples, columns): the lower bounds, and the upper ones."""
        return np.stack([predictions - thresholds, predictions + thresholds])

    def region_table(self, region: np.ndarray) -> pd.DataFrame:
        names = [f"{bound}_{name}" for name in self.target.output_names for bound in ("lower", "upper")]
        return pd.DataFrame(np.moveaxis(region, 0, -1).reshape(-1, len(names)).astype("float32"), columns=names)

    def detailed_scores(self, scored: LabelledPredictions) -> dict[str, Any]:
        columns = zip(self.target.output_names, as_columns(scored.y).T, scored.predictions.T, strict=True)
        by_target = {
            name: LabelledPredictions(self, true, predicted, predicted).metrics() for name, true, predicted in columns
        }
        return {"by_target": by_target}
