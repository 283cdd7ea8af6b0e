"""Stacking: the non-negative weight of each member, fitted to scores of rows that the members did not learn from.

Each function takes the members' scores (samples, outputs, members), the targets (samples, outputs), the sample
weights and a mask of the members that are Cox models. It returns the members' weights (outputs, members). The last
member is the constant prior.
"""

from collections.abc import Callable

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.special

from samv_data.survival import PartialLikelihood

Stacker = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]

CROSS_ENTROPY_RIDGE = 0.1
SQUARED_ERROR_RIDGE = 1.0
RIDGE_TOWARD_SHARED = 8.0
COX_RIDGE = 8.0
COX_THRESHOLD = 1.0  # In standard errors.
INITIAL_TOTAL_WEIGHT = 5  # Ridge scores of one-hot targets are far smaller than logits.


def stack_by_cross_entropy(
    scores: np.ndarray, targets: np.ndarray, sample_weights: np.ndarray, is_cox_model: np.ndarray
) -> np.ndarray:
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


def stack_by_squared_error(
    scores: np.ndarray, targets: np.ndarray, sample_weights: np.ndarray, is_cox_model: np.ndarray
) -> np.ndarray:
    """Non-negative least squares, with a ridge in proportion to the best member's error.

    Of several outputs, each one's weights are drawn toward those that suit all of them together.
    """
    root_weights = np.sqrt(sample_weights[:, None] * ~np.isnan(targets))
    centred_targets = np.nan_to_num(targets - scores[:, :, -1]) * root_weights
    n_members, grams, products, noises = scores.shape[2] - 1, [], [], []
    for output, target in enumerate(centred_targets.T):
        members = scores[:, output, :-1] * root_weights[:, [output]]
        grams.append(members.T @ members)
        products.append(members.T @ target)
        noises.append(
            np.square(members - target[:, None]).sum(axis=0).min() / max(root_weights[:, output].astype(bool).sum(), 1)
            + 1e-9
        )

    def solve(gram: np.ndarray, product: np.ndarray, ridge: float, centre: np.ndarray) -> np.ndarray:
        ridge = n_members * ridge + 1e-12 * gram.trace()
        root = scipy.linalg.cholesky(gram + ridge * np.eye(n_members))
        return scipy.optimize.nnls(root, scipy.linalg.solve_triangular(root, product + ridge * centre, trans="T"))[0]

    shared = solve(
        np.sum(grams, axis=0), np.sum(products, axis=0), SQUARED_ERROR_RIDGE * np.mean(noises), np.zeros(n_members)
    )
    if len(grams) == 1:
        return np.array([[*shared, 1]])
    by_output = zip(grams, products, noises, strict=True)
    return np.array(
        [[*solve(gram, product, RIDGE_TOWARD_SHARED * noise, shared), 1] for gram, product, noise in by_output]
    )


def stack_by_partial_likelihood(
    scores: np.ndarray, outcomes: np.ndarray, sample_weights: np.ndarray, is_cox_model: np.ndarray
) -> np.ndarray:
    """A Cox model of the members' scores. Its targets are the times and the events, and it needs no prior.

    With few events, one of many weak members seems useful by chance. So beside the Cox models, any other gets a
    weight only once its score statistic passes a threshold.
    """
    members = scores[:, 0, :-1].astype("float64")
    likelihood = PartialLikelihood(outcomes, sample_weights)
    standard_errors = members.std(axis=0) * np.sqrt(likelihood.events.sum()) if len(members) else 0
    lasso = COX_THRESHOLD * standard_errors * ~is_cox_model[:-1] * is_cox_model.any()

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, expected = likelihood(members @ weights)
        gradient = (expected - likelihood.events) @ members + COX_RIDGE * weights + lasso
        return loss + (COX_RIDGE * weights / 2 + lasso) @ weights, gradient

    start, bounds = np.zeros(members.shape[1]), [(0, None)] * members.shape[1]
    return np.array([[*scipy.optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds).x, 0]])


STACKERS: dict[str, Stacker] = {
    "cross_entropy": stack_by_cross_entropy,
    "squared_error": stack_by_squared_error,
    "cox": stack_by_partial_likelihood,
}
