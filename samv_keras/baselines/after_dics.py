"""After DICS: a factorisation into common and specific parts, each with a part that is fitted to the labels too."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import Tags

from samv_data import checks
from samv_data.errors import InputError
from samv_keras.baselines.estimator import Factorisation, Solution
from samv_keras.baselines.matrices import Matrix, squared_norm
from samv_keras.baselines.projection import Projection, check_unknowns

RIDGE = 1e-3
LEAST_CURVATURE = 1e-12


@dataclass(eq=False, repr=False)
class AfterDICS(Factorisation):
    """A supervised factorisation after DICS (Zhang, Qin, Li, Yang and Shao, 2018), then 1-nearest-neighbour.

        sum over views of  ||X - H W'||^2 + overlap_weight ||W a||^2 + sparsity_weight sum(H a)
                           + label_weight (||Y - H B'||^2 + 0.001 ||B||^2)

    Rows are scaled to length 1. The components of a view come in four blocks: common and discriminative, common,
    specific and discriminative, and specific. All views share the codes H of the first two. `a` marks the
    discriminative components, which alone feed B, and which are the representation.

    The four blocks are the authors'. The objective could not be checked against their paper, and the updates, the
    scaling and the treatment of new samples are our own. Every training sample needs a label.

    Args:
        blocks: The four blocks' sizes. By default (2c, 2, c, 2) for c classes.
        overlap_weight: Alpha, which pushes the discriminative bases apart.
        sparsity_weight: Beta.
        label_weight: Gamma.
        max_iter: The number of iterations.
        views: For one table, each view's columns, as in `SAMVClassifier`.
        random_state: The seed, or a RandomState.

    The attributes are those of `MultiNMF`, with `objective_` by iteration.
    """

    blocks: Any = None
    overlap_weight: float = 0.01
    sparsity_weight: float = 0.001
    label_weight: float = 1.0
    max_iter: int = 50

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _solve(self, views: list[Matrix], codes: np.ndarray, random: np.random.RandomState) -> Solution:
        if not len(self.classes_):
            raise InputError("AfterDICS requires y to be passed, but the target y is None or holds no label.")
        if (codes < 0).any():
            raise InputError(
                f"AfterDICS learns from labels, and sample {codes.argmin() + 1} (counting from 1) has none. Fit on the"
                " labelled samples, and transform the rest."
            )
        names = ("overlap_weight", "sparsity_weight", "label_weight")
        terms, most = (
            Terms(*(checks.number(name, getattr(self, name)) for name in names)),
            checks.integer("max_iter", self.max_iter),
        )
        blocks = self._blocks(len(views))
        parts = Parts(views, codes == np.arange(len(self.classes_))[:, None], blocks, terms, random)
        objective = [parts.objective()]
        for _ in range(most):
            parts.step()
            objective.append(parts.objective())
        projection = parts.projection()
        return Solution(projection, parts.codes.T @ projection.readout, objective, most)

    def _blocks(self, views: int) -> list[int]:
        given = (2 * len(self.classes_), 2, len(self.classes_), 2) if self.blocks is None else self.blocks
        if not isinstance(given, tuple | list | np.ndarray) or len(given) != 4:
            raise InputError(f"Expected four sizes for blocks, such as (10, 2, 5, 2), but received {given!r}.")
        blocks = [checks.integer("blocks", size, minimum=0) for size in given]
        if not blocks[0] + blocks[2]:
            raise InputError(f"The first and third blocks are the representation, and both are empty in {given!r}.")
        check_unknowns(sum(blocks[:2]) + views * sum(blocks[2:]), "blocks")
        return blocks


@dataclass(frozen=True)
class Terms:
    overlap: float
    sparsity: float
    label: float


class Parts:
    """Exact descent, one component at a time. Components are rows.

    `codes` holds the common components once and then each view's own, and `slots` has the rows of each view. View v
    is close to `codes[slots[v]].T @ bases[v]`, and the labels to `votes[slots[v]].T @ codes[slots[v]]`.
    """

    def __init__(
        self, views: list[Matrix], labels: np.ndarray, blocks: list[int], terms: Terms, random: np.random.RandomState
    ) -> None:
        self.views, self.labels, self.terms = views, labels.astype("float64"), terms
        common, own = sum(blocks[:2]), sum(blocks[2:])
        self.slots = [np.r_[:common, common + at * own + np.arange(own)] for at in range(len(views))]
        self.marks = np.repeat([1.0, 0, 1, 0], blocks)
        self._voters = np.arange(blocks[0]), [slots[common : common + blocks[2]] for slots in self.slots]
        self._marked = np.bincount(np.concatenate(self.slots), np.tile(self.marks, len(views)))  # In how many views.
        self.codes = random.random((len(self._marked), labels.shape[1]))
        self.votes = np.zeros((len(self._marked), len(labels)))
        self.bases = [random.random((common + own, x.shape[1])) for x in views]
        for x, bases, slots in zip(views, self.bases, self.slots, strict=True):
            shared, size = _overlap_and_size(x, bases, self.codes[slots])
            bases *= shared / size

    def step(self) -> None:
        codes, votes, terms = self.codes, self.votes, self.terms
        for x, bases, slots in zip(self.views, self.bases, self.slots, strict=True):
            own = codes[slots]
            _sweep(bases, own @ own.T + terms.overlap * np.outer(self.marks, self.marks), own @ x)

        common, specific = self._voters
        others = np.mean([votes[slots].T @ codes[slots] for slots in specific], axis=0)
        votes[common] = _ridge(codes[common], self.labels - others)
        rest = self.labels - votes[common].T @ codes[common]
        for slots in specific:
            votes[slots] = _ridge(codes[slots], rest)

        gram, targets = np.zeros((len(codes), len(codes))), np.zeros_like(codes)
        for x, bases, slots in zip(self.views, self.bases, self.slots, strict=True):
            gram[np.ix_(slots, slots)] += bases @ bases.T + terms.label * votes[slots] @ votes[slots].T
            targets[slots] += (x @ bases.T).T + terms.label * votes[slots] @ self.labels
        _sweep(codes, gram, targets - terms.sparsity / 2 * self._marked[:, None])

    def objective(self) -> float:
        total, terms = self.terms.sparsity * self._marked @ self.codes.sum(axis=1), self.terms
        for x, bases, slots in zip(self.views, self.bases, self.slots, strict=True):
            codes, votes = self.codes[slots], self.votes[slots]
            shared, size = _overlap_and_size(x, bases, codes)
            total += squared_norm(x) - 2 * shared + size + terms.overlap * squared_norm(self.marks @ bases)
            total += terms.label * (squared_norm(self.labels - votes.T @ codes) + RIDGE * squared_norm(votes))
        return float(total)

    def projection(self) -> Projection:
        """The same objective with no labels."""
        identity, cost = np.eye(len(self.codes)), self.terms.sparsity * self._marked
        return Projection(self.bases, self.slots, np.zeros_like(identity), cost, identity[:, self._marked > 0])


def _overlap_and_size(x: Matrix, bases: np.ndarray, codes: np.ndarray) -> tuple[float, float]:
    """The inner product of x with its reconstruction, and that of the reconstruction with itself."""
    return float(np.vdot(x @ bases.T, codes.T)), float(np.vdot(bases @ bases.T, codes @ codes.T))


def _sweep(rows: np.ndarray, gram: np.ndarray, targets: np.ndarray) -> None:
    """Moves each row in turn, in place, to the least of `rows' gram rows - 2 targets' rows` that is not negative."""
    for at in np.flatnonzero(gram.diagonal() >= LEAST_CURVATURE):
        np.maximum(rows[at] + (targets[at] - gram[at] @ rows) / gram[at, at], 0, out=rows[at])


def _ridge(codes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.linalg.solve(codes @ codes.T + RIDGE * np.eye(len(codes)), codes @ targets.T)
