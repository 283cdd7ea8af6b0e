"""The kernels that the teacher compares samples by."""

from collections.abc import Iterator

import numpy as np

from samv_keras.teacher.projected_rows import ProjectedRows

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
