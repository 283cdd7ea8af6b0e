"""Sparse linear models as members of the teacher. They find a few telling columns among thousands, which kernels drown.

Each is a ridge regression on the columns of one wide view that correlate most with the targets (sure independence
screening; Fan and Lv, 2008). Those columns lie outside the view's principal axes, so the model is fitted with the axes,
and its scores travel with the rows as their `sparse_scores`.
"""

from dataclasses import dataclass

import numpy as np

from samv_keras.teacher.members import MAX_LEFT_OUT_ROWS, Labels
from samv_keras.teacher.projected_rows import ProjectedRows

COLUMN_COUNTS = (2, 4, 8, 16, 32, 64, 128)
RIDGES = (0.1, 1.0, 10.0)  # In units of the mean variance of the chosen columns.


@dataclass(frozen=True, eq=False)
class SparseLinearModel:
    """Its scores for the scaled columns `x` are `x @ coefficients + intercept`.

    Attributes:
        left_out_scores: For each row that it was fitted to, those of the model that has not seen the row's fold.
    """

    coefficients: np.ndarray
    intercept: np.ndarray
    left_out_scores: np.ndarray


class SparseLinearScores:
    """The members. The `sparse_scores` of the training rows must be the left-out ones."""

    def __init__(self, rows: ProjectedRows) -> None:
        self.left_out_scores = self.scores(rows.take(slice(MAX_LEFT_OUT_ROWS)))

    def scores(self, rows: ProjectedRows) -> np.ndarray:
        return np.dstack([scores for scores in rows.sparse_scores if scores.shape[1]])


def fit_sparse_linear(x: np.ndarray, labels: Labels) -> SparseLinearModel:
    """The mean of one model for each fold. The number of columns and the ridge are those that do best out of fold."""
    targets, weights, folds = labels.centred_targets.astype("float32"), labels.weights.astype("float32"), labels.folds
    coefficients = np.zeros((x.shape[1], targets.shape[1]), "float32")
    intercept, left_out_scores = np.zeros(targets.shape[1], "float32"), np.zeros_like(targets)
    if len(np.unique(folds)) < 2:
        return SparseLinearModel(coefficients, intercept, left_out_scores)

    held_out = [folds == fold for fold in np.unique(folds)]
    paths = [_fit_path(x, targets, weights * ~rows) for rows in held_out]
    scores = np.zeros((len(paths[0][1]), *targets.shape), "float32")
    for rows, (columns, slopes, intercepts) in zip(held_out, paths, strict=True):
        scores[:, rows] = x[:, columns][rows] @ slopes + intercepts[:, None]
    best = np.argmin(np.square(scores - targets).sum(axis=2) @ weights)
    for columns, slopes, intercepts in paths:
        coefficients[columns] += slopes[best] / len(paths)
        intercept += intercepts[best] / len(paths)
    return SparseLinearModel(coefficients, intercept, scores[best])


def _fit_path(x: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best columns, and for each setting the slopes (columns, outputs) and the intercept (outputs,)."""
    weights = weights / weights.sum()
    mean, target_mean = weights @ x, weights @ targets
    variances = np.einsum("i,ij,ij->j", weights, x, x) - np.square(mean)
    covariances = x.T @ (weights[:, None] * (targets - target_mean))
    explained = np.square(covariances).sum(axis=1) / np.maximum(variances, 1e-6 * variances.max() + 1e-30)
    columns = np.argsort(-explained, kind="stable")[: max(COLUMN_COUNTS)]

    centred = (x[:, columns] - mean[columns]).astype("float64")
    gram = centred.T @ (weights[:, None] * centred)
    slopes = np.zeros((len(COLUMN_COUNTS), len(RIDGES), len(columns), targets.shape[1]), "float32")
    for by_ridge, count in zip(slopes, COLUMN_COUNTS, strict=True):
        chosen = gram[:count, :count]
        unit = (chosen.diagonal().mean() or 1) * np.eye(len(chosen))
        by_ridge[:, :count] = [np.linalg.solve(chosen + ridge * unit, covariances[columns[:count]]) for ridge in RIDGES]
    by_setting = slopes.reshape(-1, *slopes.shape[2:])
    return columns, by_setting, target_mean - mean[columns] @ by_setting
