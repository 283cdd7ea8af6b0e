"""The option `metric` in the logs of `fit`, so that a callback can watch it."""

import inspect
import itertools
import math
from collections.abc import Mapping
from functools import cached_property

import keras
import numpy as np
from keras import ops

from samv_data.schema import Schema
from samv_keras.heads.base import Head, LabelledPredictions
from samv_keras.model.config import Config
from samv_keras.model.inference import predict_rows
from samv_keras.model.network import Network
from samv_keras.model.rows import Rows, Stream


def row_losses(network: Network, labels: list[np.ndarray], predictions: list[np.ndarray]) -> np.ndarray:
    """(samples,): the default losses of these labels and predictions, summed over the targets."""
    total = np.zeros(len(labels[0]))
    for output, y, predicted in zip(network.outputs, labels, predictions, strict=True):
        loss, layer, y = output.head.loss(), output.output_layer, ops.convert_to_tensor(y)
        unreduced = loss.call if isinstance(loss, keras.losses.Loss) else keras.losses.get(loss)
        losses = ops.convert_to_numpy(unreduced(*layer.loss_inputs(loss, y, ops.convert_to_tensor(predicted))))
        known = layer.loss_weights(y)
        total += losses.reshape(len(total), -1).mean(axis=1) * (1 if known is None else ops.convert_to_numpy(known))
    return total


def chosen_metric(head: Head, config: Config, y: np.ndarray, predictions: np.ndarray) -> float:
    """The option `metric` of these predictions."""
    return with_fitted_threshold(head, config, y, predictions).metric(head.resolve_metric(config.metric))


def with_fitted_threshold(head: Head, config: Config, y: np.ndarray, predictions: np.ndarray) -> LabelledPredictions:
    """The predictions, decided by the threshold that calibrating on them would give."""
    metric, known = head.resolve_metric(config.metric), head.target.is_labelled(y)
    calibration = head.fit_threshold(predictions[known], y[known], metric, config.threshold) if known.any() else {}
    return LabelledPredictions.of(head, y, predictions, calibration)


def metric_callbacks(
    network: Network, schema: Schema, config: Config, validation: Rows | Stream | None, steps: int | None
) -> list[keras.callbacks.Callback]:
    """A generator cannot be read a second time."""
    if validation is None or inspect.isgenerator(validation):
        return []
    return [MetricLogger(network, schema, config, validation, steps)]


class MetricLogger(keras.callbacks.Callback):
    """Scores all validation rows at once, since a metric such as the AUROC is no mean over batches."""

    def __init__(
        self, network: Network, schema: Schema, config: Config, validation: Rows | Stream, steps: int | None
    ) -> None:
        super().__init__()
        self.head = network.outputs[0].head
        self.network = network
        self.task = schema.task
        self.config = config
        self.validation = validation
        self.steps = steps

    @cached_property
    def predictor(self) -> keras.Model:
        return self.network.submodel(self.network.outputs[0].predictions)

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        name = f"val_{self.head.resolve_metric(self.config.metric)}"
        if "val_loss" not in logs or math.isfinite(logs.get(name, math.nan)):
            return
        y, predictions = self._labels_and_predictions()
        diverged = not np.isfinite(predictions).all()
        logs[name] = math.nan if diverged else chosen_metric(self.head, self.config, self.head.encoded(y), predictions)

    def _labels_and_predictions(self) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(self.validation, Rows):
            return self.task.split(self.validation.labels)[0], predict_rows(self.predictor, self.validation)[0]
        labels, predictions = [], []
        for batch in itertools.islice(self.validation, self.steps):
            x, y, _ = keras.utils.unpack_x_y_sample_weight(batch)
            labels.append(np.asarray(y[self.head.target.name] if isinstance(y, Mapping) else y))
            predictions.append(ops.convert_to_numpy(self.predictor(x, training=False)))
        return np.concatenate(labels), np.concatenate(predictions)
