"""The few numbers that are fitted to a classifier's held-out scores."""

import numpy as np
import scipy.optimize
import scipy.special

from samv_keras.tasks.base import Metric

MIXING_RIDGE = 0.1
# The prior deviation of the temperature's logarithm. Without it, a few rows that are all right would drive it to 0.
PRIOR_DEVIATION = 0.3
FARTHEST = 5.0
MOST_THRESHOLDS = 200


def best_mixture(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The non-negative weight of each member that gives the least log loss, with a small ridge."""
    flat, rows = scores.reshape(-1, scores.shape[-1]).astype("float64"), np.arange(len(y))

    def loss(mixture: np.ndarray) -> tuple[float, np.ndarray]:
        logs = scipy.special.log_softmax((flat @ mixture).reshape(scores.shape[:2]), axis=1)
        slopes = np.exp(logs)
        slopes[rows, y] -= 1
        gradient = (slopes * weights[:, None]).ravel() @ flat + 2 * MIXING_RIDGE * mixture
        return MIXING_RIDGE * mixture @ mixture - weights @ logs[rows, y], gradient

    start = np.full(flat.shape[1], 5 / flat.shape[1])
    return scipy.optimize.minimize(loss, start, jac=True, method="SLSQP", bounds=[(0, None)] * len(start)).x


def best_temperature(scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
    shares = np.ones(len(y)) if weights is None else weights / weights.mean()

    def loss(logarithm: float) -> float:
        logs = scipy.special.log_softmax(scores.astype("float64") / np.exp(logarithm), axis=1)[np.arange(len(y)), y]
        return (logarithm / PRIOR_DEVIATION) ** 2 / 2 - shares @ logs

    return float(np.exp(scipy.optimize.minimize_scalar(loss, bounds=(-FARTHEST, FARTHEST)).x))


def best_threshold(answers: np.ndarray, y: np.ndarray, metric: Metric) -> float:
    """Midway, in log odds, between two neighbouring rows. Of equally good places, the middle one."""
    second = answers[:, 1]
    odds = np.unique(scipy.special.logit(second.astype("float64").clip(1e-6, 1 - 1e-6)))
    if len(odds) < 2 or len(np.unique(y)) < 2:
        return 0.5
    places = scipy.special.expit((odds[1:] + odds[:-1]) / 2)
    # A best place lies just below a row of the second class, and just above one of the first.
    cuts = np.searchsorted(places, second)
    places = places[np.intersect1d(cuts[y == 0], cuts[y == 1] - 1)]
    if not len(places):
        return 0.5
    places = places[np.unique(np.linspace(0, len(places) - 1, MOST_THRESHOLDS).round().astype(int))]
    scores = np.array([metric.compute(y, answers, (second > place).astype(int)) for place in places])
    best = places[scores >= scores.max() - 1e-12]
    return float(best[len(best) // 2])
