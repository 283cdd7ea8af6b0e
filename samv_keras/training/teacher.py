"""The teacher: kernel ridge members in closed form, mixed on the scores of rows that they were not fitted to."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from samv_keras.tasks.base import Task

RIDGES = (1e-3, 1e-2, 0.1, 0.3, 1.0, 3.0, 10.0)
LEAST_RIDGE = 2e-4  # However heavy a row, its ridge must outweigh the rounding of a float32 kernel.
ROWS_TO_PICK_RIDGE = 500
BLOCK_CELLS = 2**18  # Kernels are scored in blocks that stay in the cache.


@dataclass(frozen=True, eq=False)
class Points:
    """Samples as the teacher reads them. Each list is indexed [form][view], a form being one way of scaling.

    Attributes:
        coordinates: (samples, axes), with a mean squared length of about 1, and zeros for an absent view.
        rest: (samples,), the squared length that lies outside those axes.
        present: (samples, views).
    """

    coordinates: list[list[np.ndarray]]
    rest: list[list[np.ndarray]]
    present: np.ndarray

    def __len__(self) -> int:
        return len(self.present)

    def take(self, rows: np.ndarray | slice) -> "Points":
        coordinates, rest = ([[array[rows] for array in form] for form in of] for of in (self.coordinates, self.rest))
        return Points(coordinates, rest, self.present[rows])

    def squares(self, form: int, view: int) -> np.ndarray:
        """Each sample's whole squared length."""
        along = self.coordinates[form][view]
        return np.einsum("ij,ij->i", along, along) + self.rest[form][view]


class Teacher:
    """Scores from linear and Gaussian kernels over each view and over all of them."""

    def __init__(self, points: Points, y: np.ndarray, task: Task, weights: np.ndarray, groups: np.ndarray) -> None:
        """The rows should be in random order, since the first of them pick each member's ridge."""
        self.points, self.y, self.task, self.weights = points, y, task, weights
        targets = task.teacher_targets(y, y)
        self.prior = np.average(targets, axis=0, weights=weights)
        self.duals, left_out = [], []
        for kernel, member in zip(kernels(points, points), _has_view(points), strict=True):
            rows = np.flatnonzero(member)
            kernel = kernel if member.all() else kernel[np.ix_(rows, rows)]
            dual, scores = np.zeros((2, len(y), task.outputs), "float32")
            dual[rows], scores[rows] = _fit_member(kernel, targets[rows] - self.prior, weights[rows], groups[rows])
            self.duals.append(dual)
            left_out.append(scores)
        self.left_out = self._with_prior(left_out)
        self.mixture = np.zeros((task.outputs, len(self.duals) + 1))

    def mix(self, points: Points | None = None, y: np.ndarray | None = None, held_weights: Any = None) -> None:
        """Weighs the members on the left-out scores of the training rows, and on these validation rows."""
        scores, labels, weights = self.left_out, self.y, self.weights
        if points is not None and y is not None:
            scores, labels = np.concatenate([scores, self._member_scores(points)]), np.r_[labels, y]
            weights = np.r_[weights, np.ones(len(y)) if held_weights is None else held_weights / held_weights.mean()]
        self.mixture = self.task.mixture(scores, self.task.teacher_targets(labels, self.y), weights)

    def scores(self, points: Points) -> np.ndarray:
        """(samples, outputs), as the model's last layer takes them."""
        return np.einsum("som,om->so", self._member_scores(points), self.mixture.astype("float32"))

    def _member_scores(self, points: Points) -> np.ndarray:
        step, blocks = max(128, BLOCK_CELLS // len(self.points)), []
        for start in range(0, len(points), step):
            block = points.take(slice(start, start + step))
            members = zip(kernels(block, self.points), _has_view(block), self.duals, strict=True)
            blocks.append(self._with_prior([(k @ dual + dual.sum(axis=0)) * has[:, None] for k, has, dual in members]))
        return np.concatenate(blocks)

    def _with_prior(self, scores: list[np.ndarray]) -> np.ndarray:
        return np.stack([*scores, np.broadcast_to(self.prior.astype("float32"), scores[0].shape)], axis=-1)


def kernels(first: Points, second: Points) -> Iterator[np.ndarray]:
    """For each form: a Gaussian kernel a view, then a linear, a Gaussian and an additive one over all views."""
    views = first.present.shape[1]
    # Sums over the views that both samples have, scaled so that a sample with few views is as like itself as any.
    shares = [np.maximum(points.present.sum(axis=1, dtype="float32"), 1) ** -0.5 for points in (first, second)]
    for form in range(len(first.coordinates)):
        linear, joint, additive = np.zeros((3, len(first), len(second)), "float32")
        for view in range(views):
            kernel = first.coordinates[form][view] @ second.coordinates[form][view].T
            linear += kernel
            kernel -= first.squares(form, view)[:, None] / 2
            kernel -= second.squares(form, view) / 2
            if first is second:
                np.fill_diagonal(kernel, 0)
            joint += kernel
            np.exp(np.maximum(kernel, -20, out=kernel), out=kernel)  # Subnormal numbers are slow.
            kernel[~first.present[:, view]] = 0
            kernel[:, ~second.present[:, view]] = 0
            additive += np.square(kernel)
            yield kernel
        yield linear * shares[0][:, None] * shares[1]
        yield np.exp(np.maximum(joint / views, -20))
        yield additive * shares[0][:, None] * shares[1]


def _has_view(points: Points) -> list[np.ndarray]:
    """For each kernel, the samples that it can score."""
    return [*points.present.T, *[np.ones(len(points), bool)] * 3] * len(points.coordinates)


def _fit_member(
    kernel: np.ndarray, targets: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The dual weights, and each row's scores when its whole group is left out."""
    if not len(targets):
        return targets, targets
    few = slice(ROWS_TO_PICK_RIDGE)
    errors = [_solve(kernel[few, few], targets[few], ridge / weights[few], groups[few])[1] for ridge in RIDGES]
    ridge = RIDGES[np.argmin([weights[few] @ np.square(error).sum(axis=1) for error in errors])]
    dual, error = _solve(kernel, targets, ridge / weights, groups)
    return dual, targets - error


def _solve(
    kernel: np.ndarray, targets: np.ndarray, ridges: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    system = kernel.astype("float64") + 1  # The constant gives an intercept.
    system[np.diag_indices_from(system)] += np.maximum(ridges, LEAST_RIDGE)
    factor = scipy.linalg.cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
    root = scipy.linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]  # The inverse is root' root.
    dual = root.T @ (root @ targets)
    errors = dual / np.einsum("ij,ij->j", root, root)[:, None]
    for group in np.flatnonzero(np.bincount(groups) > 1):
        rows = groups == group
        errors[rows] = np.linalg.solve(root[:, rows].T @ root[:, rows], dual[rows])
    return dual, errors
