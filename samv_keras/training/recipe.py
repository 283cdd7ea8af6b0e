"""The steps around `fit`: pre-train, distil, and train until the validation rows stop improving."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import keras

from samv_keras.data.dataset import MultiViewData
from samv_keras.errors import InputError
from samv_keras.model.model import SAMVModel
from samv_keras.training.distillation import distill, teacher_capacity
from samv_keras.training.pretraining import pretrain_or_recall

# Called as (stage, epochs done, most epochs, logs), first with 0 and then after each epoch.
Progress = Callable[[str, int, int, Mapping[str, float]], None]


class KeepBest(keras.callbacks.Callback):
    """Early stopping on validation accuracy, with the loss to break ties, which few rows make common."""

    def __init__(self, patience: int) -> None:
        super().__init__()
        self.patience = patience
        self.best: tuple[int, list[Any]] | None = None  # Set in one step, so that Ctrl-C cannot part the two.
        self._rank = (-math.inf, -math.inf)
        self._lowest_loss, self._last_gain = math.inf, 0

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        loss, rank = logs["val_loss"], (logs["val_accuracy"], -logs["val_loss"])
        if not math.isfinite(loss):
            self.model.stop_training = True
            return
        if rank[0] > self._rank[0] or loss < self._lowest_loss:
            self._lowest_loss, self._last_gain = min(loss, self._lowest_loss), epoch
        if rank > self._rank:
            self._rank, self.best = rank, (epoch + 1, self.model.get_weights())
        if epoch - self._last_gain >= self.patience:
            self.model.stop_training = True


def run_recipe(
    model: SAMVModel,
    train: MultiViewData,
    validation: MultiViewData | None,
    progress: Progress | None = None,
    memory: dict[str, Any] | None = None,
    sample_weight: Any = None,
    last_epoch: int | None = None,
) -> tuple[list[dict[str, float]], dict[str, Any]]:
    """Leaves the model at its best epoch, after Ctrl-C too. Returns each epoch's logs, and how training ended.

    `memory` keeps work that a later call on the same rows, with the same seed, can use again. With no
    `validation`, training on the labels goes on to `last_epoch`, counted from the start of distillation.
    """
    config, keeper, interrupted = model.config, KeepBest(model.config.patience), False
    history: list[dict[str, float]] = []
    if config.pretrain_epochs:
        reports = _report(progress, "Pre-training", config.pretrain_epochs)
        pretrain_or_recall(model, train, {} if memory is None else memory, reports)
    record = keras.callbacks.LambdaCallback(on_epoch_end=lambda at, logs: history.append({"epoch": at + 1, **logs}))
    try:
        if epochs := min(config.distill_epochs, config.epochs):
            callbacks = [record, *_report(progress, "Distilling", epochs)]
            distill(model, train, validation, epochs=epochs, sample_weight=sample_weight, callbacks=callbacks)
        if needs_labels(model, len(train)):
            if history and validation is not None:  # The distilled weights stay unless the labels improve on them.
                keeper.set_model(model)
                keeper.on_epoch_end(len(history) - 1, history[-1])
            last = last_epoch or len(history) + config.epochs
            callbacks = [record, *([] if validation is None else [keeper]), *_report(progress, "Training", last)]
            rest: dict[str, Any] = {"initial_epoch": len(history), "epochs": last, "callbacks": callbacks, "verbose": 0}
            model.fit(train, validation_data=validation, sample_weight=sample_weight, **rest)
    except KeyboardInterrupt:
        if not history:
            raise
        interrupted = True
    best_epoch = len(history)
    if keeper.best is not None:
        best_epoch, weights = keeper.best
        model.set_weights(weights)
    elif not all(map(math.isfinite, history[-1].values())):
        raise InputError(f"Training diverged. Try a learning_rate below {config.learning_rate:g}.")
    return history, {"epochs": len(history), "best_epoch": best_epoch, "interrupted": interrupted}


def needs_labels(model: SAMVModel, rows: int) -> bool:
    """Whether the recipe trains on the labels: there is no teacher, or it can read only a sample of these rows."""
    return not model.config.distill_epochs or rows > teacher_capacity(model)


def _report(progress: Progress | None, stage: str, epochs: int) -> list[keras.callbacks.Callback]:
    if progress is None:
        return []
    progress(stage, 0, epochs, {})
    return [keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: progress(stage, epoch + 1, epochs, logs))]
