"""The codes of new samples. With the bases frozen, every method's objective is a non-negative least-squares problem."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg
import scipy.optimize

from samv_data.errors import InputError
from samv_keras.baselines.matrices import Matrix

MAX_UNKNOWNS = 2_000  # Their Gram matrix is quadratic in memory, and a sample's solution cubic in time.
RELATIVE_RIDGE = 1e-10  # Keeps the Gram matrix positive definite where components are empty or repeat each other.
MAX_ITERATIONS_PER_UNKNOWN = 30


@dataclass(frozen=True, eq=False)
class Projection:
    """For each sample, finds the row vector h >= 0 that minimises

        sum over views of ||x - h[indices] bases||^2  +  h quadratic_penalty h'  +  h linear_penalty'

    and returns `h readout`.

    Attributes:
        bases: For each view, (components, columns).
        indices: For each view, the positions in h of its components' codes. Views may share a position.
        quadratic_penalty: (unknowns, unknowns).
        linear_penalty: (unknowns,).
        readout: (unknowns, features), which turns h into the sample's representation.
    """

    bases: list[np.ndarray]
    indices: list[np.ndarray]
    quadratic_penalty: np.ndarray
    linear_penalty: np.ndarray
    readout: np.ndarray

    @classmethod
    def for_consensus(cls, bases: list[np.ndarray], consensus_weights: np.ndarray) -> Self:
        """The projection in which each view has its own codes v, with the penalty `weight * ||v - consensus||^2`.

        The best consensus is the weighted mean of the views' codes, so it is no unknown. It is the representation.
        """
        identity = np.eye(len(bases[0]))
        shares = consensus_weights / consensus_weights.sum()
        between_views = np.diag(consensus_weights) - np.outer(consensus_weights, shares)
        n_unknowns = len(bases) * len(identity)
        return cls(
            bases=bases,
            indices=np.split(np.arange(n_unknowns), len(bases)),
            quadratic_penalty=np.kron(between_views, identity),
            linear_penalty=np.zeros(n_unknowns),
            readout=np.kron(shares[:, None], identity),
        )

    def __call__(self, views: list[Matrix]) -> np.ndarray:
        """The representation (samples, features) of the views, each (samples, columns)."""
        # Up to a constant, a sample's objective is h gram h' - 2 h target'.
        gram = self.quadratic_penalty.copy()
        targets = np.tile(-self.linear_penalty / 2, (views[0].shape[0], 1))
        for x, bases, indices in zip(views, self.bases, self.indices, strict=True):
            gram[np.ix_(indices, indices)] += bases @ bases.T
            targets[:, indices] += x @ bases.T

        # With gram = R' R, that is ||R h' - R'^-1 target'||^2, which is the form that `nnls` solves.
        ridge = RELATIVE_RIDGE * (gram.max() or 1) * np.eye(len(gram))
        factor = scipy.linalg.cholesky(gram + ridge)
        targets = scipy.linalg.solve_triangular(factor, targets.T, trans="T").T
        factor = np.ascontiguousarray(factor)
        max_iter = MAX_ITERATIONS_PER_UNKNOWN * len(gram)
        codes = [scipy.optimize.nnls(factor, target, maxiter=max_iter)[0] for target in targets]
        return np.array(codes) @ self.readout


def check_unknowns(count: int, option: str) -> None:
    """Refuse a projection with too many unknowns. `option` is the argument that sets their number."""
    if count > MAX_UNKNOWNS:
        raise InputError(
            f"A sample may have {MAX_UNKNOWNS:,} components over all its views, and would have {count:,}. Pass smaller"
            f" {option}; the default grows with the number of classes."
        )
