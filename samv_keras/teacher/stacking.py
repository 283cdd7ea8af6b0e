"""Stacking: the non-negative weight of each member, fitted to scores of rows that the members did not learn from.

Each function takes the members' scores (samples, outputs, members), the targets (samples, outputs) and the sample
weights, and returns the members' weights (outputs, members). The last member is the constant prior.
"""

from collections.abc import Callable

import numpy as np
import scipy.optimize
import scipy.special

from samv_data.survival import PartialLikelihood

Stacker = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

CROSS_ENTROPY_RIDGE = 0.1
SQUARED_ERROR_RIDGE = 1.0
COX_RIDGE = 2.0
INITIAL_TOTAL_WEIGHT = 5  # Ridge scores of one-hot targets are far smaller than logits.


def stack_by_cross_entropy(scores: np.ndarray, targets: np.ndarray, sample_weights: np.ndarray) -> np.ndarray:
    """The weighted sums are logits. Every class gets the same weights."""
    n_samples, n_classes, n_members = scores.shape
    flat_scores = scores.reshape(-1, n_members).astype("float64")
    true_cells = np.arange(n_samples), targets.argmax(axis=1)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = scipy.special.log_softmax((flat_scores @ weights).reshape(n_samples, n_classes), axis=1)
        loss = CROSS_ENTROPY_RIDGE * weights @ weights - sample_weights @ log_probabilities[true_cells]
        logit_gradients = np.exp(log_probabilities)
        logit_gradients[true_cells] -= 1
        gradient = (logit_gradients * sample_weights[:, None]).ravel() @ flat_scores + 2 * CROSS_ENTROPY_RIDGE * weights
        return loss, gradient

    start = np.full(n_members, INITIAL_TOTAL_WEIGHT / n_members)
    result = scipy.optimize.minimize(loss_and_gradient, start, jac=True, method="SLSQP", bounds=[(0, None)] * n_members)
    return np.tile(result.x, (n_classes, 1))


def stack_by_squared_error(scores: np.ndarray, targets: np.ndarray, sample_weights: np.ndarray) -> np.ndarray:
    """Non-negative least squares for each output. The ridge is in proportion to the best member's error."""
    weights = []
    for output_scores, target in zip(scores.swapaxes(0, 1).astype("float64"), targets.T, strict=True):
        root_weights, target = np.sqrt(sample_weights) * ~np.isnan(target), np.nan_to_num(target)
        members = output_scores[:, :-1] * root_weights[:, None]
        centred_target = (target - output_scores[:, -1]) * root_weights
        n_members = members.shape[1]
        noise = np.square(members - centred_target[:, None]).mean(axis=0).min() + 1e-9
        ridge = np.sqrt(SQUARED_ERROR_RIDGE * n_members * noise) * np.eye(n_members)
        solution, _ = scipy.optimize.nnls(np.vstack([members, ridge]), np.r_[centred_target, np.zeros(n_members)])
        weights.append([*solution, 1])
    return np.array(weights)


def stack_by_partial_likelihood(scores: np.ndarray, outcomes: np.ndarray, sample_weights: np.ndarray) -> np.ndarray:
    """A Cox model of the members' scores. Its targets are the times and the events, and it needs no prior."""
    members = scores[:, 0, :-1].astype("float64")
    likelihood = PartialLikelihood(outcomes, sample_weights)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, expected = likelihood(members @ weights)
        return loss + COX_RIDGE * weights @ weights / 2, (expected - likelihood.events) @ members + COX_RIDGE * weights

    start, bounds = np.zeros(members.shape[1]), [(0, None)] * members.shape[1]
    return np.array([[*scipy.optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds).x, 0]])


STACKERS: dict[str, Stacker] = {
    "cross_entropy": stack_by_cross_entropy,
    "squared_error": stack_by_squared_error,
    "cox": stack_by_partial_likelihood,
}
