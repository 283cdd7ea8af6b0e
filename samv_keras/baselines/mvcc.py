"""MVCC: concept factorisation, whose bases are sums of samples, with learned weights for the views."""

from dataclasses import dataclass

import numpy as np
import scipy.optimize
from sklearn.cluster import KMeans

from samv_data import checks
from samv_keras.baselines.estimator import Factorisation, Solution
from samv_keras.baselines.graphs import Graph, heat_graph
from samv_keras.baselines.matrices import Matrix, squared_norm
from samv_keras.baselines.projection import Projection

KMEANS_RESTARTS = 20
STARTING_OFFSET = 0.1
CALM_ITERATIONS = 5
TINY = 1e-30


@dataclass(eq=False, repr=False)
class MVCC(Factorisation):
    """Multi-view concept factorisation (Wang, Yang and Li, 2016), then 1-nearest-neighbour.

        sum over views of  ||X - V W'X||^2 + graph_weight trace(V' L V) + consensus_weight p ||V - C||^2
        + evenness ||p||^2

    Rows are scaled to length 1, L is the Laplacian of a view's neighbour graph, and the views' weights p sum to 1.
    The representation is C. It takes at most 50,000 samples.

    Args:
        n_components: The rank. By default the number of classes.
        graph_weight: The paper's alpha.
        consensus_weight: The paper's beta.
        evenness: The paper's gamma. The larger it is, the more alike are the views' weights.
        n_neighbors: How many nearest samples each is linked to.
        n_init: The number of starts from k-means. The one that ends lowest is kept.
        max_iter: The most iterations of a start.
        tol: A start ends once five iterations have changed the objective by less than this.
        views: For one table, each view's columns, as in `SAMVClassifier`.
        random_state: The seed, or a RandomState.

    Attributes:
        view_weights_: p, by view.

    The other attributes are those of `MultiNMF`, with `objective_` and `n_iter_` by iteration of the kept start.
    """

    n_components: int | None = None
    graph_weight: float = 100.0
    consensus_weight: float = 100.0
    evenness: float = 500.0
    n_neighbors: int = 5
    n_init: int = 5
    max_iter: int = 200
    tol: float = 1e-5

    def _solve(self, views: list[Matrix], codes: np.ndarray, random: np.random.RandomState) -> Solution:
        terms = Terms(
            checks.number("graph_weight", self.graph_weight),
            checks.number("consensus_weight", self.consensus_weight, allow_zero=False),
            checks.number("evenness", self.evenness, allow_zero=False),
        )
        starts, most = checks.integer("n_init", self.n_init), checks.integer("max_iter", self.max_iter)
        rank, tol = self._rank(self.n_components, views), checks.number("tol", self.tol)
        graphs = [heat_graph(x, self.n_neighbors) for x in views]

        def attempt() -> tuple[Concepts, list[float]]:
            clusters = aligned(
                [KMeans(rank, n_init=KMEANS_RESTARTS, random_state=random).fit_predict(x) for x in views], rank
            )
            concepts = Concepts([ViewConcepts(*own) for own in zip(views, graphs, clusters, strict=True)], terms)
            return concepts, concepts.descend(most, tol)

        best, objective = min((attempt() for _ in range(starts)), key=lambda found: found[1][-1])
        self.view_weights_ = dict(zip(self._schema.names, best.weights.tolist(), strict=True))
        projection = Projection.of_consensus([view.bases for view in best.views], terms.consensus * best.weights)
        return Solution(projection, best.consensus.T, objective, len(objective) - 1)


@dataclass(frozen=True)
class Terms:
    graph: float
    consensus: float
    evenness: float


class ViewConcepts:
    """x is close to `codes.T @ bases`, with `bases = mixing @ x`. Components are rows.

    Products with the samples' Gram matrix go through x twice, so that nothing is quadratic in memory.
    """

    def __init__(self, x: Matrix, graph: Graph, members: np.ndarray) -> None:
        self.x, self.graph, self.size, self._turned = x, graph, squared_norm(x), x.T
        self.codes = members + STARTING_OFFSET
        self._set_mixing(self.codes / members.sum(axis=1, keepdims=True).clip(1))
        self.rescale()

    def step(self, consensus: np.ndarray, pull: float, smoothing: float) -> None:
        codes, graph = self.codes, self.graph
        costs = (codes @ codes.T) @ self._likeness
        self._set_mixing(self.mixing * self._through_samples(codes)[1] / (costs + TINY))
        gains = self._likeness + smoothing * graph.neighbours(codes) + pull * consensus
        costs = (self.mixing @ self._likeness.T) @ codes + (smoothing * graph.degrees + pull) * codes
        self.codes = codes * gains / (costs + TINY)

    def rescale(self) -> None:
        """Gives each component's codes the length 1. Their product with the bases stays."""
        lengths = np.linalg.norm(self.codes, axis=1, keepdims=True) + TINY
        self.codes /= lengths
        for factor in (self.mixing, self.bases, self._likeness):
            factor *= lengths

    def error(self) -> float:
        fitted = np.vdot(self.mixing @ self._likeness.T, self.codes @ self.codes.T)
        return float(self.size - 2 * np.vdot(self._likeness, self.codes) + fitted)

    def _set_mixing(self, mixing: np.ndarray) -> None:
        self.mixing, (self.bases, self._likeness) = mixing, self._through_samples(mixing)

    def _through_samples(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`rows @ x`, and `rows @ x @ x.T`."""
        sums = self._turned @ rows.T
        return sums.T, np.ascontiguousarray((self.x @ sums).T)


class Concepts:
    """One start: the views' factors, their weights and their consensus."""

    def __init__(self, views: list[ViewConcepts], terms: Terms) -> None:
        self.views, self.terms, self.weights = views, terms, np.full(len(views), 1 / len(views))
        self._average()

    def descend(self, most: int, tol: float) -> list[float]:
        objective, calm = [self.objective()], 0
        while len(objective) <= most and calm < CALM_ITERATIONS:
            for view, weight in zip(self.views, self.weights, strict=True):
                view.step(self.consensus, self.terms.consensus * weight, self.terms.graph)
                view.rescale()
            self._average()
            self.weights = nearest_on_simplex(-self.terms.consensus * self._gaps / (2 * self.terms.evenness))
            objective.append(self.objective())
            calm += abs(objective[-1] - objective[-2]) < tol
        return objective

    def objective(self) -> float:
        own = sum(view.error() + self.terms.graph * view.graph.roughness(view.codes).sum() for view in self.views)
        return float(own + self.weights @ (self.terms.consensus * self._gaps + self.terms.evenness * self.weights))

    def _average(self) -> None:
        codes = np.array([view.codes for view in self.views])
        self.consensus = np.tensordot(self.weights, codes, 1)
        self._gaps = np.square(codes - self.consensus).sum(axis=(1, 2))


def aligned(clusterings: list[np.ndarray], rank: int) -> list[np.ndarray]:
    """Each as (clusters, samples) of 0 and 1, in the order that agrees best with the first."""
    members = [np.eye(rank)[:, clusters] for clusters in clusterings]
    return [own[scipy.optimize.linear_sum_assignment(members[0] @ own.T, maximize=True)[1]] for own in members]


def nearest_on_simplex(point: np.ndarray) -> np.ndarray:
    point = point - point.max()
    shift = ((np.sort(point)[::-1].cumsum() - 1) / np.arange(1, len(point) + 1)).max()
    return (point - shift).clip(0)
