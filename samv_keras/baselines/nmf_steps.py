"""The multiplicative updates of one view, for MultiNMF and MVNMF.

An update multiplies each entry of a factor by a quotient: the negative part of the objective's gradient over its
positive part. That keeps the factor non-negative, and does not raise the objective.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from samv_keras.baselines.graphs import Graph
from samv_keras.baselines.matrices import Matrix, squared_norm

# Of both factors. It keeps every denominator above 0, and float32 clear of the subnormal numbers, which are slow.
MIN_ENTRY = 1e-12
STEPS_BETWEEN_CHECKS = 10


@dataclass(frozen=True, eq=False)
class Penalties:
    """The terms of a view's objective beside the squared error.

    Attributes:
        consensus: The codes (components, samples) that the view's are drawn toward.
        consensus_weight: The weight of the squared distance from them. With 0, the bases take plain NMF's update.
        graph_weight: The weight of the codes' roughness on the view's neighbour graph.
    """

    consensus: np.ndarray
    consensus_weight: float
    graph_weight: float

    @cached_property
    def weighted_consensus(self) -> np.ndarray:
        return self.consensus_weight * self.consensus

    @cached_property
    def weighted_identity(self) -> np.ndarray:
        return self.consensus_weight * np.eye(len(self.consensus), dtype=self.consensus.dtype)


class ViewFactors:
    """One view's factorisation: `x` (samples, columns) is close to `codes.T @ bases`, and each basis sums to 1.

    `codes` is (components, samples) and `bases` is (components, columns), so that NumPy's inner loops run along the
    long axis. On small views the time is that of the calls, so they are few, and `dot` is quicker to call than `@`.
    """

    def __init__(self, x: Matrix, graph: Graph | None, dtype: str) -> None:
        self.x = x.astype(dtype)
        self.graph = graph
        self._x_squared_norm = squared_norm(x)
        self._x_transposed = self.x.T
        self._ones = np.ones((x.shape[1], 1), dtype)

    def initialise(self, bases: np.ndarray, codes: np.ndarray) -> None:
        self.bases = (bases / bases.sum(axis=1, keepdims=True)).astype(self.x.dtype)
        self.codes = codes.astype(self.x.dtype)

    def minimise(self, penalties: Penalties, max_iter: int, tol: float) -> int:
        """Take steps until ten of them change the objective by less than the share `tol`, and return their number."""
        previous = np.inf
        for n_steps in range(1, max_iter + 1):
            self.step(penalties)
            if tol and n_steps % STEPS_BETWEEN_CHECKS == 0:
                current = self.objective(penalties)
                if abs(previous - current) <= tol * current:
                    return n_steps
                previous = current
        return max_iter

    def step(self, penalties: Penalties) -> None:
        """Update the codes and then the bases, in place."""
        self._update_codes(penalties)
        self._update_bases(penalties)
        # Each basis's sum moves into its codes, which leaves their product as it is.
        sums = self.bases.dot(self._ones)
        self.bases /= sums
        self.codes *= sums

    def objective(self, penalties: Penalties) -> float:
        bases = self.bases.astype("float64")
        codes = self.codes.astype("float64")
        # The squared error is expanded, so that the reconstruction, which is dense, is never formed.
        inner_product = np.vdot(self.x.dot(self.bases.T), codes.T)
        reconstruction_squared_norm = np.vdot(bases.dot(bases.T), codes.dot(codes.T))
        squared_error = max(self._x_squared_norm - (2 * inner_product - reconstruction_squared_norm), 0)
        total = squared_error + penalties.consensus_weight * squared_norm(codes - penalties.consensus)
        if self.graph:
            total += penalties.graph_weight * self.graph.roughness(codes).sum()
        return float(total)

    def _update_codes(self, penalties: Penalties) -> None:
        numerator = self.x.dot(self.bases.T).T
        numerator += penalties.weighted_consensus
        denominator = (self.bases.dot(self.bases.T) + penalties.weighted_identity).dot(self.codes)
        if self.graph:
            numerator += penalties.graph_weight * self.graph.neighbour_sums(self.codes)
            denominator += penalties.graph_weight * self.graph.degrees * self.codes
        _multiply(self.codes, numerator, denominator)

    def _update_bases(self, penalties: Penalties) -> None:
        gram = self.codes.dot(self.codes.T)
        numerator = self._x_transposed.dot(self.codes.T).T
        denominator = gram.dot(self.bases)
        if penalties.consensus_weight:
            # The bases' sums are about to move into the codes, so the penalties on the codes depend on the bases too.
            agreement = np.vecdot(self.codes, penalties.weighted_consensus)
            numerator = np.add(numerator, agreement[:, None], order="C")
            penalty_gradient = penalties.consensus_weight * gram.diagonal()
            if self.graph:
                penalty_gradient = penalty_gradient + penalties.graph_weight * self.graph.roughness(self.codes)
            denominator += penalty_gradient[:, None]
        _multiply(self.bases, numerator, denominator)


def _multiply(factor: np.ndarray, numerator: np.ndarray, denominator: np.ndarray) -> None:
    """The multiplicative update of a factor, in place."""
    factor /= denominator
    factor *= numerator
    np.maximum(factor, MIN_ENTRY, out=factor)
