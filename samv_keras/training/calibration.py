"""Temperature scaling, kept inside the model."""

from typing import Any

import numpy as np
import scipy.optimize
import scipy.special

from samv_keras.model.model import SAMVModel, check_model
from samv_keras.model.rows import given_rows
from samv_keras.training.outputs import outputs

# The prior deviation of the temperature's logarithm. Without it, a few rows that are all right would drive it to 0.
PRIOR_DEVIATION = 0.3
FARTHEST = 5.0


def calibrate(model: SAMVModel, validation_data: Any) -> float:
    """Divides the model's scores by the temperature that best fits these rows, and returns it. No class changes.

    The temperature is saved and exported with the model. Further training clears it.

    Args:
        model: A trained model from `build_model`.
        validation_data: Rows that it was not trained on: a MultiViewData, or (views, class codes).
    """
    rows = given_rows(check_model(model).schema, validation_data)
    scores = outputs(model.network.until(model.network.scores), rows).astype("float64")
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()

    def loss(logarithm: float) -> float:
        logs = scipy.special.log_softmax(scores / np.exp(logarithm), axis=1)[np.arange(len(rows)), rows.y]
        return (logarithm / PRIOR_DEVIATION) ** 2 / 2 - weights @ logs

    temperature = float(np.exp(scipy.optimize.minimize_scalar(loss, bounds=(-FARTHEST, FARTHEST)).x))
    model.get_layer("probabilities").temperature.assign(temperature)
    return temperature
