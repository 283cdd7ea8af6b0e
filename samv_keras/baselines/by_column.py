"""One model for each column of the labels, so that an unknown cell costs only that cell."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from samv_keras.baselines.flat_table import Matrix


class ByColumn(BaseEstimator):
    """Fits a copy of the estimator to the rows where each column is known. A constant column is its own prediction."""

    def __init__(self, estimator: BaseEstimator) -> None:
        self.estimator = estimator

    @property
    def gives_margins(self) -> bool:
        return hasattr(self.estimator, "decision_function") and not hasattr(self.estimator, "predict_proba")

    def fit(self, X: Matrix, y: np.ndarray) -> Self:
        self.models_: list[BaseEstimator | float] = []
        for column in y.T:
            known = np.flatnonzero(~np.isnan(column))
            values = np.unique(column[known])
            if len(values) > 1:
                self.models_.append(clone(self.estimator, safe=False).fit(X[known], column[known]))
            else:
                self.models_.append(float(values.sum()))
        return self

    def predict(self, X: Matrix) -> np.ndarray:
        """(samples, columns) of numbers, of probabilities or of margins."""
        return np.column_stack([self._column(model, X) for model in self.models_])

    def _column(self, model: BaseEstimator | float, X: Matrix) -> np.ndarray:
        if isinstance(model, float):
            return np.full(X.shape[0], 2 * model - 1 if self.gives_margins else model)
        if self.gives_margins:
            return model.decision_function(X)
        return model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else model.predict(X)
