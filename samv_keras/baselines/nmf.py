"""MultiNMF, and MVNMF, which adds a neighbour graph to it."""

from dataclasses import dataclass

import numpy as np

from samv_data import checks
from samv_keras.baselines.estimator import Factorisation, Solution
from samv_keras.baselines.graphs import binary_graph
from samv_keras.baselines.matrices import Matrix
from samv_keras.baselines.nmf_steps import Pull, ViewFactors
from samv_keras.baselines.projection import Projection

STARTING_PASSES = 3
STARTING_SMOOTHING = 100.0


@dataclass(eq=False, repr=False)
class MultiNMF(Factorisation):
    """Joint non-negative factorisation toward a consensus (Liu, Wang, Gao and Han, 2013), then 1-nearest-neighbour.

        sum over views of  ||X - V U'||^2 + consensus_weight ||V - C||^2

    Each view is scaled so that its training rows sum to 1 on average, and each column of U sums to 1. The
    representation is C.

    Args:
        n_components: The rank. By default the number of classes.
        consensus_weight: The paper's lambda.
        rounds: The most updates of the consensus.
        max_iter: The most steps of a view in one round.
        tol: Steps end once ten of them gain less than this share of the objective, and rounds once one does.
        views: For one table, each view's columns, as in `SAMVClassifier`.
        random_state: The seed, or a RandomState.

    Attributes:
        components_: Each view's bases, (components, columns).
        embedding_: The training samples' representation as the fit left it.
        objective_: Its value at the start and after each round.
        n_iter_: The steps that a view took on average, the start's included.
        classes_: The labels that occur in training.
    """

    n_components: int | None = None
    consensus_weight: float = 0.01
    rounds: int = 30
    max_iter: int = 200
    tol: float = 1e-5

    def _scaled(self, views: list[Matrix]) -> list[Matrix]:
        return [x / total for x, total in zip(views, self._row_sums, strict=True)]

    def _factors(self, views: list[Matrix]) -> tuple[list[ViewFactors], float]:
        """Each view's unstarted factors, and the weight of its graph over that of the consensus."""
        return [ViewFactors(x, None, "float32") for x in views], 0.0

    def _solve(self, views: list[Matrix], codes: np.ndarray, random: np.random.RandomState) -> Solution:
        weight = checks.number("consensus_weight", self.consensus_weight, allow_zero=False)
        rounds, most = checks.integer("rounds", self.rounds), checks.integer("max_iter", self.max_iter)
        rank, tol = self._rank(self.n_components, views), checks.number("tol", self.tol)
        factors, ratio = self._factors(views)

        # Each view starts from the last one's codes, which makes a component mean the same in all.
        handed, steps = (1 - random.random((rank, len(codes)))) * 2 / rank, 0
        for view in factors * STARTING_PASSES:
            view.start(1 - random.random((rank, view.x.shape[1])), handed)
            steps += view.descend(Pull(view.codes, 0, STARTING_SMOOTHING if ratio else 0), most, tol)
            handed = view.codes

        pull = Pull(factors[0].codes.copy(), weight, weight * ratio)
        objective = [sum(view.objective(pull) for view in factors)]
        for _ in range(rounds):
            steps += sum(view.descend(pull, most, tol) for view in factors)
            consensus = np.mean([view.codes for view in factors], axis=0)
            pull = Pull(consensus, weight, weight * ratio)
            objective.append(sum(view.objective(pull) for view in factors))
            if tol and objective[-2] - objective[-1] <= tol * objective[-1]:
                break
        bases = [view.bases.astype("float64") for view in factors]
        projection = Projection.of_consensus(bases, np.full(len(views), weight))
        return Solution(projection, consensus.T.astype("float64"), objective, round(steps / len(views)))


@dataclass(eq=False, repr=False)
class MVNMF(MultiNMF):
    """MultiNMF with codes that vary little between neighbours (Wang, Kong, Fu, Li and Zhang, 2015).

    Each view adds `consensus_weight * graph_weight * trace(V' L V)`, with L the Laplacian of its neighbour graph. The
    step of the bases allows for that term, which the authors' does not, so the objective never rises. It takes at
    most 50,000 samples.

    Args:
        graph_weight: The paper's mu.
        n_neighbors: How many nearest samples each is linked to.

    The other arguments, and the attributes, are those of `MultiNMF`.
    """

    tol: float = 1e-6  # The smoothed start is near a saddle, where a looser test would stop.
    graph_weight: float = 10.0
    n_neighbors: int = 5

    def _factors(self, views: list[Matrix]) -> tuple[list[ViewFactors], float]:
        ratio = checks.number("graph_weight", self.graph_weight)
        # The graph's terms nearly cancel, and float32 would lose the data's beside them.
        return [ViewFactors(x, binary_graph(x, self.n_neighbors), "float64") for x in views], ratio
