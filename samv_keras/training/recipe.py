"""The steps around `fit`: pre-train, then train until the validation rows stop improving."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import keras

from samv_keras.data.dataset import MultiViewData
from samv_keras.errors import InputError
from samv_keras.model.model import SAMVModel
from samv_keras.training.pretraining import pretrain_or_recall

# Called as (stage, epochs done, most epochs, logs), first with 0 and then after each epoch.
Progress = Callable[[str, int, int, Mapping[str, float]], None]


class KeepBest(keras.callbacks.Callback):
    """Early stopping on validation accuracy, with the loss to break ties, which few rows make common."""

    def __init__(self, patience: int) -> None:
        super().__init__()
        self.patience = patience
        self.history: list[dict[str, float]] = []
        self.best: tuple[int, list[Any]] | None = None  # Set in one step, so that Ctrl-C cannot part the two.
        self._rank = (-math.inf, -math.inf)
        self._lowest_loss, self._last_gain = math.inf, 0

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.history.append({"epoch": epoch + 1, **logs})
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
    validation: MultiViewData,
    progress: Progress | None = None,
    memory: dict[str, Any] | None = None,
) -> tuple[list[dict[str, float]], dict[str, Any]]:
    """Leaves the model at its best epoch, after Ctrl-C too. Returns each epoch's logs, and how training ended.

    `memory` keeps work that a later call on the same rows, with the same seed, can use again.
    """
    config, memory = model.config, {} if memory is None else memory
    if config.pretrain_epochs:
        pretrain_or_recall(model, train, memory, _report(progress, "Pre-training", config.pretrain_epochs))
    keeper, interrupted = KeepBest(config.patience), False
    callbacks = [keeper, *_report(progress, "Training", config.epochs)]
    try:
        model.fit(train, validation_data=validation, epochs=config.epochs, callbacks=callbacks, verbose=0)
    except KeyboardInterrupt:
        if keeper.best is None:
            raise
        interrupted = True
    if keeper.best is None:
        raise InputError(f"Training diverged at once. Try a learning_rate below {config.learning_rate:g}.")
    best_epoch, weights = keeper.best
    model.set_weights(weights)
    return keeper.history, {"epochs": len(keeper.history), "best_epoch": best_epoch, "interrupted": interrupted}


def _report(progress: Progress | None, stage: str, epochs: int) -> list[keras.callbacks.Callback]:
    if progress is None:
        return []
    progress(stage, 0, epochs, {})
    return [keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: progress(stage, epoch + 1, epochs, logs))]
