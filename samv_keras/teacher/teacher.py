"""The teacher: its members, and the weights that stack them."""

from collections.abc import Sequence

import numpy as np

from samv_keras.teacher.cox import CoxModels
from samv_keras.teacher.members import MIN_KNOWN_SHARE, Labels, Members
from samv_keras.teacher.projected_rows import ProjectedRows
from samv_keras.teacher.related_outputs import MAX_OUTPUTS, fit_corrections
from samv_keras.teacher.stacking import STACKERS

LOGIT_NOISE_VARIANCE = np.pi**2 / 6  # A softmax is the chance of being largest once standard Gumbel noise is added.


class Teacher:
    """Weighs the members by their left-out scores for the training rows, and by their scores for any validation rows.

    Where some members cannot judge a row, the others are weighed anew without them.

    Args:
        members: Fitted to the training rows.
        labels: Those of the training rows.
        validation: Rows that the members have not seen, and their labels.

    Attributes:
        left_out_scores: (samples, outputs), for the first training rows.
        noise_variance: That of the labels about the teacher's scores, for the output where it is least. An error that
            is small beside it hardly changes how well the scores predict.
    """

    def __init__(
        self, members: Sequence[Members], labels: Labels, validation: tuple[ProjectedRows, Labels] | None = None
    ) -> None:
        self.members = members
        self.prior = labels.prior.astype("float32")
        left_out_scores = self._with_prior([each.left_out_scores for each in members])
        labels = labels.take(slice(len(left_out_scores)))
        is_cox_model = [isinstance(each, CoxModels) for each in members for _ in range(each.left_out_scores.shape[2])]
        self._is_cox_model = np.array([*is_cox_model, False])
        self._stacked_scores, self._stacked_labels = left_out_scores, labels
        if validation is not None:
            self._stacked_scores = np.concatenate([left_out_scores, self._member_scores(validation[0])])
            self._stacked_labels = labels.followed_by(validation[1])
        self._weights_by_members: dict[bytes, np.ndarray] = {}
        self._corrections = self._fit_corrections()
        self.left_out_scores = self._corrected(self._mix(left_out_scores))
        self.noise_variance = _least_noise_variance(self.left_out_scores, labels)

    @property
    def n_outputs(self) -> int:
        return len(self.prior)

    @property
    def left_out_scores_by_target(self) -> list[np.ndarray]:
        return self._stacked_labels.split_outputs(self.left_out_scores)

    def scores(self, rows: ProjectedRows) -> np.ndarray:
        """(samples, outputs), as the model's output layers take them."""
        return self._corrected(self._mix(self._member_scores(rows)))

    def _fit_corrections(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each target of several numbers or labels, the positions of its outputs and their coefficients."""
        scores, labels, corrections = self._mix(self._stacked_scores), self._stacked_labels, []
        all_outputs = labels.split_outputs(np.arange(self.n_outputs)[None])
        for loss, target, (outputs,) in zip(labels.losses, labels.targets, all_outputs, strict=True):
            if loss == "squared_error" and 1 < len(outputs) <= MAX_OUTPUTS:
                known_shares = np.mean(~np.isnan(target), axis=0).clip(MIN_KNOWN_SHARE)
                residuals = np.nan_to_num(target - scores[:, outputs]) / known_shares
                corrections.append(
                    (outputs, fit_corrections((scores - self.prior)[:, outputs], residuals, labels.weights))
                )
        return corrections

    def _corrected(self, scores: np.ndarray) -> np.ndarray:
        for outputs, coefficients in self._corrections:
            scores[:, outputs] += (scores - self.prior)[:, outputs] @ coefficients
        return scores

    def _member_scores(self, rows: ProjectedRows) -> np.ndarray:
        return self._with_prior([each.scores(rows) for each in self.members])

    def _with_prior(self, scores: list[np.ndarray]) -> np.ndarray:
        """The members' scores along a last axis, with the prior as one more member."""
        return np.dstack([*scores, np.broadcast_to(self.prior, scores[0].shape[:2])])

    def _mix(self, member_scores: np.ndarray) -> np.ndarray:
        can_judge = ~np.isnan(member_scores[:, 0])
        scores = np.empty(member_scores.shape[:2], "float32")
        for members in np.unique(can_judge, axis=0):
            rows = (can_judge == members).all(axis=1)
            scores[rows] = np.einsum("som,om->so", member_scores[rows][..., members], self._weights(members))
        return scores

    def _weights(self, members: np.ndarray) -> np.ndarray:
        """(outputs, members), for the members that this mask marks."""
        if members.tobytes() not in self._weights_by_members:
            scores, labels, weights = self._stacked_scores[..., members], self._stacked_labels, []
            is_judged = ~np.isnan(scores).any(axis=(1, 2))
            for position, its_scores in enumerate(labels.split_outputs(scores)):
                target = labels.outcomes.get(position, labels.targets[position])
                rows = is_judged & ~np.isnan(target).all(axis=1)
                stack = STACKERS[labels.losses[position]]
                weights.append(stack(its_scores[rows], target[rows], labels.weights[rows], self._is_cox_model[members]))
            self._weights_by_members[members.tobytes()] = np.vstack(weights).astype("float32")
        return self._weights_by_members[members.tobytes()]


def _least_noise_variance(scores: np.ndarray, labels: Labels) -> float:
    errors = np.ma.masked_invalid(np.square(scores - np.hstack(labels.targets)))
    variances = np.ma.filled(np.ma.average(errors, axis=0, weights=labels.weights), np.inf)
    output_losses = np.repeat(labels.losses, [target.shape[1] for target in labels.targets])
    return float(np.where(output_losses == "cross_entropy", LOGIT_NOISE_VARIANCE, variances).min())
