"""The multiplicative updates of one view, for MultiNMF and MVNMF."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from samv_keras.baselines.graphs import Graph
from samv_keras.baselines.matrices import Matrix, squared_norm

# Of both factors. It keeps every denominator above 0, and float32 clear of the subnormal numbers, which are slow.
FLOOR = 1e-12
CHECK_EVERY = 10


@dataclass(frozen=True, eq=False)
class Pull:
    """The terms beside the squared error: `weight` toward the consensus, and `smoothing` along the graph.

    A weight of 0 is for the start, whose bases take the plain step.
    """

    consensus: np.ndarray
    weight: float
    smoothing: float

    @cached_property
    def drawn(self) -> np.ndarray:
        return self.weight * self.consensus

    @cached_property
    def ridge(self) -> np.ndarray:
        return self.weight * np.eye(len(self.consensus), dtype=self.consensus.dtype)


class ViewFactors:
    """x is close to `codes.T @ bases`, and each basis sums to 1.

    Components are rows, so that NumPy's inner loops run along the long axis.
    """

    def __init__(self, x: Matrix, graph: Graph | None, dtype: str) -> None:
        self.x, self.graph, self.size = x.astype(dtype), graph, squared_norm(x)
        self._turned, self._ones = self.x.T, np.ones((x.shape[1], 1), dtype)

    def start(self, bases: np.ndarray, codes: np.ndarray) -> None:
        self.bases = (bases / bases.sum(axis=1, keepdims=True)).astype(self.x.dtype)
        self.codes = codes.astype(self.x.dtype)

    def descend(self, pull: Pull, most: int, tol: float) -> int:
        """Steps until ten of them change the objective by less than the share `tol`. Returns how many it took."""
        last = np.inf
        for done in range(1, most + 1):
            self.step(pull)
            if tol and done % CHECK_EVERY == 0:
                before, last = last, self.objective(pull)
                if abs(before - last) <= tol * last:
                    break
        return done

    def step(self, pull: Pull) -> None:
        """On small views the time is that of the calls, so they are few, and `dot` is quicker to call than `@`."""
        bases, codes, graph = self.bases, self.codes, self.graph
        gains, costs = self.x.dot(bases.T).T, (bases.dot(bases.T) + pull.ridge).dot(codes)
        gains += pull.drawn
        if graph:
            gains += pull.smoothing * graph.neighbours(codes)
            costs += pull.smoothing * graph.degrees * codes
        codes /= costs
        codes *= gains
        np.maximum(codes, FLOOR, out=codes)

        gram = codes.dot(codes.T)
        gains, costs = self._turned.dot(codes.T).T, gram.dot(bases)
        if pull.weight:  # The bases' sums are about to move into the codes, so they answer for the codes' terms.
            gains = np.add(gains, np.vecdot(codes, pull.drawn)[:, None], order="C")
            extra = pull.weight * gram.diagonal()
            costs += (extra + pull.smoothing * graph.roughness(codes) if graph else extra)[:, None]
        bases /= costs
        bases *= gains
        np.maximum(bases, FLOOR, out=bases)

        sums = bases.dot(self._ones)
        bases /= sums
        codes *= sums

    def objective(self, pull: Pull) -> float:
        bases, codes = self.bases.astype("float64"), self.codes.astype("float64")
        explained = 2 * np.vdot(self.x.dot(self.bases.T), codes.T) - np.vdot(bases.dot(bases.T), codes.dot(codes.T))
        total = max(self.size - explained, 0) + pull.weight * squared_norm(codes - pull.consensus)
        return float(total + (pull.smoothing * self.graph.roughness(codes).sum() if self.graph else 0))
