"""What the factorisations share: reading views, transforming new samples, and 1-nearest-neighbour on the result."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from sklearn.utils import Tags, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted

from samv_data import checks
from samv_data.dataset import MultiViewData, has_label, schema_of, stored_views
from samv_data.errors import InputError, quoted
from samv_keras.baselines.matrices import Matrix, as_matrix
from samv_keras.baselines.projection import Projection, check_unknowns
from samv_keras.training.estimator_input import as_views


@dataclass(frozen=True, eq=False)
class Solution:
    """`embedding` is (samples, features), and `objective` has the start's value and one after each iteration."""

    projection: Projection
    embedding: np.ndarray
    objective: list[float]
    iterations: int


@dataclass(eq=False, repr=False, kw_only=True)
class Factorisation(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator):
    """A subclass provides `_solve`."""

    takes_views: ClassVar[bool] = True  # For `compare`, which gives other estimators one table.

    views: Any = None
    random_state: Any = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """X is a dict or list of views, a MultiViewData, or one table that `views` cuts up.

        The samples that have a label become the neighbours that `predict` looks among.
        """
        self.__dict__.pop("_projection", None)  # A fit that fails leaves no half of the last one in use.
        data = self._data(X, y, fitting=True)
        if len(data) < 2:
            raise InputError("A factorisation needs two or more samples, but received 1 sample.")
        matrices = {name: as_matrix(name, view) for name, view in stored_views(data).items()}
        if empty := [name for name, x in matrices.items() if not x.sum()]:
            raise InputError(f"View {quoted(empty)} holds only zeros, so there is nothing to factorise. Leave it out.")
        known, codes = has_label(data), np.full(len(data), -1)
        self.classes_ = np.array([])
        if known.any():
            if data.task.name != "classification":
                raise InputError("Unknown label type: continuous. The factorisations classify, so pass classes as y.")
            seen, codes[known] = np.unique(np.asarray(data.y)[known], return_inverse=True)
            self.classes_ = data.classes[seen]
        self._schema, self._row_sums = schema_of(data), [x.sum() / len(data) for x in matrices.values()]
        scaled = self._scaled(list(matrices.values()))
        found = self._solve(scaled, codes, _random(self.random_state))
        self.components_ = dict(zip(matrices, found.projection.bases, strict=True))
        self.embedding_, self.objective_, self.n_iter_ = found.embedding, np.array(found.objective), found.iterations
        self._n_features_out = found.embedding.shape[1]
        if known.any():  # Projected as new samples are, so that the two are comparable.
            self._neighbours = KNeighborsClassifier(1).fit(found.projection([x[known] for x in scaled]), codes[known])
        self._projection = found.projection
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The representation of each sample, from its own values and the fitted bases alone."""
        return self._project(X)

    def predict(self, X: Any) -> np.ndarray:
        """The class of the nearest labelled training sample, in the representation."""
        representation = self._project(X)
        if not len(self.classes_):
            raise InputError(f"This {type(self).__name__} was fitted with no labels. Pass y to fit, to predict.")
        return self.classes_[self._neighbours.predict(representation)]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_projection")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = tags.classifier_tags.poor_score = True
        tags.target_tags.required = False
        return tags

    def _solve(self, views: list[Matrix], codes: np.ndarray, random: np.random.RandomState) -> Solution:
        """`codes` has each sample's place in `classes_`, or -1."""
        raise NotImplementedError

    def _scaled(self, views: list[Matrix]) -> list[Matrix]:
        return [normalize(x) for x in views]

    def _rank(self, n_components: Any, views: list[Matrix]) -> int:
        if n_components is None and not len(self.classes_):
            raise InputError("Pass n_components, or labels as y: by default there is one component for each class.")
        rank = len(self.classes_) if n_components is None else checks.integer("n_components", n_components)
        if rank > views[0].shape[0]:
            raise InputError(f"n_components is {rank:,}, and may be at most the {views[0].shape[0]:,} samples.")
        check_unknowns(rank * len(views), "n_components")
        return rank

    def _project(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        views = stored_views(self._data(X, None, fitting=False))
        if missing := [name for name in self._schema.names if name not in views]:
            raise InputError(f"The view {quoted(missing)} was not given. A factorisation needs every view of its fit.")
        aligned = self._schema.align(views)
        return self._projection(self._scaled([as_matrix(name, view) for name, view in aligned.items()]))

    def _data(self, X: Any, y: Any, fitting: bool) -> MultiViewData:
        views, y = as_views(self, X, fitting), None if y is None else column_or_1d(y, warn=True)
        if isinstance(views, MultiViewData):
            return views if y is None else MultiViewData(stored_views(views), y)
        return MultiViewData(views, y)


def _random(seed: Any) -> np.random.RandomState:
    given = seed is None or isinstance(seed, np.random.RandomState)
    return check_random_state(seed if given else checks.integer("random_state", seed, minimum=0) % 2**32)
