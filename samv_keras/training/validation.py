"""Callbacks that score the validation rows by the model's `metric`, and keep the best epoch."""

import math
from typing import Any

import keras

from samv_keras.model.inference import predict_rows
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import Rows


class Validate(keras.callbacks.Callback):
    """Adds the metric and the loss to the logs, where Keras has not. `every` counts back from the last epoch."""

    def __init__(self, scored: SAMVModel, rows: Rows, every: int = 1) -> None:
        super().__init__()
        self.scored, self.rows, self.every = scored, rows, every

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        task, config, y = self.scored.task, self.scored.config, self.rows.y
        metric = task.metric(config.metric)
        if (self.params["epochs"] - 1 - epoch) % self.every or {f"val_{metric}", "val_loss"} <= logs.keys():
            return
        assert y is not None
        answers, loss = predict_rows(self.scored, self.rows), task.loss()
        if "val_loss" not in logs:
            losses = keras.losses.get(loss)(*self.scored.network.last.for_loss(loss, y, answers))
            logs["val_loss"] = float(keras.ops.mean(losses))
        logs[f"val_{metric}"] = math.nan
        if math.isfinite(logs["val_loss"]):  # With the threshold that these weights would be given in the end.
            decided = task.decide(answers, task.threshold(answers, y, metric, config.threshold))
            logs[f"val_{metric}"] = float(task.metrics[metric].compute(y, answers, decided))


class KeepBest(keras.callbacks.Callback):
    """Early stopping on the metric, with the loss to break ties, which few rows make common."""

    def __init__(self, model: SAMVModel) -> None:
        super().__init__()
        metric = model.task.metric(model.config.metric)
        self.patience, self.key, self.sign = model.config.patience, f"val_{metric}", model.task.metrics[metric].sign
        self.best: tuple[int, list[Any]] | None = None  # Set in one step, so that Ctrl-C cannot part the two.
        self._rank = (-math.inf, -math.inf)
        self._lowest_loss, self._last_gain = math.inf, 0

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        loss, score = logs["val_loss"], self.sign * logs.get(self.key, math.nan)
        if not math.isfinite(loss):
            self.model.stop_training = True
            return
        rank = (-math.inf if math.isnan(score) else score, -loss)
        if rank[0] > self._rank[0] or loss < self._lowest_loss:
            self._lowest_loss, self._last_gain = min(loss, self._lowest_loss), epoch
        if rank > self._rank:
            self._rank, self.best = rank, (epoch + 1, self.model.get_weights())
        if epoch - self._last_gain >= self.patience:
            self.model.stop_training = True
