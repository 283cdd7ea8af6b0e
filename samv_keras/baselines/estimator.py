"""What the factorisations share: reading views, transforming new samples, and 1-nearest-neighbour on the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self, TypeAlias

import numpy as np
import numpy.typing as npt
import scipy.sparse
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from sklearn.utils import Tags, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted

from samv_data import checks
from samv_data.dataset import MultiViewData, has_label, stored_views
from samv_data.errors import InputError, quoted
from samv_data.schema import Schema
from samv_keras.baselines.matrices import Matrix, as_matrix
from samv_keras.baselines.projection import Projection, check_unknowns
from samv_keras.training.estimator_input import as_views

Table: TypeAlias = npt.ArrayLike | scipy.sparse.sparray | scipy.sparse.spmatrix
Views: TypeAlias = MultiViewData | Mapping[str, Table] | Sequence[Table] | Table


@dataclass(frozen=True, eq=False)
class Solution:
    """The result of a factorisation.

    Attributes:
        projection: Gives new samples their representation.
        embedding: The training samples' representation (samples, features).
        objective: Its value at the start and after each iteration.
        n_iter: The number of iterations.
    """

    projection: Projection
    embedding: np.ndarray
    objective: list[float]
    n_iter: int


@dataclass(eq=False, repr=False, kw_only=True)
class Factorisation(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator):
    """The base of the factorisations. A subclass provides `_solve`, and may replace `_scale`."""

    takes_views: ClassVar[bool] = True  # For `compare`, which gives other estimators one table.

    views: Mapping[str, object] | None = None
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: Views, y: npt.ArrayLike | None = None) -> Self:
        """Factorise the views. The samples that have a label become the neighbours that `predict` looks among.

        Args:
            X: A dict or list of views, each (samples, columns), a MultiViewData, or one table that `views` cuts up.
                Every value must be present, and at least 0.
            y: The classes (samples,), with None for a sample that has no label. By default those of a MultiViewData.

        Returns:
            The fitted estimator.
        """
        self.__dict__.pop("_projection", None)  # If this fit fails, the estimator counts as not fitted.
        data = self._as_data(X, y, fitting=True)
        matrices = _training_matrices(data)
        self.classes_, labels = _encode_labels(data)
        # A factorisation takes amounts as they are, with no offset.
        views_as_given = {name: replace(view, types={}, precise={}) for name, view in stored_views(data).items()}
        self._schema = Schema.of(views_as_given, data.task)
        self._mean_row_sums = [x.sum() / len(data) for x in matrices.values()]

        views = self._scale(list(matrices.values()))
        solution = self._solve(views, labels, _as_random_state(self.random_state))
        self.components_ = dict(zip(matrices, solution.projection.bases, strict=True))
        self.embedding_ = solution.embedding
        self.objective_ = np.array(solution.objective)
        self.n_iter_ = solution.n_iter
        self._n_features_out = solution.embedding.shape[1]

        is_labelled = labels >= 0
        if is_labelled.any():
            # The neighbours are projected as new samples are, so that the two are comparable.
            neighbours = solution.projection([x[is_labelled] for x in views])
            self._classifier = KNeighborsClassifier(n_neighbors=1).fit(neighbours, labels[is_labelled])
        self._projection = solution.projection
        return self

    def transform(self, X: Views) -> np.ndarray:
        """Represent each sample, from its own values and the fitted bases alone.

        Args:
            X: Every view of the fit, in any of the forms that `fit` takes.

        Returns:
            The representation (samples, features).
        """
        return self._project(X)

    def predict(self, X: Views) -> np.ndarray:
        """Give each sample the class of the labelled training sample whose representation is nearest.

        Args:
            X: Every view of the fit, in any of the forms that `fit` takes.

        Returns:
            The classes (samples,).
        """
        representation = self._project(X)  # Not `transform`, whose output `set_output` may change.
        if not len(self.classes_):
            raise InputError(f"This {type(self).__name__} was fitted with no labels. Pass y to fit, to predict.")
        return self.classes_[self._classifier.predict(representation)]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_projection")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True
        tags.target_tags.required = False
        return tags

    def _solve(self, views: list[Matrix], labels: np.ndarray, random: np.random.RandomState) -> Solution:
        """Factorise the scaled views. `labels` (samples,) has each sample's index in `classes_`, or -1 for none."""
        raise NotImplementedError

    def _scale(self, views: list[Matrix]) -> list[Matrix]:
        """The views as they are factorised. By default every row has the norm 1."""
        return [normalize(x) for x in views]

    def _check_rank(self, n_components: int | None, views: list[Matrix]) -> int:
        """The number of components, which by default is that of the classes."""
        if n_components is None and not len(self.classes_):
            raise InputError("Pass n_components, or labels as y: by default there is one component for each class.")
        rank = len(self.classes_) if n_components is None else checks.integer("n_components", n_components)
        n_samples = views[0].shape[0]
        if rank > n_samples:
            raise InputError(f"n_components is {rank:,}, and may be at most the {n_samples:,} samples.")
        check_unknowns(rank * len(views), "n_components")
        return rank

    def _project(self, X: Views) -> np.ndarray:
        check_is_fitted(self)
        views = stored_views(self._as_data(X, None, fitting=False))
        missing = [name for name in self._schema.names if name not in views]
        if missing:
            raise InputError(f"The view {quoted(missing)} was not given. A factorisation needs every view of its fit.")
        matrices = [as_matrix(name, view) for name, view in self._schema.align(views).items()]
        return self._projection(self._scale(matrices))

    def _as_data(self, X: Views, y: npt.ArrayLike | None, fitting: bool) -> MultiViewData:
        views = as_views(self, X, fitting)
        if y is not None:
            y = column_or_1d(y, warn=True)
        if isinstance(views, MultiViewData):
            return views if y is None else MultiViewData(stored_views(views), y)
        return MultiViewData(views, y)


def _training_matrices(data: MultiViewData) -> dict[str, Matrix]:
    """The views by name, if each has something to factorise."""
    if len(data) < 2:
        raise InputError("A factorisation needs two or more samples, but received 1 sample.")
    matrices = {name: as_matrix(name, view) for name, view in stored_views(data).items()}
    all_zero = [name for name, x in matrices.items() if not x.sum()]
    if all_zero:
        raise InputError(f"View {quoted(all_zero)} holds only zeros, so there is nothing to factorise. Leave it out.")
    return matrices


def _encode_labels(data: MultiViewData) -> tuple[np.ndarray, np.ndarray]:
    """The classes that occur, and each sample's index among them, or -1 if it has no label."""
    is_labelled = has_label(data)
    labels = np.full(len(data), -1)
    if not is_labelled.any():
        return np.array([]), labels
    if not len(data.classes):
        raise InputError("Unknown label type: continuous. The factorisations classify, so pass classes as y.")
    occurring, indices = np.unique(np.asarray(data.y)[is_labelled], return_inverse=True)
    labels[is_labelled] = indices
    return data.classes[occurring], labels


def _as_random_state(seed: int | np.random.RandomState | None) -> np.random.RandomState:
    if seed is None or isinstance(seed, np.random.RandomState):
        return check_random_state(seed)
    return check_random_state(checks.integer("random_state", seed, minimum=0) % 2**32)  # NumPy's seeds have 32 bits.
