"""SAMVClassifier: the whole recipe as a scikit-learn estimator."""

from dataclasses import dataclass, fields, make_dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from samv_keras import checks
from samv_keras.data.dataset import MultiViewData, split_positions
from samv_keras.errors import InputError
from samv_keras.model.builder import build_model
from samv_keras.model.config import Config
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import checked_weights, input_rows
from samv_keras.training.calibration import calibrate
from samv_keras.training.estimator_input import as_views, stacked
from samv_keras.training.outputs import outputs
from samv_keras.training.recipe import needs_labels, run_recipe

OPTIONS = [field.name for field in fields(Config) if field.name != "seed"]
# Every option of the config is a parameter, so that a grid search can set it. None leaves it to the preset.
_Options: Any = make_dataclass("_Options", [(name, Any, None) for name in OPTIONS], kw_only=True, eq=False, repr=False)


@dataclass(eq=False, repr=False)
class SAMVClassifier(ClassifierMixin, TransformerMixin, BaseEstimator, _Options):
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
        classes_: The labels, in the order of the probabilities.
        history_: Each epoch's logs.
    """

    preset: str | None = None
    views: Any = None
    validation_fraction: float = 0.2
    refit: bool = False
    random_state: Any = None

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, validation_data: Any = None, groups: Any = None
    ) -> "SAMVClassifier":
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
            share = checks.number("validation_fraction", self.validation_fraction, below=1, zero=False)
            kept, rest = split_positions(train, (1 - share, share), options["seed"])
            train, held, weights = train[kept], train[rest], None if weights is None else weights[kept]
            model = build_model(train, self.preset, **options)
        elif held is not None and self.refit:
            more = None if weights is None else np.r_[weights, np.full(len(held), weights.mean())]
            everything = stacked(train, held), more
        self.history_, ending = self._train(model, train, held, sample_weight=weights)
        if held is not None:
            temperature = calibrate(model, held) if model.config.calibration else 1.0
            if self.refit:
                model = build_model(everything[0], self.preset, **options)
                self._train(model, everything[0], None, sample_weight=everything[1], last_epoch=ending["best_epoch"])
                model.get_layer("probabilities").temperature.assign(temperature)
        self.model_, self.classes_ = model, model.schema.classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._stage(X, "output")

    def predict(self, X: Any) -> np.ndarray:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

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
        network = self.model_.network
        return outputs(network.until(getattr(network, name)), input_rows(self.model_.schema, as_views(self, X, False)))

    def _labelled(self, X: Any, y: Any = None, groups: Any = None, fitting: bool = False) -> MultiViewData:
        if isinstance(X, MultiViewData) and y is None and groups is None:
            return X
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        views = as_views(self, X, fitting)
        if isinstance(views, MultiViewData):
            groups = views.groups if groups is None else groups
            views = views.views
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        return MultiViewData(views, y, groups=None if groups is None else np.asarray(groups))

    @staticmethod
    def _train(model: SAMVModel, train: MultiViewData, held: MultiViewData | None, **more: Any) -> tuple[Any, Any]:
        history, ending = run_recipe(model, train, held, **more)
        if ending["interrupted"]:  # A grid search must not go on with half a fit.
            raise KeyboardInterrupt
        return history, ending
