"""The graph that links each sample of a view to its nearest neighbours."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse
import sklearn
from sklearn.metrics import pairwise_distances_chunked
from sklearn.neighbors import NearestNeighbors

from samv_data import checks
from samv_data.errors import InputError
from samv_keras.baselines.matrices import Matrix

MAX_SAMPLES = 50_000  # The time is quadratic. The memory is not, since distances come in blocks.
BLOCK_MIB = 64


@dataclass(frozen=True, eq=False)
class Graph:
    """A weighted graph over the samples, whose Laplacian is L = D - S.

    Attributes:
        adjacency: The symmetric weights S (samples, samples).
        degrees: The diagonal of D (samples,), which is the row sums of S.
    """

    adjacency: scipy.sparse.csr_array
    degrees: np.ndarray

    @classmethod
    def from_adjacency(cls, adjacency: scipy.sparse.sparray) -> Self:
        return cls(scipy.sparse.csr_array(adjacency), adjacency.sum(axis=1))

    def neighbour_sums(self, codes: np.ndarray) -> np.ndarray:
        """For `codes` (components, samples), each sample's weighted sum of its neighbours' codes."""
        return (self.adjacency @ codes.T).T

    def roughness(self, codes: np.ndarray) -> np.ndarray:
        """v' L v for each row v of `codes` (components, samples). It is small if neighbours have similar codes."""
        laplacian_products = self.degrees * codes - self.neighbour_sums(codes)
        return np.vecdot(codes, laplacian_products).clip(0)


def binary_graph(x: Matrix, n_neighbors: int) -> Graph:
    """The graph with the weight 1 between two samples if either is among the other's nearest."""
    distances, neighbours = _nearest_neighbours(x, n_neighbors)
    return Graph.from_adjacency(_symmetric_adjacency(np.ones_like(distances), neighbours))


def heat_graph(x: Matrix, n_neighbors: int) -> Graph:
    """The same edges with Gaussian weights S, as wide as the mean of all distances, normalised as D^-1/2 S D^-1/2."""
    distances, neighbours = _nearest_neighbours(x, n_neighbors)
    total_distance = sum(block.sum() for block in pairwise_distances_chunked(x, working_memory=BLOCK_MIB))
    bandwidth = total_distance / x.shape[0] ** 2
    weights = np.exp(-0.5 * (distances / (bandwidth or 1)) ** 2)
    adjacency = _symmetric_adjacency(weights, neighbours)
    degrees = adjacency.sum(axis=1)
    inverse_roots = scipy.sparse.diags_array(np.where(degrees > 0, degrees, 1) ** -0.5)
    return Graph.from_adjacency(inverse_roots @ adjacency @ inverse_roots)


def _nearest_neighbours(x: Matrix, n_neighbors: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances to each sample's nearest others, and their indices. Both are (samples, neighbours)."""
    n_samples = x.shape[0]
    if n_samples > MAX_SAMPLES:
        raise InputError(
            f"A neighbour graph compares every pair of samples, so it takes at most {MAX_SAMPLES:,}, not"
            f" {n_samples:,}. Fit on some of them and transform the rest, or use MultiNMF."
        )
    n_neighbors = min(checks.integer("n_neighbors", n_neighbors), n_samples - 1)
    with sklearn.config_context(working_memory=BLOCK_MIB):
        return NearestNeighbors(n_neighbors=n_neighbors).fit(x).kneighbors()


def _symmetric_adjacency(weights: np.ndarray, neighbours: np.ndarray) -> scipy.sparse.csr_array:
    """The matrix (samples, samples) with these weights (samples, neighbours) on the edges, in both directions."""
    n_samples, n_neighbors = neighbours.shape
    row_starts = np.arange(n_samples + 1) * n_neighbors
    directed = scipy.sparse.csr_array((weights.ravel(), neighbours.ravel(), row_starts), (n_samples, n_samples))
    return directed.maximum(directed.T)
