"""A model's last layers, which turn scores into predictions."""

from collections.abc import Mapping
from typing import Any, ClassVar

import keras
import numpy as np

from samv_data.targets.numbers import MIN_RANGE, as_columns
from samv_keras.heads.binary import binary_loss_inputs
from samv_keras.masking import Shape, Tensor
from samv_keras.saving import saveable

Calibration = Mapping[str, Any]  # Numbers, or lists with one for each label.


class OutputLayer(keras.layers.Layer):
    """Takes scores (batch, outputs), and returns predictions (batch, values), always in float32.

    Attributes:
        uncalibrated: The value of each of its calibration's weights before calibration, by name.
    """

    uncalibrated: ClassVar[Calibration] = {}

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def add_calibration_weights(self, shape: Shape) -> None:
        for name, value in self.uncalibrated.items():
            initializer = keras.initializers.Constant(value)
            setattr(self, name, self.add_weight(name=name, shape=shape, initializer=initializer, trainable=False))

    def adapt(self, y: np.ndarray) -> None:
        """Takes what it needs from the training labels."""

    def adapt_to_scores(self, y: np.ndarray, scores: np.ndarray) -> None:
        """After `adapt`, takes what it needs from the scores that a teacher gave some training rows out of fold."""

    @property
    def is_calibrated(self) -> bool:
        return any(np.any(getattr(self, name).numpy() != value) for name, value in self.uncalibrated.items())

    def get_calibration(self) -> dict[str, Any]:
        # By way of text, so that a float32 of 0.2 is reported as 0.2.
        return {
            name: np.array(getattr(self, name).numpy()).astype(str).astype(float).tolist() for name in self.uncalibrated
        }

    def set_calibration(self, calibration: Calibration) -> None:
        """Whatever is not named goes back to its uncalibrated value."""
        for name, default in self.uncalibrated.items():
            weight = getattr(self, name)
            weight.assign(np.full(weight.shape, calibration.get(name, default), "float32"))

    def loss_inputs(self, loss: object, y: Tensor, predictions: Tensor) -> tuple[Tensor, Tensor]:
        """The labels and the predictions as this loss takes them."""
        return y, predictions

    def loss_weights(self, y: Tensor) -> Tensor | None:
        """(batch,), 0 for a row whose label is unknown. None if `loss_inputs` sees to those."""
        return None

    def difference_unit(self, predictions: np.ndarray) -> np.ndarray:
        """What a difference between two predictions is measured in. Above 1, the difference is a relative one."""
        return np.maximum(np.abs(predictions), 1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


def without_unknown(y: Tensor, predictions: Tensor) -> tuple[Tensor, Tensor]:
    """Both are zero where `y` is NaN, so that those cells add nothing to a loss."""
    is_unknown = keras.ops.isnan(y)
    return keras.ops.where(is_unknown, 0.0, y), keras.ops.where(is_unknown, 0.0, predictions)


@saveable
class Probabilities(OutputLayer):
    """softmax(scores / temperature). Of two classes, the decision is the second above the probability `threshold`."""

    uncalibrated: ClassVar[Calibration] = {"temperature": 1.0, "threshold": 0.5}

    def build(self, input_shape: Shape) -> None:
        self.add_calibration_weights(())

    def call(self, inputs: Tensor) -> Tensor:
        # Not ops.softmax: the loss takes the scores from this one's result, and so never meets a logarithm of 0.
        return keras.activations.softmax(inputs / self.temperature)

    def loss_inputs(self, loss: object, y: Tensor, predictions: Tensor) -> tuple[Tensor, Tensor]:
        return binary_loss_inputs(loss, keras.ops.maximum(y, 0), predictions)

    def loss_weights(self, y: Tensor) -> Tensor | None:
        return keras.ops.cast(keras.ops.greater_equal(y, 0), "float32") if len(y.shape) == 1 else None

    def load_own_variables(self, store: Mapping[str, np.ndarray]) -> None:
        """Before model format 4, the temperature was the only weight, and the threshold was in the model's config."""
        self.temperature.assign(store["0"])
        if len(store.keys()) > 1:
            self.threshold.assign(store["1"])


@saveable
class StandardisedError(keras.losses.MeanSquaredError):
    """The mean squared error. The model gives this loss each target in units of its training standard deviation."""


@saveable
class Quantities(OutputLayer):
    """Standardised scores, back in the targets' own units."""

    def build(self, input_shape: Shape) -> None:
        self.mean = self.add_weight(name="mean", shape=input_shape[1:], initializer="zeros", trainable=False)
        self.deviation = self.add_weight(name="deviation", shape=input_shape[1:], initializer="ones", trainable=False)

    def call(self, inputs: Tensor) -> Tensor:
        return inputs * self.deviation + self.mean

    def adapt(self, y: np.ndarray) -> None:
        self.mean.assign(np.nanmean(as_columns(y), axis=0).astype("float32"))
        self.deviation.assign(np.nanstd(as_columns(y), axis=0).clip(MIN_RANGE).astype("float32"))

    def loss_inputs(self, loss: object, y: Tensor, predictions: Tensor) -> tuple[Tensor, Tensor]:
        y = keras.ops.reshape(keras.ops.cast(y, "float32"), (-1, self.mean.shape[0]))
        if not isinstance(loss, StandardisedError):  # A user's own loss may need the true values, as Poisson's does.
            return without_unknown(y, predictions)
        return without_unknown((y - self.mean) / self.deviation, (predictions - self.mean) / self.deviation)

    def difference_unit(self, predictions: np.ndarray) -> np.ndarray:
        """The standard deviation, unless float32 cannot resolve that in so large a number."""
        return np.maximum(self.deviation.numpy(), np.abs(predictions) / 10)
