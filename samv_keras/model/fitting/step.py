"""One step of training or evaluation, as a pure function: the values of all variables go in, and new ones come out.

A program compiled from it holds nothing of the model that it was traced on, so models of one shape can share it.
It also takes a padded batch, so that the short last batch of an epoch needs no program of its own.
`fingerprint.py` says which models it serves.
"""

from collections.abc import Callable
from typing import NamedTuple

import keras
from keras import ops

from samv_keras.masking import Tensor
from samv_keras.model.fitting.adam import apply_adam
from samv_keras.model.fitting.state import State, StateScope

PerOutput = Tensor | dict[str, Tensor]  # A dict by the output's name, if the model has several.


class Batch(NamedTuple):
    """Only the first `row_count` rows are real. The others are padding, in which every view is absent."""

    x: dict[str, Tensor]
    y: PerOutput | None
    sample_weight: PerOutput | None
    row_count: Tensor


LossFunction = Callable[[list[Tensor]], tuple[Tensor, State]]
# A backend's differentiation: from a loss function and the weights, to the gradients and the function's second result.
Differentiate = Callable[[LossFunction, list[Tensor]], tuple[list[Tensor | None], State]]


def train_step(model: keras.Model, state: State, batch: Batch, differentiate: Differentiate) -> State:
    """The state after one step of gradient descent on the real rows of the batch."""

    def scaled_loss(weights: list[Tensor]) -> tuple[Tensor, State]:
        loss, new_state = _forward_pass(model, state._replace(trainable=weights), batch, training=True)
        with StateScope(model, state):
            return model.optimizer.scale_loss(loss), new_state  # Only mixed float16 changes the scale.

    gradients, state = differentiate(scaled_loss, state.trainable)
    with StateScope(model, state) as scope:
        apply_adam(model.optimizer, gradients, model.trainable_variables)
    return scope.new_state()


def evaluation_step(model: keras.Model, state: State, batch: Batch) -> State:
    """The state after the real rows of the batch are added to the metrics."""
    _, state = _forward_pass(model, state, batch, training=False)
    return state


def reset_metrics_if(condition: Tensor, model: keras.Model, state: State) -> State:
    with StateScope(model, state) as scope:
        model.reset_metrics()
    pairs = zip(scope.new_state().metrics, state.metrics, strict=True)
    return state._replace(metrics=[ops.where(condition, initial, running) for initial, running in pairs])


def _forward_pass(model: keras.Model, state: State, batch: Batch, training: bool) -> tuple[Tensor, State]:
    """The mean loss of the real rows, and the state with those rows added to the metrics."""
    padded_size = ops.shape(next(iter(batch.x.values())))[0]
    is_real = ops.arange(padded_size, dtype="int32") < batch.row_count
    row_count = ops.cast(batch.row_count, "float32")
    # Padding adds nothing to a loss, but is counted in its mean. This factor undoes that.
    correction = ops.cast(padded_size, "float32") / row_count

    # `compute_loss` counts the padding in the means that it tracks too. So they are taken for this batch alone,
    # and then added to the running means with the right weight.
    trackers = loss_trackers(model)
    with StateScope(model, state) as scope:
        for tracker in trackers:
            tracker.reset_state()
        predictions = model(batch.x, training=training)
        sample_weight = _zero_for_padding(batch.sample_weight, is_real)
        loss = model.compute_loss(batch.x, batch.y, predictions, sample_weight, training)
        trackers[0].update_state(loss)
        batch_means = [tracker.result() * correction for tracker in trackers]
    state = scope.new_state()._replace(metrics=state.metrics)

    with StateScope(model, state) as scope:
        for tracker, batch_mean in zip(trackers, batch_means, strict=True):
            tracker.update_state(batch_mean, sample_weight=row_count)
        masked_predictions = keras.tree.map_structure(MaskRows(is_real), predictions)
        model.compute_metrics(batch.x, batch.y, masked_predictions)
    return loss * correction, scope.new_state()


def loss_trackers(model: keras.Model) -> list[keras.metrics.Mean]:
    """The running means of the total loss, which comes first, and of its parts: each output's, and the penalty."""
    return [metric for metric in model.metrics if type(metric) is keras.metrics.Mean]


def _zero_for_padding(sample_weight: PerOutput | None, is_real: Tensor) -> PerOutput:
    zero_or_one = ops.cast(is_real, "float32")
    if sample_weight is None:
        return zero_or_one
    return keras.tree.map_structure(lambda weights: ops.einsum("b...,b->b...", weights, zero_or_one), sample_weight)


class MaskRows(keras.layers.Layer):
    """Gives a tensor a Keras mask. Unweighted metrics ignore sample weights, but take a mask as zero weights."""

    def __init__(self, is_real: Tensor) -> None:
        super().__init__(name="mask_rows", autocast=False)
        self.is_real = is_real

    def call(self, inputs: Tensor) -> Tensor:
        return ops.copy(inputs)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None = None) -> Tensor:
        return self.is_real
