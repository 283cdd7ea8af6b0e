"""From a score to a probability for each label of a multi-label target."""

from typing import ClassVar

import numpy as np
import scipy  # It imports each subpackage on first use.
from keras import ops

from samv_keras.heads.output_layers import Calibration, OutputLayer, without_unknown
from samv_keras.masking import Shape, Tensor
from samv_keras.saving import saveable

NEWTON_STEPS = 25
MAX_NEWTON_STEP = 2.0
PRIOR_COUNT = 0.5  # Of samples with each label, and of samples without it.


@saveable
class LabelProbabilities(OutputLayer):
    """sigmoid((slope * scores + bias) / temperature + shift). A sample has a label above its `threshold`.

    Each label has its own value of all five.
    """

    uncalibrated: ClassVar[Calibration] = {"temperature": 1.0, "shift": 0.0, "threshold": 0.5}

    def build(self, input_shape: Shape) -> None:
        self.add_calibration_weights(input_shape[1:])
        self.slope = self.add_weight(name="slope", shape=input_shape[1:], initializer="ones", trainable=False)
        self.bias = self.add_weight(name="bias", shape=input_shape[1:], initializer="zeros", trainable=False)

    def call(self, inputs: Tensor) -> Tensor:
        return ops.sigmoid(self.logits(inputs) / self.temperature + self.shift)

    def logits(self, scores: Tensor | np.ndarray) -> Tensor:
        return ops.multiply(scores, self.slope) + self.bias

    def adapt(self, y: np.ndarray) -> None:
        """A score of zero gives the label's prevalence."""
        prevalences = ((y == 1).sum(axis=0) + PRIOR_COUNT) / ((~np.isnan(y)).sum(axis=0) + 2 * PRIOR_COUNT)
        self.bias.assign(scipy.special.logit(prevalences).astype("float32"))

    def adapt_to_scores(self, y: np.ndarray, scores: np.ndarray) -> None:
        """A teacher's scores are on the scale of standardised labels."""
        biases = self.bias.numpy()
        natural_slopes = 2 * np.cosh(biases / 2)  # The inverse of the label's standard deviation.
        slopes, shifts = platt_scaling(scores * natural_slopes, biases, y, np.ones(len(y)), prior_stds=(0.5, 2.0))
        self.slope.assign((slopes * natural_slopes).astype("float32"))
        self.bias.assign((biases + shifts).astype("float32"))

    def loss_inputs(self, loss: object, y: Tensor, predictions: Tensor) -> tuple[Tensor, Tensor]:
        return without_unknown(ops.reshape(ops.cast(y, "float32"), (-1, self.bias.shape[0])), predictions)


def platt_scaling(
    logits: np.ndarray, offsets: np.ndarray, y: np.ndarray, weights: np.ndarray, prior_stds: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """For each label, the positive slope and the shift that make `slope * logits + offsets + shift` fit best.

    Gaussian priors about the slope 1 and the shift 0 keep a label with few samples near those.
    """
    cell_weights, y = weights[:, None] * ~np.isnan(y), np.nan_to_num(y)
    inputs = np.stack([logits, np.ones_like(logits)], axis=-1).astype("float64")
    start, precisions = np.array([1.0, 0.0]), np.array(prior_stds) ** -2.0
    parameters = np.tile(start, (y.shape[1], 1))
    for step in range(NEWTON_STEPS):
        probabilities = scipy.special.expit((inputs * parameters).sum(axis=2) + offsets)
        gradients = np.einsum("sl,slp->lp", cell_weights * (probabilities - y), inputs)
        curvatures = cell_weights * probabilities * (1 - probabilities)
        hessians = np.einsum("sl,slp,slq->lpq", curvatures, inputs, inputs) + np.diag(precisions)
        change = np.linalg.solve(hessians, (gradients + precisions * (parameters - start))[..., None])[..., 0]
        parameters -= change / np.maximum(np.abs(change).max(axis=1, keepdims=True) * (1 + step) / MAX_NEWTON_STEP, 1)
    return parameters[:, 0].clip(0.05), parameters[:, 1]
