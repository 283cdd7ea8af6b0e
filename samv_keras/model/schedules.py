"""Learning-rate schedules by name. They count epochs, whatever the batch size."""

import math
from typing import Any

import keras
import numpy as np

from samv_keras.saving import saveable

SCHEDULES = ("constant", "exponential", "cosine", "plateau")


@saveable
class ScheduledAdam(keras.optimizers.Adam):
    """Adam that knows its schedule and its place in it, so both are saved and outlast a call of `fit`.

    The rate stays a plain variable that is multiplied after each epoch, so a user's own callback can change it too.
    """

    learning_rate: Any

    def __init__(
        self, schedule: str, decay_epochs: int, decay_rate: float, warmup_epochs: int, plateau_epochs: int, **adam: Any
    ) -> None:
        super().__init__(**adam)
        self.schedule, self.decay_epochs, self.decay_rate = schedule, decay_epochs, decay_rate
        self.warmup_epochs, self.plateau_epochs = warmup_epochs, plateau_epochs
        # Epochs done, the best loss so far, and epochs since it.
        self.place = self.add_variable((3,), name="place", aggregation="only_first_replica")

    def share(self, epoch: int) -> float:
        """The share of the full rate in this epoch, counted from 0."""
        if self.schedule == "exponential":
            return self.decay_rate ** (epoch / self.decay_epochs)
        if self.schedule != "cosine":
            return 1.0
        if epoch < self.warmup_epochs:
            return (epoch + 1) / (self.warmup_epochs + 1)
        progress = min((epoch - self.warmup_epochs) / self.decay_epochs, 1)
        return self.decay_rate + (1 - self.decay_rate) * (1 + math.cos(math.pi * progress)) / 2

    def end_epoch(self, loss: float | None) -> None:
        done, best, waited = self.place.numpy().tolist()
        change = self.share(int(done) + 1) / max(self.share(int(done)), 1e-300)
        if self.schedule == "plateau" and loss is not None:
            best, waited = (loss, 0) if loss < best or not best else (best, waited + 1)
            if waited >= self.plateau_epochs:
                change, waited = self.decay_rate, 0
        self.place.assign(np.array([done + 1, best, waited], "float32"))
        if change != 1:
            self.learning_rate = float(self.learning_rate.numpy()) * change

    def get_config(self) -> dict[str, Any]:
        names = ("schedule", "decay_epochs", "decay_rate", "warmup_epochs", "plateau_epochs")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


def make_optimizer(schedule: str, learning_rate: float, **shape: Any) -> keras.optimizers.Optimizer:
    """Of one class for every schedule, so that all of them share a compiled step."""
    optimizer = ScheduledAdam(schedule, **shape)
    optimizer.learning_rate = learning_rate * optimizer.share(0)
    return optimizer


class FollowSchedule(keras.callbacks.Callback):
    """Moves a ScheduledAdam on after each epoch, and logs the rate that the epoch used."""

    def __init__(self, optimizer: ScheduledAdam, monitor: str) -> None:
        super().__init__()
        self.optimizer, self.monitor = optimizer, monitor

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["learning_rate"] = float(self.optimizer.learning_rate.numpy())
        self.optimizer.end_epoch(logs.get(self.monitor))


def schedule_callbacks(optimizer: Any, validated: bool) -> list[keras.callbacks.Callback]:
    """What drives the model's own schedule. Nothing for a user's optimizer, which is never altered."""
    inner = getattr(optimizer, "inner_optimizer", optimizer)  # Mixed float16 wraps it.
    moves = isinstance(inner, ScheduledAdam) and inner.schedule != "constant"
    return [FollowSchedule(inner, "val_loss" if validated else "loss")] if moves else []


def advance_schedule(optimizer: Any, epoch: int) -> None:
    """Moves the model's own schedule on to this epoch, if it stands at an earlier one."""
    for callback in schedule_callbacks(optimizer, validated=False):
        for _ in range(int(callback.optimizer.place.numpy()[0]), epoch):
            callback.optimizer.end_epoch(None)
