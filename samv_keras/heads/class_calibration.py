"""A classifier's temperature and decision threshold, fitted to validation rows."""

from collections.abc import Callable

import numpy as np
import scipy  # It imports each subpackage on first use.

# A Gaussian prior on the temperature's logarithm. Without it, a few rows that are all right would drive it to 0.
LOG_TEMPERATURE_PRIOR_STD = 0.3
MAX_LOG_TEMPERATURE = 5.0
MAX_THRESHOLDS = 200
DEFAULT_THRESHOLD = 0.5


def best_temperature(logits: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
    """Temperature scaling: the divisor of the logits that gives the least log loss."""
    weights = np.ones(len(y)) if weights is None else weights / weights.mean()

    def negative_log_posterior(log_temperature: float) -> float:
        log_probabilities = scipy.special.log_softmax(logits.astype("float64") / np.exp(log_temperature), axis=1)
        log_likelihood = weights @ log_probabilities[np.arange(len(y)), y]
        return (log_temperature / LOG_TEMPERATURE_PRIOR_STD) ** 2 / 2 - log_likelihood

    result = scipy.optimize.minimize_scalar(negative_log_posterior, bounds=(-MAX_LOG_TEMPERATURE, MAX_LOG_TEMPERATURE))
    return float(np.exp(result.x))


def best_threshold(probabilities: np.ndarray, y: np.ndarray, score: Callable[[np.ndarray], float]) -> float:
    """The threshold on the second class's probability whose decisions get the best `score`.

    Of equally good thresholds, it is the middle one.
    """
    candidates = _candidate_thresholds(probabilities, y)
    if not len(candidates):
        return DEFAULT_THRESHOLD
    scores = np.array([score((probabilities > threshold).astype(int)) for threshold in candidates])
    best = candidates[scores >= scores.max() - 1e-12]
    return float(best[len(best) // 2])


def _candidate_thresholds(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Points midway, in log odds, between a row of the first class and a next higher row of the second."""
    log_odds = np.unique(scipy.special.logit(probabilities.astype("float64").clip(1e-6, 1 - 1e-6)))
    midpoints = scipy.special.expit((log_odds[1:] + log_odds[:-1]) / 2)
    next_midpoint = np.searchsorted(midpoints, probabilities)
    candidates = midpoints[np.intersect1d(next_midpoint[y == 0], next_midpoint[y == 1] - 1)]
    if len(candidates) <= MAX_THRESHOLDS:
        return candidates
    return candidates[np.linspace(0, len(candidates) - 1, MAX_THRESHOLDS).round().astype(int)]
