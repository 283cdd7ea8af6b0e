"""SAMVClassifier and SAMVRegressor: the whole recipe as scikit-learn estimators."""

from dataclasses import dataclass, fields, make_dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from samv_data import checks
from samv_data.dataset import MultiViewData, as_task, split_positions
from samv_data.errors import InputError
from samv_keras.model.builder import build_model
from samv_keras.model.config import Config
from samv_keras.model.drift import warn_of_drift
from samv_keras.model.inference import predict_rows
from samv_keras.model.rows import checked_weights, input_rows
from samv_keras.training.estimator_input import as_views, stacked
from samv_keras.training.recipe import finished, needs_labels, run_recipe

OPTIONS = [field.name for field in fields(Config) if field.name != "seed"]
# Every option of the config is a parameter, so that a grid search can set it. None leaves it to the preset.
_Options: Any = make_dataclass("_Options", [(name, Any, None) for name in OPTIONS], kw_only=True, eq=False, repr=False)


@dataclass(eq=False, repr=False)
class _Estimator(TransformerMixin, BaseEstimator, _Options):
    """SAMVDPC, trained as `samv train` trains it.

    X is a dict or list of views, a MultiViewData, or one table. scikit-learn's splitters can index only the last.

    Args:
        preset: As in `build_model`. With none, the default network and its teacher.
        views: For one table, each view's columns: names, positions, a slice, or a pattern such as "rna_*".
            With none, the table is one view.
        validation_fraction: The share of rows that is held out when early stopping needs some and none are given.
        refit: Whether to train again, on the training and validation rows together.
        random_state: The seed, or a RandomState that draws it.

    Every option in docs/model.md is a keyword too.

    Attributes:
        model_: The Keras model, which saves and exports like any other.
        history_: Each epoch's logs.
    """

    _task: ClassVar[str]
    takes_views: ClassVar[bool] = True  # For `compare`, which gives other estimators one table.

    preset: str | None = None
    views: Any = None
    validation_fraction: float = 0.2
    refit: bool = False
    random_state: Any = None

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, validation_data: Any = None, groups: Any = None
    ) -> Self:
        """`validation_data`, as (X, y) or a MultiViewData, selects, mixes and calibrates, and is not trained on.

        Rows of one of the `groups` are held out together.
        """
        train = self._labelled(X, y, groups, fitting=True)
        weights = None if sample_weight is None else checked_weights(sample_weight, len(train))
        given = validation_data if isinstance(validation_data, tuple | list) else (validation_data,)
        held = None if validation_data is None else self._labelled(*given)
        options = {name: value for name in OPTIONS if (value := getattr(self, name)) is not None}
        seed = self.random_state
        options["seed"] = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        everything = train, weights
        model = build_model(train, self.preset, **options)
        if held is None and needs_labels(model, len(train)):
            share = checks.number("validation_fraction", self.validation_fraction, below=1, allow_zero=False)
            kept, rest = split_positions(train, (1 - share, share), options["seed"])
            train, held, weights = train[kept], train[rest], None if weights is None else weights[kept]
            model = build_model(train, self.preset, **options)
        elif held is not None and self.refit:
            more = None if weights is None else np.r_[weights, np.full(len(held), weights.mean())]
            everything = stacked(train, held), more
        self.history_, ending = run_recipe(model, train, held, sample_weight=weights)
        finished(ending)
        if held is not None and self.refit:
            (train, weights), calibration = everything, model.calibration
            model = build_model(train, self.preset, **options)
            finished(run_recipe(model, train, None, sample_weight=weights, last_epoch=ending["best_epoch"])[1])
            model.network.last.set_calibration(calibration)
        self.model_ = model
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The fused representation, (samples, hops times width)."""
        fused = self._stage(X, "fused")
        return fused.reshape(len(fused), -1)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self, "model_")
        return np.array([f"fused{at}" for at in range(np.prod(self.model_.network.fused.shape[1:]))], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _stage(self, X: Any, name: str) -> np.ndarray:
        check_is_fitted(self, "model_")
        network, rows = self.model_.network, input_rows(self.model_.schema, as_views(self, X, False))
        warn_of_drift(self.model_, rows)
        return predict_rows(network.until(getattr(network, name)), rows)

    def _decided(self, X: Any) -> np.ndarray:
        answers = self._stage(X, "output")
        return self.model_.task.decide(answers, self.model_.calibration)

    def _labelled(self, X: Any, y: Any = None, groups: Any = None, fitting: bool = False) -> MultiViewData:
        if isinstance(X, MultiViewData) and y is None and groups is None:
            return as_task(X, self._task)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        views = as_views(self, X, fitting)
        if isinstance(views, MultiViewData):
            groups = views.groups if groups is None else groups
            views = views.views
        groups = None if groups is None else np.asarray(groups)
        return MultiViewData(views, self._checked_y(y), groups=groups, task=self._task)

    def _checked_y(self, y: Any) -> Any:
        raise NotImplementedError


class SAMVClassifier(ClassifierMixin, _Estimator):
    __doc__ = f"{_Estimator.__doc__}    classes_: The labels, in the order of the probabilities."
    _task = "classification"

    @property
    def classes_(self) -> np.ndarray:
        return self.model_.schema.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._stage(X, "output")

    def predict(self, X: Any) -> np.ndarray:
        codes = self._decided(X)
        return self.classes_[codes]

    def _checked_y(self, y: Any) -> np.ndarray:
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        return y


class SAMVRegressor(RegressorMixin, _Estimator):
    __doc__ = _Estimator.__doc__
    _task = "regression"

    def predict(self, X: Any) -> np.ndarray:
        """(samples,) for one target, and (samples, targets) for several."""
        return self._decided(X).astype("float64")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _checked_y(self, y: Any) -> Any:
        """By position, as in scikit-learn, but under the columns' names. NaN marks a row with no target."""
        names = list(y.columns) if hasattr(y, "columns") else [getattr(y, "name", None)]
        values = check_array(y, ensure_2d=False, ensure_all_finite=False, input_name="y", estimator=self)
        columns = values.reshape(len(values), -1).T
        return dict(zip(names if len(names) == len(columns) else range(len(columns)), columns, strict=True))
