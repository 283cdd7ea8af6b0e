"""Kernel Cox models as members of the teacher, for a target of censored times.

Each view has its own, so that a few strong clinical columns do not drown among thousands of weak ones. A ridge Cox
model reads all views. Each Newton step is a weighted kernel ridge regression, whose left-out scores are exact.
"""

from collections.abc import Iterator

import numpy as np

from samv_data.survival import PartialLikelihood
from samv_keras.teacher.kernel_ridge import fit_kernel_ridge
from samv_keras.teacher.kernels import MIN_EXPONENT
from samv_keras.teacher.members import Labels
from samv_keras.teacher.projected_rows import ProjectedRows

# Few events cannot choose a ridge. The stack's weights make up for one that is too large or too small.
RIDGE = 2.0
NEWTON_STEPS_OF_JOINT_MODEL = 3  # One step from zero ranks the samples as well, but bends large risks.
MIN_EXPECTED_EVENTS = 0.01


class CoxModels:
    """They give 0 for any other kind of target, and a view's own give 0 to a row that lacks it."""

    def __init__(self, rows: ProjectedRows, labels: Labels) -> None:
        self._rows = rows
        shape = len(rows), len(labels.prior)
        first_outputs = np.cumsum([0, *(target.shape[1] for target in labels.targets)])
        self._duals, left_out_scores = [], []
        for kernel, is_scorable, n_steps in _kernels(rows, rows):
            dual, scores = np.zeros((2, *shape), "float32")
            for position, outcomes in labels.outcomes.items():
                index = np.flatnonzero(is_scorable & ~np.isnan(outcomes[:, 0]))
                dual[index, first_outputs[position]], scores[index, first_outputs[position]] = fit_kernel_cox(
                    kernel[np.ix_(index, index)], outcomes[index], labels.weights[index], labels.groups[index], n_steps
                )
            self._duals.append(dual)
            left_out_scores.append(scores)
        self.left_out_scores = np.dstack(left_out_scores)

    def scores(self, rows: ProjectedRows) -> np.ndarray:
        members = zip(_kernels(rows, self._rows), self._duals, strict=True)
        return np.dstack([(kernel + 1) @ dual * is_scorable[:, None] for (kernel, is_scorable, _), dual in members])


def fit_kernel_cox(
    kernel: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, groups: np.ndarray, n_steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """The dual coefficients for the kernel plus 1, and each row's risk when its group is left out of the last step."""
    likelihood, risks = PartialLikelihood(outcomes, weights), np.zeros(len(outcomes))
    dual = left_out_risks = risks
    for _ in range(n_steps if outcomes[:, 1].any() else 0):
        expected = likelihood(risks)[1]
        curvatures = np.maximum(expected, MIN_EXPECTED_EVENTS * weights)
        working_risks = risks + (likelihood.events - expected) / curvatures
        dual, left_out_risks = (
            each[:, 0] for each in fit_kernel_ridge(kernel, working_risks[:, None], curvatures, groups, [RIDGE])[:2]
        )
        risks = (kernel + 1) @ dual
    return dual, left_out_risks


def _kernels(first: ProjectedRows, second: ProjectedRows) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Each kernel, the rows of `first` that it can score, and its number of Newton steps."""
    joint = np.zeros((len(first), len(second)), "float32")
    for view, is_present in enumerate(first.present.T):
        linear = first.coordinates[0][view] @ second.coordinates[0][view].T
        exponent = linear - first.squared_norms(0, view)[:, None] / 2 - second.squared_norms(0, view) / 2
        if first is second:
            np.fill_diagonal(exponent, 0)
        joint += linear
        yield linear, is_present, 1
        yield np.exp(np.maximum(exponent, MIN_EXPONENT)), is_present, 1
    yield joint * (2 / first.present.shape[1]), np.ones(len(first), bool), NEWTON_STEPS_OF_JOINT_MODEL
