"""The teacher: its members, and the weights that stack them."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from samv_keras.teacher.kernels import fit_kernel_ridge, kernel_matrices, scorable_rows
from samv_keras.teacher.projected_rows import ProjectedRows
from samv_keras.teacher.stacking import STACKERS
from samv_keras.teacher.threads import map_in_threads, one_blas_thread
from samv_keras.teacher.trees import BoostedTrees

CELLS_PER_BLOCK = 2**18  # Kernels are scored in blocks that stay in the cache.
MIN_BLOCK_ROWS = 128
MIN_ROWS_FOR_BLAS_THREADS = 1000
LOGIT_NOISE_VARIANCE = np.pi**2 / 6  # A softmax is the chance of being largest once standard Gumbel noise is added.


@dataclass(frozen=True, eq=False)
class TeacherData:
    """Labelled rows.

    Attributes:
        targets: For each of the model's targets, (samples, outputs), as its head's `teacher_targets` encodes them.
        weights: One a sample, with a mean of 1.
    """

    rows: ProjectedRows
    targets: list[np.ndarray]
    weights: np.ndarray


class Teacher:
    """Fits at once. The members learn from `train` alone.

    They are stacked on their leave-one-group-out scores for `train`, and on their scores for `validation`.

    Args:
        train: In random order, since the first rows choose each member's ridge.
        groups: A code for each training row's group.
        losses: For each of the model's targets, the key of `STACKERS` to stack by.
        trees: One more member, which has been fitted to rows that begin with those of `train`.

    Attributes:
        member_weights: (outputs, members), of the kernels and the prior.
        weights_with_trees: If there are trees, the weights with theirs in front.
        noise_variance: That of the labels about the teacher's scores, for the output where it is least. An error that
            is small beside it hardly changes how well the scores predict.
    """

    def __init__(
        self,
        train: TeacherData,
        groups: np.ndarray,
        losses: Sequence[str],
        validation: TeacherData | None = None,
        trees: BoostedTrees | None = None,
    ) -> None:
        self.trees = trees
        self.train_rows = train.rows
        self.prior = np.average(np.hstack(train.targets), axis=0, weights=train.weights)
        with one_blas_thread() if len(train.rows) < MIN_ROWS_FOR_BLAS_THREADS else nullcontext():
            self.duals, self.left_out_scores = self._fit_members(train, groups)
        validation_scores = None if validation is None else self._member_scores(validation.rows)
        self.member_weights = self._stack(train, self.left_out_scores, validation, validation_scores, losses)
        if trees:
            is_read_by_trees = np.array([view.shape[1] > 0 for view in train.rows.cells])
            self._always_present = is_read_by_trees & train.rows.present.all(axis=0)
            self.left_out_scores = np.dstack([trees.left_out_scores[: len(train.rows)], self.left_out_scores])
            if validation is not None and validation_scores is not None:
                validation_scores = np.dstack([trees.scores(np.hstack(validation.rows.cells)), validation_scores])
            self.weights_with_trees = self._stack(train, self.left_out_scores, validation, validation_scores, losses)
        self.noise_variance = self._least_noise_variance(train, losses)

    @property
    def n_outputs(self) -> int:
        return len(self.prior)

    def scores(self, rows: ProjectedRows) -> np.ndarray:
        """(samples, outputs), as the model's output layers take them."""
        member_scores = self._member_scores(rows)
        scores = _mix(member_scores, self.member_weights)
        if self.trees:
            # Trees know nothing of a row that lacks a view which every training row had.
            known = np.flatnonzero(rows.present[:, self._always_present].all(axis=1))
            if len(known):
                tree_scores = self.trees.scores(np.hstack(rows.cells)[known])
                scores[known] = _mix(np.dstack([tree_scores, member_scores[known]]), self.weights_with_trees)
        return scores

    def _fit_members(self, train: TeacherData, groups: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        centred_targets = np.hstack(train.targets) - self.prior
        duals, left_out_scores = [], []
        for kernel, is_scorable in zip(kernel_matrices(train.rows, train.rows), scorable_rows(train.rows), strict=True):
            index = np.flatnonzero(is_scorable)
            kernel = kernel if is_scorable.all() else kernel[np.ix_(index, index)]
            dual, scores = np.zeros((2, *centred_targets.shape), "float32")
            dual[index], scores[index] = fit_kernel_ridge(
                kernel, centred_targets[index], train.weights[index], groups[index]
            )
            duals.append(dual)
            left_out_scores.append(scores)
        return duals, self._with_prior(left_out_scores)

    def _stack(
        self,
        train: TeacherData,
        scores: np.ndarray,
        validation: TeacherData | None,
        validation_scores: np.ndarray | None,
        losses: Sequence[str],
    ) -> np.ndarray:
        targets, weights = train.targets, train.weights
        if validation is not None and validation_scores is not None:
            scores = np.concatenate([scores, validation_scores])
            targets = [np.concatenate(pair) for pair in zip(targets, validation.targets, strict=True)]
            weights = np.concatenate([weights, validation.weights])
        scores_by_target = np.split(scores, np.cumsum([target.shape[1] for target in targets])[:-1], axis=1)
        by_target = zip(losses, scores_by_target, targets, strict=True)
        return np.vstack(
            [STACKERS[loss](its_scores, its_targets, weights) for loss, its_scores, its_targets in by_target]
        )

    def _least_noise_variance(self, train: TeacherData, losses: Sequence[str]) -> float:
        weights = self.weights_with_trees if self.trees else self.member_weights
        errors = _mix(self.left_out_scores, weights) - np.hstack(train.targets)
        variances = np.average(np.square(errors), axis=0, weights=train.weights)
        output_losses = np.repeat(losses, [target.shape[1] for target in train.targets])
        return float(np.where(output_losses == "cross_entropy", LOGIT_NOISE_VARIANCE, variances).min())

    def _member_scores(self, rows: ProjectedRows) -> np.ndarray:
        """(samples, outputs, members). A member gives 0 to a row that lacks its view.

        The sum of a member's dual coefficients is its intercept, since its kernel was fitted with 1 added.
        """

        def score_block(index: np.ndarray) -> np.ndarray:
            block = rows.take(index)
            members = zip(kernel_matrices(block, self.train_rows), self.duals, scorable_rows(block), strict=True)
            return self._with_prior(
                [(kernel @ dual + dual.sum(axis=0)) * is_scorable[:, None] for kernel, dual, is_scorable in members]
            )

        block_size = max(MIN_BLOCK_ROWS, CELLS_PER_BLOCK // len(self.train_rows))
        blocks = np.array_split(np.arange(len(rows)), math.ceil(len(rows) / block_size))
        return np.concatenate(map_in_threads(score_block, blocks))

    def _with_prior(self, scores: list[np.ndarray]) -> np.ndarray:
        """The members' scores along a last axis, with the prior as one more member."""
        return np.stack([*scores, np.broadcast_to(self.prior.astype("float32"), scores[0].shape)], axis=-1)


def _mix(member_scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("som,om->so", member_scores, weights.astype("float32"))
