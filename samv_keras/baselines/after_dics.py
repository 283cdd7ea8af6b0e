"""After DICS: a factorisation into common and specific parts, each with a part that is fitted to the labels too."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.utils import Tags

from samv_data import checks
from samv_data.errors import InputError
from samv_keras.baselines.estimator import Factorisation, Solution
from samv_keras.baselines.matrices import Matrix, squared_norm
from samv_keras.baselines.projection import Projection, check_unknowns

RIDGE = 1e-3
MIN_CURVATURE = 1e-12  # A component with less is empty, and has no minimum to move to.


class Blocks(NamedTuple):
    """The numbers of a view's components of each kind. All views share the codes of the common ones."""

    common_discriminative: int
    common_other: int
    specific_discriminative: int
    specific_other: int

    @property
    def common(self) -> int:
        return self.common_discriminative + self.common_other

    @property
    def specific(self) -> int:
        return self.specific_discriminative + self.specific_other


@dataclass(frozen=True)
class PenaltyWeights:
    """The weights of the objective's terms beside the squared error."""

    overlap: float
    sparsity: float
    label: float


@dataclass(eq=False, repr=False)
class AfterDICS(Factorisation):
    """A supervised factorisation after DICS (Zhang, Qin, Li, Yang and Shao, 2018), then 1-nearest-neighbour.

        sum over views of  ||X - H W'||^2 + overlap_weight ||W a||^2 + sparsity_weight sum(H a)
                           + label_weight (||Y - H B'||^2 + 0.001 ||B||^2)

    Each view X, with its rows scaled to the norm 1, has bases W, codes H, and coefficients B that predict the one-hot
    labels Y. Its components come in four blocks: common and discriminative, common, specific and discriminative, and
    specific. All views share the codes of the first two. `a` marks the discriminative components, which alone feed B,
    and which are the representation.

    The four blocks are the authors'. The objective could not be checked against their paper, and the updates, the
    scaling and the treatment of new samples are our own. Every training sample needs a label.

    Args:
        blocks: The four blocks' sizes. By default (2c, 2, c, 2) for c classes.
        overlap_weight: Alpha, which pushes the discriminative bases apart.
        sparsity_weight: Beta, the weight of an L1 penalty on the discriminative codes.
        label_weight: Gamma, the weight of the labels' squared error.
        max_iter: The number of iterations.
        views: For one table, each view's columns, as in `SAMVClassifier`.
        random_state: The seed, or a RandomState.

    The attributes are those of `MultiNMF`, with `objective_` by iteration.

    Example:
        >>> views = {"a": np.array([[9, 1], [8, 1], [1, 9], [1, 7]]), "b": np.array([[5, 0], [6, 1], [0, 4], [1, 5]])}
        >>> AfterDICS((2, 0, 1, 0), random_state=0).fit(views, ["cat", "cat", "dog", "dog"]).predict(views).tolist()
        ['cat', 'cat', 'dog', 'dog']
    """

    blocks: Sequence[int] | np.ndarray | None = None
    overlap_weight: float = 0.01
    sparsity_weight: float = 0.001
    label_weight: float = 1.0
    max_iter: int = 50

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _solve(self, views: list[Matrix], labels: np.ndarray, random: np.random.RandomState) -> Solution:
        if not len(self.classes_):
            raise InputError("AfterDICS requires y to be passed, but the target y is None or holds no label.")
        if (labels < 0).any():
            raise InputError(
                f"AfterDICS learns from labels, and sample {labels.argmin() + 1} (counting from 1) has none. Fit on the"
                " labelled samples, and transform the rest."
            )
        weights = PenaltyWeights(
            overlap=checks.number("overlap_weight", self.overlap_weight),
            sparsity=checks.number("sparsity_weight", self.sparsity_weight),
            label=checks.number("label_weight", self.label_weight),
        )
        max_iter = checks.integer("max_iter", self.max_iter)
        blocks = self._check_blocks(len(views))

        one_hot_labels = labels == np.arange(len(self.classes_))[:, None]
        solver = Solver(views, one_hot_labels, blocks, weights, random)
        objective = [solver.objective()]
        for _ in range(max_iter):
            solver.step()
            objective.append(solver.objective())
        projection = solver.projection()
        return Solution(projection, solver.codes.T @ projection.readout, objective, max_iter)

    def _check_blocks(self, n_views: int) -> Blocks:
        n_classes = len(self.classes_)
        sizes = (2 * n_classes, 2, n_classes, 2) if self.blocks is None else self.blocks
        if not isinstance(sizes, tuple | list | np.ndarray) or len(sizes) != 4:
            raise InputError(f"Expected four sizes for blocks, such as (10, 2, 5, 2), but received {sizes!r}.")
        blocks = Blocks(*(checks.integer("blocks", size, minimum=0) for size in sizes))
        if not blocks.common_discriminative and not blocks.specific_discriminative:
            raise InputError(f"The first and third blocks are the representation, and both are empty in {sizes!r}.")
        check_unknowns(blocks.common + n_views * blocks.specific, "blocks")
        return blocks


class Solver:
    """Block coordinate descent, which moves one component at a time to its exact minimum.

    With `rows = view_rows[v]`, view v is close to `codes[rows].T @ bases[v]`, and the labels are close to
    `coefficients[rows].T @ codes[rows]`.

    Attributes:
        labels: One-hot, (classes, samples).
        codes: (all components, samples): the common components once, and then each view's specific ones.
        coefficients: (all components, classes). Only the rows of discriminative components are not zero.
        bases: For each view, (its components, columns).
        view_rows: For each view, the rows of `codes` and `coefficients` that hold its components.
        is_discriminative: For each of a view's components, 1 or 0. It is the objective's `a`.
    """

    def __init__(
        self,
        views: list[Matrix],
        labels: np.ndarray,
        blocks: Blocks,
        weights: PenaltyWeights,
        random: np.random.RandomState,
    ) -> None:
        self.views = views
        self.labels = labels.astype("float64")
        self.weights = weights
        self.is_discriminative = np.repeat([1.0, 0.0, 1.0, 0.0], blocks)

        n_components = blocks.common + len(views) * blocks.specific
        common_rows = np.arange(blocks.common)
        specific_rows = np.arange(blocks.common, n_components).reshape(len(views), blocks.specific)
        self.view_rows = [np.concatenate([common_rows, rows]) for rows in specific_rows]
        self._common_discriminative = common_rows[: blocks.common_discriminative]
        self._specific_discriminative = specific_rows[:, : blocks.specific_discriminative]
        # For each component, the number of views whose sparsity penalty counts it.
        self._sparsity_counts = np.zeros(n_components)
        for rows in self.view_rows:
            self._sparsity_counts[rows] += self.is_discriminative

        n_classes, n_samples = labels.shape
        self.codes = random.random((n_components, n_samples))
        self.coefficients = np.zeros((n_components, n_classes))
        self.bases = [random.random((blocks.common + blocks.specific, x.shape[1])) for x in views]
        for x, bases, rows in zip(views, self.bases, self.view_rows, strict=True):
            inner_product, reconstruction_squared_norm = _reconstruction_products(x, bases, self.codes[rows])
            bases *= inner_product / reconstruction_squared_norm  # The scale with the least squared error.

    def step(self) -> None:
        self._update_bases()
        self._update_coefficients()
        self._update_codes()

    def objective(self) -> float:
        total = self.weights.sparsity * self._sparsity_counts @ self.codes.sum(axis=1)
        for x, bases, rows in zip(self.views, self.bases, self.view_rows, strict=True):
            codes = self.codes[rows]
            coefficients = self.coefficients[rows]
            inner_product, reconstruction_squared_norm = _reconstruction_products(x, bases, codes)
            squared_error = squared_norm(x) - 2 * inner_product + reconstruction_squared_norm
            total += squared_error + self.weights.overlap * squared_norm(self.is_discriminative @ bases)
            label_error = squared_norm(self.labels - coefficients.T @ codes)
            total += self.weights.label * (label_error + RIDGE * squared_norm(coefficients))
        return float(total)

    def projection(self) -> Projection:
        """What minimises the same objective for new samples, which have no labels."""
        identity = np.eye(len(self.codes))
        return Projection(
            bases=self.bases,
            indices=self.view_rows,
            quadratic_penalty=np.zeros_like(identity),
            linear_penalty=self.weights.sparsity * self._sparsity_counts,
            readout=identity[:, self._sparsity_counts > 0],  # The discriminative components.
        )

    def _update_bases(self) -> None:
        overlap = self.weights.overlap * np.outer(self.is_discriminative, self.is_discriminative)
        for x, bases, rows in zip(self.views, self.bases, self.view_rows, strict=True):
            codes = self.codes[rows]
            _coordinate_descent(bases, gram=codes @ codes.T + overlap, targets=codes @ x)

    def _update_coefficients(self) -> None:
        """Fit the common coefficients to what the specific ones leave of the labels, and then the other way round."""
        common = self._common_discriminative
        specific_predictions = [self._predict_labels(rows) for rows in self._specific_discriminative]
        residuals = self.labels - np.mean(specific_predictions, axis=0)
        self.coefficients[common] = _ridge_regression(self.codes[common], residuals)

        residuals = self.labels - self._predict_labels(common)
        for rows in self._specific_discriminative:
            self.coefficients[rows] = _ridge_regression(self.codes[rows], residuals)

    def _update_codes(self) -> None:
        gram = np.zeros((len(self.codes), len(self.codes)))
        targets = np.zeros_like(self.codes)
        for x, bases, rows in zip(self.views, self.bases, self.view_rows, strict=True):
            coefficients = self.coefficients[rows]
            gram[np.ix_(rows, rows)] += bases @ bases.T + self.weights.label * coefficients @ coefficients.T
            targets[rows] += (x @ bases.T).T + self.weights.label * coefficients @ self.labels
        targets -= self.weights.sparsity / 2 * self._sparsity_counts[:, None]
        _coordinate_descent(self.codes, gram, targets)

    def _predict_labels(self, rows: np.ndarray) -> np.ndarray:
        """What these components add to the predicted labels (classes, samples)."""
        return self.coefficients[rows].T @ self.codes[rows]


def _reconstruction_products(x: Matrix, bases: np.ndarray, codes: np.ndarray) -> tuple[float, float]:
    """The inner product of x with its reconstruction, and that of the reconstruction with itself."""
    with_x = np.vdot(x @ bases.T, codes.T)
    with_itself = np.vdot(bases @ bases.T, codes @ codes.T)
    return float(with_x), float(with_itself)


def _coordinate_descent(factor: np.ndarray, gram: np.ndarray, targets: np.ndarray) -> None:
    """Move each row of F in turn, in place, to the non-negative minimum of trace(F' gram F - 2 targets' F)."""
    for row in np.flatnonzero(gram.diagonal() >= MIN_CURVATURE):
        newton_step = (targets[row] - gram[row] @ factor) / gram[row, row]
        np.maximum(factor[row] + newton_step, 0, out=factor[row])


def _ridge_regression(codes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The coefficients (components, classes) that predict `targets` (classes, samples) from the codes."""
    return np.linalg.solve(codes @ codes.T + RIDGE * np.eye(len(codes)), codes @ targets.T)
