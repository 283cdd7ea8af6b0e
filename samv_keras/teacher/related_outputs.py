"""Outputs that are related correct each other, as in Breiman and Friedman's "curds and whey" (1997).

A rare label has few samples to learn from, but the scores of the labels that go with it rest on many.
"""

import numpy as np

RIDGE = 0.04  # Of the scores' total sum of squares, so that only their few main directions count.
MAX_OUTPUTS = 2000


def fit_corrections(scores: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(outputs, outputs): a ridge regression of every output's residuals on the scores of all.

    Args:
        scores: (samples, outputs), centred, from models that have not seen these rows.
        residuals: Likewise, and zero where a label is unknown.
    """
    weighted = (scores * weights[:, None]).T.astype("float64")
    gram = weighted @ scores
    return np.linalg.solve(gram + (RIDGE * gram.trace() + 1) * np.eye(len(gram)), weighted @ residuals).astype(
        "float32"
    )
