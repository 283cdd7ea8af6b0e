"""Cox's proportional hazards model with a ridge penalty, which is the usual baseline of survival."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import scipy.optimize
from sklearn.base import BaseEstimator

from samv_data.survival import PartialLikelihood, expected_events
from samv_keras.baselines.flat_table import Matrix
from samv_keras.heads.survival_layer import MAX_RISK


def as_structured(y: np.ndarray) -> np.ndarray:
    """The labels as the estimators of scikit-survival take them."""
    return np.rec.fromarrays([y[:, 1] > 0, y[:, 0]], names=("event", "time"))


class RidgeCox(BaseEstimator):
    """Minimises the negative log partial likelihood plus `penalty` / 2 times the squared coefficients."""

    def __init__(self, penalty: float = 1.0) -> None:
        self.penalty = penalty

    def fit(self, X: Matrix, y: np.ndarray) -> Self:
        self.y_ = np.column_stack([y["time"], y["event"]])
        likelihood, X = PartialLikelihood(self.y_, np.ones(len(y))), X.astype("float64")

        def loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            loss, expected = likelihood(X @ coefficients)
            gradient = X.T @ (expected - likelihood.events)
            return loss + self.penalty * coefficients @ coefficients / 2, gradient + self.penalty * coefficients

        self.coef_ = scipy.optimize.minimize(loss_and_gradient, np.zeros(X.shape[1]), jac=True, method="L-BFGS-B").x
        self.training_risks_ = self.predict(X)
        return self

    def predict(self, X: Matrix) -> np.ndarray:
        return (X @ self.coef_).clip(-MAX_RISK, MAX_RISK)

    def predict_survival(self, X: Matrix, times: Sequence[float]) -> np.ndarray:
        """(samples, times), from Breslow's baseline."""
        baseline = expected_events(self.y_, np.array(times), self.training_risks_)
        return np.exp(-np.outer(np.exp(self.predict(X)), baseline))
