"""The reports' plots. Each draws on `ax`, or on a new figure, and returns the axes."""

from samv_keras.plots.comparisons import method_differences, method_scores
from samv_keras.plots.explanations import attention_map, feature_importance, representation, view_importance
from samv_keras.plots.markers import marker_correlations, marker_heat_map, panel_curve
from samv_keras.plots.scores import (
    calibration,
    confusion_matrix,
    learning_curves,
    precision_recall_curve,
    predicted_against_true,
    residuals,
    roc_curve,
)
from samv_keras.plots.survival import kaplan_meier, survival_calibration

__all__ = [
    "attention_map",
    "calibration",
    "confusion_matrix",
    "feature_importance",
    "kaplan_meier",
    "learning_curves",
    "marker_correlations",
    "marker_heat_map",
    "method_differences",
    "method_scores",
    "panel_curve",
    "precision_recall_curve",
    "predicted_against_true",
    "representation",
    "residuals",
    "roc_curve",
    "survival_calibration",
    "view_importance",
]
