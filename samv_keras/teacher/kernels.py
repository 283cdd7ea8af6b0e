"""The teacher's members: one kernel ridge regression for each kernel, solved in closed form."""

from collections.abc import Iterator

import numpy as np
import scipy.linalg

from samv_keras.teacher.projected_rows import ProjectedRows

RIDGES = (1e-3, 1e-2, 0.1, 0.3, 1.0, 3.0, 10.0)
MIN_RIDGE = 2e-4  # However heavy a row, its ridge must outweigh the rounding of a float32 kernel.
ROWS_TO_CHOOSE_RIDGE = 500
MIN_ROWS_FOR_FLOAT32 = 2000
RIDGE_OVER_ROUNDING = 50
MIN_EXPONENT = -20  # Subnormal numbers are slow.
KERNELS_OVER_ALL_VIEWS = 3


def kernel_matrices(first: ProjectedRows, second: ProjectedRows) -> Iterator[np.ndarray]:
    """For each form: a Gaussian kernel for each view, and then a linear, a Gaussian and an additive one over all.

    Every view has a mean squared norm of 1, so the one bandwidth in exp(-|a - b|^2 / 2) suits them all. The additive
    kernel sums the squares of those, which are narrower Gaussians, so that it differs from a mix of the views' own.
    """
    n_views = first.present.shape[1]
    # Sums over views are normalised, so that a sample with few views is as similar to itself as any other.
    first_scale, second_scale = (
        np.maximum(rows.present.sum(axis=1, dtype="float32"), 1) ** -0.5 for rows in (first, second)
    )
    for form in range(first.n_forms):
        linear, joint_exponent, additive = np.zeros((3, len(first), len(second)), "float32")
        for view in range(n_views):
            # In place, from the dot products to -|a - b|^2 / 2 and then to its exponential.
            kernel = first.coordinates[form][view] @ second.coordinates[form][view].T
            linear += kernel
            kernel -= first.squared_norms(form, view)[:, None] / 2
            kernel -= second.squared_norms(form, view) / 2
            if first is second:
                np.fill_diagonal(kernel, 0)
            joint_exponent += kernel
            np.exp(np.maximum(kernel, MIN_EXPONENT, out=kernel), out=kernel)
            kernel[~first.present[:, view]] = 0
            kernel[:, ~second.present[:, view]] = 0
            additive += np.square(kernel)
            yield kernel
        yield linear * first_scale[:, None] * second_scale
        yield np.exp(np.maximum(joint_exponent / n_views, MIN_EXPONENT))
        yield additive * first_scale[:, None] * second_scale


def scorable_rows(rows: ProjectedRows) -> list[np.ndarray]:
    """For each of the `kernel_matrices`, a mask of the rows that have the views which it needs."""
    every_row = np.ones(len(rows), bool)
    return [*rows.present.T, *[every_row] * KERNELS_OVER_ALL_VIEWS] * rows.n_forms


def fit_kernel_ridge(
    kernel: np.ndarray, targets: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The dual coefficients, and each row's scores when its whole group is left out.

    The ridge is the one with the least leave-one-group-out error on the first rows, which should be a random sample.
    """
    if not len(targets):
        return targets, targets
    sample = slice(ROWS_TO_CHOOSE_RIDGE)
    losses = []
    for ridge in RIDGES:
        _, errors = _solve(kernel[sample, sample], targets[sample], ridge / weights[sample], groups[sample])
        losses.append(weights[sample] @ np.square(errors).sum(axis=1))
    dual, errors = _solve(kernel, targets, RIDGES[np.argmin(losses)] / weights, groups)
    return dual, targets - errors


def _solve(
    kernel: np.ndarray, targets: np.ndarray, ridges: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The dual coefficients and the leave-one-group-out errors.

    With S the inverse of the regularised kernel, the errors of a group g are S[g, g]^-1 dual[g].
    """
    ridges = np.maximum(ridges, MIN_RIDGE)
    try:
        root = _inverse_root(kernel, ridges, _precision(kernel, ridges))
    except np.linalg.LinAlgError:
        root = _inverse_root(kernel, ridges, "float64")
    dual = root.T @ (root @ targets.astype(root.dtype))
    errors = dual / np.einsum("ij,ij->j", root, root)[:, None]
    for group in np.flatnonzero(np.bincount(groups) > 1):
        rows = groups == group
        errors[rows] = np.linalg.solve(root[:, rows].T @ root[:, rows], dual[rows])
    return dual, errors


def _inverse_root(kernel: np.ndarray, ridges: np.ndarray, dtype: str) -> np.ndarray:
    """The lower triangular R for which R' R is the inverse of the regularised kernel."""
    system = np.add(kernel, 1, dtype=dtype)  # The constant gives an intercept.
    system[np.diag_indices_from(system)] += ridges
    cholesky = scipy.linalg.cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
    invert = scipy.linalg.get_lapack_funcs("trtri", [cholesky])
    return invert(cholesky, lower=True, overwrite_c=True)[0]


def _precision(kernel: np.ndarray, ridges: np.ndarray) -> str:
    """float32 is twice as fast. A large kernel takes it, if the ridges far outweigh the rounding of its factors."""
    rounding = np.finfo("float32").eps * np.sqrt(len(kernel)) * (kernel.diagonal().max() + 1)
    is_stable = ridges.min() > RIDGE_OVER_ROUNDING * rounding
    return "float32" if len(kernel) >= MIN_ROWS_FOR_FLOAT32 and is_stable else "float64"
