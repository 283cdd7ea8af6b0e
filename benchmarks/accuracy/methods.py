"""The classifiers that are measured, by name."""

from typing import Protocol

import keras
import numpy as np

import samv_keras as samv
from benchmarks.accuracy.cases import Samples, Views
from benchmarks.accuracy.pipeline import TunedPipeline

# SAMVClassifier as it is, and with one option changed.
RECIPES: dict[str, dict[str, str | bool]] = {
    "recipe": {},
    "mean": {"fusion": "mean"},
    "concat": {"fusion": "concat"},
    "one_scaling": {"second_scaling": False},
    "no_linear_path": {"linear_path": False},
}


class Classifier(Protocol):
    def predict(self, views: Views, /) -> np.ndarray: ...

    def predict_proba(self, views: Views, /) -> np.ndarray: ...


class PlainFit:
    """The default network, trained by `fit` with early stopping and none of the recipe's other steps."""

    def __init__(self, train: Samples, validation: Samples, seed: int) -> None:
        self.model = samv.build_model(samv.MultiViewData(train.views, train.y), seed=seed)
        callbacks = [keras.callbacks.EarlyStopping(patience=10, restore_best_weights=True)]
        self.model.fit(train.views, train.y, validation_data=validation, epochs=100, callbacks=callbacks, verbose=0)

    def predict(self, views: Views) -> np.ndarray:
        return self.predict_proba(views).argmax(axis=1)

    def predict_proba(self, views: Views) -> np.ndarray:
        return np.asarray(self.model.predict(views, verbose=0))


def fit(method: str, train: Samples, validation: Samples, seed: int) -> Classifier:
    """`method` is "pipeline", "plain" or one of RECIPES."""
    if method == "pipeline":
        return TunedPipeline(train, validation, seed)
    if method == "plain":
        return PlainFit(train, validation, seed)
    classifier = samv.SAMVClassifier(random_state=seed).set_params(**RECIPES[method])
    return classifier.fit(train.views, train.y, validation_data=validation)
