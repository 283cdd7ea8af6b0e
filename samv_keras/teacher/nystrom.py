"""Kernel ridge regression on many rows, by the Nyström method: only a few of them, the landmarks, get a coefficient.

With K the kernel between all rows and the landmarks, and L that among the landmarks, the coefficients a solve

    (K' W K + ridge L) a = K' W y

for the sample weights W. Both sides are sums over the rows, so the time grows with their number, but not the
memory.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import scipy.linalg

from samv_keras.teacher.kernels import kernel_matrices, scorable_rows
from samv_keras.teacher.members import Labels
from samv_keras.teacher.projected_rows import ProjectedRows
from samv_keras.threads import map_in_threads

# There are as many landmarks as these multiplications allow. Past so many rows, their number no longer falls.
MULTIPLICATIONS = 5e10
MULTIPLICATIONS_BESIDE_TREES = 5e9
ROWS_WITH_FEWEST_LANDMARKS = 20_000
MIN_LANDMARKS = 128
ROWS_PER_BLOCK = 2048
# L is singular if landmarks repeat, or outnumber a linear kernel's columns, so its diagonal is raised by this share.
JITTER = 5e-4


def landmark_count(rows: ProjectedRows) -> int:
    n_kernels = len(scorable_rows(rows))
    has_bins = any(view.shape[1] for view in rows.cells)
    multiplications = MULTIPLICATIONS_BESIDE_TREES if has_bins else MULTIPLICATIONS
    affordable = np.sqrt(multiplications / (n_kernels * min(len(rows), ROWS_WITH_FEWEST_LANDMARKS)))
    return max(int(affordable), MIN_LANDMARKS)


def fit_on_landmarks(
    rows: ProjectedRows, labels: Labels, landmarks: ProjectedRows, ridges: Sequence[float]
) -> tuple[list[np.ndarray], list[list[np.ndarray]]]:
    """Each kernel's coefficients (landmarks, outputs) from all rows, and for each fold those from the other folds."""
    grams, products = _sums_by_fold(rows, labels, landmarks)
    penalties = list(kernel_matrices(landmarks, landmarks))

    def solve(kernel: int) -> list[np.ndarray]:
        penalty = (penalties[kernel].astype("float64") + 1) * (1 + JITTER * np.eye(len(landmarks)))
        return _solve(grams[kernel], products[kernel], penalty, ridges)

    solutions = map_in_threads(solve, range(len(penalties)))
    from_all_rows, *by_fold = (list(duals) for duals in zip(*solutions, strict=True))
    return from_all_rows, by_fold


def _sums_by_fold(rows: ProjectedRows, labels: Labels, landmarks: ProjectedRows) -> tuple[np.ndarray, np.ndarray]:
    """K' W K and K' W y, each indexed by kernel and fold. They are float64, since K' K squares the condition number."""
    folds, targets = labels.folds, labels.centred_targets
    shape = (len(scorable_rows(landmarks)), folds.max() + 1, len(landmarks))
    grams, products = np.zeros((*shape, len(landmarks))), np.zeros((*shape, targets.shape[1]))
    for fold in np.unique(folds):
        in_fold = np.flatnonzero(folds == fold)
        for index in np.split(in_fold, range(ROWS_PER_BLOCK, len(in_fold), ROWS_PER_BLOCK)):
            block, root_weights = rows.take(index), np.sqrt(labels.weights[index, None], dtype="float64")
            kernels = zip(kernel_matrices(block, landmarks), scorable_rows(block), strict=True)
            for number, (kernel, is_scorable) in enumerate(kernels):
                weighted = (kernel + 1) * (root_weights * is_scorable[:, None])  # The constant gives an intercept.
                grams[number, fold] += weighted.T @ weighted
                products[number, fold] += weighted.T @ (root_weights * targets[index])
    return grams, products


def _descend(values: Sequence[float], error: Callable[[float], float]) -> float:
    """The best of some sorted values, if the error has one valley. From the middle, it tries only those on the way."""
    error_at = functools.cache(lambda position: error(values[position]))
    best = len(values) // 2
    for step in (-1, 1):
        while 0 <= best + step < len(values) and error_at(best + step) < error_at(best):
            best += step
    return values[best]


def _solve(grams: np.ndarray, products: np.ndarray, penalty: np.ndarray, ridges: Sequence[float]) -> list[np.ndarray]:
    """The coefficients from all folds, and then without each. The ridge is the one that does best on the first fold."""
    gram, product = grams.sum(axis=0), products.sum(axis=0)

    later_gram, later_product = gram - grams[0], product - products[0]

    def coefficients(gram: np.ndarray, product: np.ndarray, ridge: float) -> np.ndarray:
        factor = scipy.linalg.cho_factor((gram + ridge * penalty).T, overwrite_a=True, check_finite=False)
        return scipy.linalg.cho_solve(factor, product, check_finite=False)

    def error_on_first_fold(ridge: float) -> float:
        """Up to a constant."""
        dual = coefficients(later_gram, later_product, ridge)
        return float(np.sum(dual * (grams[0] @ dual - 2 * products[0])))

    ridge = _descend(ridges, error_on_first_fold)
    without_fold = [coefficients(gram - grams[fold], product - products[fold], ridge) for fold in range(len(grams))]
    return [dual.astype("float32") for dual in (coefficients(gram, product, ridge), *without_fold)]
