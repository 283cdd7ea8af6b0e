"""The graph that links each sample of a view to its nearest others."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
import sklearn
from sklearn.metrics import pairwise_distances_chunked
from sklearn.neighbors import NearestNeighbors

from samv_data import checks
from samv_data.errors import InputError
from samv_keras.baselines.matrices import Matrix

MOST_SAMPLES = 50_000  # The time is quadratic. The memory is not, since distances come in blocks.
BLOCK_MIB = 64


@dataclass(frozen=True, eq=False)
class Graph:
    """Symmetric weights S, and their sum D for each sample. Codes are (components, samples)."""

    links: Matrix
    degrees: np.ndarray

    @classmethod
    def of(cls, links: Matrix) -> "Graph":
        return cls(scipy.sparse.csr_array(links), links.sum(axis=1))

    def neighbours(self, codes: np.ndarray) -> np.ndarray:
        """Each sample's weighted sum of its neighbours' codes."""
        return (self.links @ codes.T).T

    def roughness(self, codes: np.ndarray) -> np.ndarray:
        """v'(D - S)v for each component v."""
        return np.vecdot(codes, self.degrees * codes - self.neighbours(codes)).clip(0)


def binary_graph(x: Matrix, n_neighbors: int) -> Graph:
    distances, nearest = _nearest(x, n_neighbors)
    return Graph.of(_symmetric(np.ones_like(distances), nearest))


def heat_graph(x: Matrix, n_neighbors: int) -> Graph:
    """Gaussian weights as wide as the mean of all distances, each divided by the roots of its two ends' degrees."""
    distances, nearest = _nearest(x, n_neighbors)
    width = sum(block.sum() for block in pairwise_distances_chunked(x, working_memory=BLOCK_MIB)) / x.shape[0] ** 2
    links = _symmetric(np.exp(-0.5 * (distances / (width or 1)) ** 2), nearest)
    degrees = links.sum(axis=1)
    shrink = scipy.sparse.diags_array(np.where(degrees > 0, degrees, 1) ** -0.5)
    return Graph.of(shrink @ links @ shrink)


def _nearest(x: Matrix, n_neighbors: int) -> tuple[np.ndarray, np.ndarray]:
    if x.shape[0] > MOST_SAMPLES:
        raise InputError(
            f"A neighbour graph compares every pair of samples, so it takes at most {MOST_SAMPLES:,}, not"
            f" {x.shape[0]:,}. Fit on some of them and transform the rest, or use MultiNMF."
        )
    count = min(checks.integer("n_neighbors", n_neighbors), x.shape[0] - 1)
    with sklearn.config_context(working_memory=BLOCK_MIB):
        return NearestNeighbors(n_neighbors=count).fit(x).kneighbors()


def _symmetric(weights: np.ndarray, nearest: np.ndarray) -> Matrix:
    samples, count = nearest.shape
    links = scipy.sparse.csr_array(
        (weights.ravel(), nearest.ravel(), np.arange(samples + 1) * count), (samples, samples)
    )
    return links.maximum(links.T)
