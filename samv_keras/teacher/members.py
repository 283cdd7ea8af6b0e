"""The contract of the teacher's members, and the rows that they learn from."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from samv_keras.teacher.projected_rows import ProjectedRows

N_FOLDS = 4
MAX_LEFT_OUT_ROWS = 10_000  # More would not change the members' weights.


@dataclass(frozen=True, eq=False)
class Labels:
    """What is known of some rows beside their views.

    Attributes:
        targets: For each of the model's targets, (samples, outputs), as its head's `teacher_targets` encodes them.
        losses: For each of the model's targets, "cross_entropy" or "squared_error".
        weights: One a sample, with a mean of about 1.
        groups: A code for each sample's group. The codes count up from 0, in a random order of the groups.
    """

    targets: list[np.ndarray]
    losses: list[str]
    weights: np.ndarray
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, index: np.ndarray | slice) -> "Labels":
        return Labels([target[index] for target in self.targets], self.losses, self.weights[index], self.groups[index])

    @property
    def prior(self) -> np.ndarray:
        """(outputs,): the mean of the targets."""
        return np.average(np.hstack(self.targets), axis=0, weights=self.weights)

    @property
    def centred_targets(self) -> np.ndarray:
        """(samples, outputs), of all targets side by side."""
        return np.hstack(self.targets) - self.prior

    @property
    def folds(self) -> np.ndarray:
        """Each sample's fold, from 0. Groups stay whole, unless there is only one."""
        return (self.groups if self.groups.any() else np.arange(len(self))) % N_FOLDS

    def split_outputs(self, scores: np.ndarray) -> list[np.ndarray]:
        """Cuts an array whose second axis is the outputs into one for each target."""
        return np.split(scores, np.cumsum([target.shape[1] for target in self.targets])[:-1], axis=1)


class Members(Protocol):
    """One or more fitted models of one kind. They have learned from rows in random order.

    Attributes:
        left_out_scores: (samples, outputs, members), for the first `MAX_LEFT_OUT_ROWS` training rows. Each row's come
            from a model that saw nothing of its group.
    """

    left_out_scores: np.ndarray

    def scores(self, rows: ProjectedRows) -> np.ndarray:
        """(samples, outputs, members). They are NaN for a row that the members cannot judge."""
