"""The model's last layer, which turns scores into answers."""

from collections.abc import Mapping
from typing import Any, ClassVar

import keras
import numpy as np

from samv_keras.saving import saveable

Calibration = Mapping[str, float]


class Output(keras.layers.Layer):
    """Always in float32."""

    uncalibrated: ClassVar[Calibration] = {}

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def adapt(self, y: np.ndarray) -> None:
        """Takes what it needs from the training labels."""

    def get_calibration(self) -> dict[str, float]:
        return {}

    def set_calibration(self, calibration: Calibration) -> None:
        """What is not named is cleared."""

    def for_loss(self, loss: Any, y: Any, answers: Any) -> tuple[Any, Any]:
        return y, answers

    def unit(self, answers: np.ndarray) -> Any:
        """What a difference between two answers is measured in."""
        return 1.0

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return input_shape


@saveable
class Probabilities(Output):
    """The softmax of scores over a temperature. Of two classes, the second is decided on above `threshold`."""

    uncalibrated: ClassVar[Calibration] = {"temperature": 1.0, "threshold": 0.5}

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self.temperature = self.add_weight(name="temperature", shape=(), initializer="ones", trainable=False)
        self.threshold = self.uncalibrated["threshold"]

    def call(self, inputs: Any) -> Any:
        # Not ops.softmax: the loss takes the scores from this one's result, and so never meets a logarithm of 0.
        return keras.activations.softmax(inputs / self.temperature)

    def get_calibration(self) -> dict[str, float]:
        return {"temperature": float(self.temperature.numpy()), "threshold": self.threshold}

    def set_calibration(self, calibration: Calibration) -> None:
        calibration = {**self.uncalibrated, **calibration}
        self.temperature.assign(calibration["temperature"])
        self.threshold = float(calibration["threshold"])


@saveable
class StandardisedError(keras.losses.MeanSquaredError):
    """The model hands this loss each target in units of its training deviation."""


@saveable
class Quantities(Output):
    """Standardised scores in the targets' own units."""

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self.mean = self.add_weight(name="mean", shape=input_shape[1:], initializer="zeros", trainable=False)
        self.deviation = self.add_weight(name="deviation", shape=input_shape[1:], initializer="ones", trainable=False)

    def call(self, inputs: Any) -> Any:
        return inputs * self.deviation + self.mean

    def adapt(self, y: np.ndarray) -> None:
        columns = y.reshape(len(y), -1)
        self.mean.assign(columns.mean(axis=0).astype("float32"))
        self.deviation.assign(columns.std(axis=0).clip(1e-30).astype("float32"))

    def for_loss(self, loss: Any, y: Any, answers: Any) -> tuple[Any, Any]:
        if not isinstance(loss, StandardisedError):  # A user's own loss may need the true values, as Poisson's does.
            return y, answers
        y = keras.ops.reshape(keras.ops.cast(y, "float32"), (-1, self.mean.shape[0]))
        return (y - self.mean) / self.deviation, (answers - self.mean) / self.deviation

    def unit(self, answers: np.ndarray) -> Any:
        """The deviation, unless float32 cannot resolve that in so large a number."""
        return np.maximum(self.deviation.numpy(), np.abs(answers) / 10)
