"""From a score to a risk and a survival curve, under proportional hazards."""

from collections.abc import Sequence
from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from samv_keras.heads.output_layers import Calibration, OutputLayer
from samv_keras.masking import Shape, Tensor
from samv_keras.saving import saveable

MAX_RISK = 30.0  # Its exponential must not overflow.
PRIOR_EVENTS = 0.01  # In each interval, so that none has a hazard of zero.


@saveable
class HazardLoss(keras.losses.Loss):
    """The negative log-likelihood of a censored time. It needs no other rows, unlike Cox's partial likelihood.

    The model gives it the event, and the logarithm of the hazard at the sample's time beside the cumulative hazard.
    """

    def __init__(self, name: str = "hazard_loss", **kwargs: Any) -> None:
        # Keras would number the name, and the folds could then not share a compiled step.
        super().__init__(name=name, **kwargs)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return y_pred[:, 1] - y_true[:, 0] * y_pred[:, 0]


@saveable
class SurvivalCurve(OutputLayer):
    """Returns (batch, 1 + times): the risk, which is the logarithm of a hazard ratio, and the survival at each time.

    The baseline hazard is constant within each interval that ends at one of the `times`. `fit` trains it too.

    Attributes:
        log_hazards: For each interval, the logarithm of the baseline's cumulative hazard over it.
    """

    uncalibrated: ClassVar[Calibration] = {"temperature": 1.0, "shift": 0.0}

    def __init__(self, times: Sequence[float], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.times = [float(time) for time in times]

    def build(self, input_shape: Shape) -> None:
        self.add_calibration_weights(())
        self.log_hazards = self.add_weight(name="log_hazards", shape=(len(self.times),), initializer="zeros")

    def call(self, inputs: Tensor) -> Tensor:
        risks = ops.clip(inputs / self.temperature + self.shift, -MAX_RISK, MAX_RISK)
        return ops.concatenate([risks, ops.exp(-ops.exp(risks) * ops.cumsum(ops.exp(self.log_hazards)))], axis=1)

    def adapt(self, y: np.ndarray) -> None:
        self.adapt_to_scores(y, np.zeros((len(y), 1)))

    def adapt_to_scores(self, y: np.ndarray, scores: np.ndarray) -> None:
        """The baseline that is likeliest beside these risks."""
        ratios = np.exp(scores[:, 0].clip(-MAX_RISK, MAX_RISK), dtype="float64")
        exposures = ratios @ ops.convert_to_numpy(self._shares_lived(y[:, :1].astype("float32")))
        events = y[:, 1] @ ops.convert_to_numpy(self._is_last_interval(y[:, :1].astype("float32")))
        widths = np.diff(self.times, prepend=0)
        usual_hazards = widths * max(events.sum(), 1) / max(exposures @ widths, widths[0])
        hazards = (events + PRIOR_EVENTS) / (exposures + PRIOR_EVENTS / usual_hazards)
        self.log_hazards.assign(np.log(hazards).astype("float32"))

    def baseline_hazards(self, times: Tensor | np.ndarray) -> Tensor:
        """(batch, 1): the cumulative hazard at these times (batch, 1), for the risk 0."""
        return ops.sum(self._shares_lived(times) * ops.exp(self.log_hazards), axis=1, keepdims=True)

    def loss_inputs(self, loss: object, y: Tensor, predictions: Tensor) -> tuple[Tensor, Tensor]:
        if not isinstance(loss, HazardLoss):
            return y, predictions
        y = ops.cast(y, "float32")
        y = ops.where(ops.isnan(y), 0.0, y)  # A sample that is censored at once adds nothing.
        times, risks = y[:, :1], predictions[:, :1]
        log_hazards = risks + ops.sum(self._is_last_interval(times) * self.log_hazards, axis=1, keepdims=True)
        events = y[:, 1:] * ops.cast(times <= self.times[-1], "float32")
        return events, ops.concatenate([log_hazards, ops.exp(risks) * self.baseline_hazards(times)], axis=1)

    def _shares_lived(self, times: Tensor | np.ndarray) -> Tensor:
        """(batch, intervals): how much of each interval passed before each time."""
        starts, widths = np.float32([0, *self.times[:-1]]), np.float32(np.diff(self.times, prepend=0))
        return ops.clip((times - starts) / widths, 0, 1)

    def _is_last_interval(self, times: Tensor | np.ndarray) -> Tensor:
        starts, ends = np.float32([-1, *self.times[:-1]]), np.float32(self.times)
        return ops.cast(ops.logical_and(ops.greater(times, starts), ops.less_equal(times, ends)), "float32")

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], 1 + len(self.times))

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "times": list(self.times)}
