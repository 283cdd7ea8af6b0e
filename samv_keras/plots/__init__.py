"""The report's plots. Each draws on `ax`, or on a new figure, and returns the axes."""

from samv_keras.plots.explanations import attention_map, feature_importance, representation, view_importance
from samv_keras.plots.scores import calibration, confusion_matrix, learning_curves, predicted_against_true, residuals

__all__ = [
    "attention_map",
    "calibration",
    "confusion_matrix",
    "feature_importance",
    "learning_curves",
    "predicted_against_true",
    "representation",
    "residuals",
    "view_importance",
]
