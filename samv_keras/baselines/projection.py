"""The codes of new samples. With the bases frozen, every method's objective is a non-negative least-squares problem."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.optimize

from samv_data.errors import InputError
from samv_keras.baselines.matrices import Matrix

MOST_UNKNOWNS = 2_000  # Their Gram matrix is quadratic in memory, and a sample's solution cubic in time.
RIDGE = 1e-10  # Relative. It settles components that are empty or repeat each other.


@dataclass(frozen=True, eq=False)
class Projection:
    """For each sample, finds the h >= 0 with the least

        sum over views of ||x - h[slots] bases||^2  +  h coupling h'  +  h cost'

    and returns `h readout`. Views share an unknown by having the same slot.
    """

    bases: list[np.ndarray]
    slots: list[np.ndarray]
    coupling: np.ndarray
    cost: np.ndarray
    readout: np.ndarray

    @classmethod
    def of_consensus(cls, bases: list[np.ndarray], pulls: np.ndarray) -> "Projection":
        """Each view has its own codes, which `pulls` draws to their weighted mean. That mean is returned."""
        identity, shares = np.eye(len(bases[0])), pulls / pulls.sum()
        coupling = np.kron(np.diag(pulls) - np.outer(pulls, shares), identity)
        slots = np.split(np.arange(len(coupling)), len(bases))
        return cls(bases, slots, coupling, np.zeros(len(coupling)), np.kron(shares[:, None], identity))

    def __call__(self, views: list[Matrix]) -> np.ndarray:
        gram, targets = self.coupling.copy(), np.tile(-self.cost / 2, (views[0].shape[0], 1))
        for x, bases, slots in zip(views, self.bases, self.slots, strict=True):
            gram[np.ix_(slots, slots)] += bases @ bases.T
            targets[:, slots] += x @ bases.T
        root = scipy.linalg.cholesky(gram + RIDGE * (gram.max() or 1) * np.eye(len(gram)))
        targets = scipy.linalg.solve_triangular(root, targets.T, trans="T").T
        root, most = np.ascontiguousarray(root), 30 * len(gram)
        return np.array([scipy.optimize.nnls(root, target, maxiter=most)[0] for target in targets]) @ self.readout


def check_unknowns(count: int, option: str) -> None:
    if count > MOST_UNKNOWNS:
        raise InputError(
            f"A sample may have {MOST_UNKNOWNS:,} components over all its views, and would have {count:,}. Pass smaller"
            f" {option}; the default grows with the number of classes."
        )
