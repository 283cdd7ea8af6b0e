"""Outputs that are related correct each other, as in Breiman and Friedman's "curds and whey" (1997).

A rare label has few samples to learn from, but the scores of the labels that go with it rest on many.
"""

import numpy as np

RIDGES = (1.0, 4.0, 16.0, 64.0, 256.0)  # Times the number of outputs.
MAX_OUTPUTS = 2000


def fit_corrections(
    scores: np.ndarray, residuals: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """A ridge regression of every output's residuals on the scores of all, or None if it does not help out of fold.

    Args:
        scores: (samples, outputs), centred, from models that have not seen these rows.
        residuals: Likewise, and zero where a label is unknown.

    Returns:
        The coefficients (outputs, outputs), and each row's corrections when its fold is left out.
    """
    n_outputs = scores.shape[1]
    if not 1 < n_outputs <= MAX_OUTPUTS or len(np.unique(folds)) < 2:
        return None

    def coefficients(rows: np.ndarray, ridges: tuple[float, ...]) -> list[np.ndarray]:
        weighted = (scores[rows] * weights[rows, None]).T.astype("float64")
        variances, axes = np.linalg.eigh(weighted @ scores[rows])
        products = axes.T @ (weighted @ residuals[rows])
        return [axes / (variances + ridge * n_outputs) @ products for ridge in ridges]

    left_out = np.zeros((len(RIDGES), *scores.shape), "float32")
    for fold in np.unique(folds):
        left_out[:, folds == fold] = [scores[folds == fold] @ each for each in coefficients(folds != fold, RIDGES)]
    errors = [weights @ np.square(residuals - corrections).sum(axis=1) for corrections in (*left_out, 0)]
    if (best := int(np.argmin(errors))) == len(RIDGES):
        return None
    return coefficients(np.ones(len(folds), bool), (RIDGES[best],))[0].astype("float32"), left_out[best]
