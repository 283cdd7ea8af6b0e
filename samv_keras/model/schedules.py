"""Learning-rate schedules by name. They count epochs, whatever the batch size."""

import math
from typing import Any

import keras
import numpy as np

from samv_keras.saving import saveable

SCHEDULES = ("constant", "exponential", "cosine", "plateau")


@saveable
class ScheduledAdam(keras.optimizers.Adam):
    """Adam that knows its schedule and its place in it, so that both are saved and outlast a call of `fit`.

    The rate stays a plain variable that is multiplied after each epoch. A user's own callback can therefore change it
    too, and all schedules share one compiled step.
    """

    learning_rate: Any  # Keras's property: it is read as a variable, and set from a float.

    def __init__(
        self, schedule: str, decay_epochs: int, decay_rate: float, warmup_epochs: int, plateau_epochs: int, **adam: Any
    ) -> None:
        super().__init__(**adam)
        self.schedule = schedule
        self.decay_epochs = decay_epochs
        self.decay_rate = decay_rate
        self.warmup_epochs = warmup_epochs
        self.plateau_epochs = plateau_epochs
        self.decays_every_weight = True
        # The epochs done, the best loss so far (0 for none), and the epochs since that loss.
        self.place = self.add_variable((3,), name="place", aggregation="only_first_replica")

    def exclude_from_weight_decay(self, *args: Any, **kwargs: Any) -> None:
        """Keras has no public way to ask whether this was called, which the compiled step must know."""
        super().exclude_from_weight_decay(*args, **kwargs)
        self.decays_every_weight = False

    @property
    def epochs_done(self) -> int:
        return int(self.place.numpy()[0])

    def rate_factor(self, epoch: int) -> float:
        """The share of the full learning rate in this epoch, counted from 0."""
        if self.schedule == "exponential":
            return self.decay_rate ** (epoch / self.decay_epochs)
        if self.schedule != "cosine":
            return 1.0
        if epoch < self.warmup_epochs:
            return (epoch + 1) / (self.warmup_epochs + 1)
        progress = min((epoch - self.warmup_epochs) / self.decay_epochs, 1)
        return self.decay_rate + (1 - self.decay_rate) * (1 + math.cos(math.pi * progress)) / 2

    def end_epoch(self, loss: float | None) -> None:
        """Sets the learning rate of the next epoch."""
        epoch, best_loss, epochs_waited = self.place.numpy().tolist()
        change = self.rate_factor(int(epoch) + 1) / max(self.rate_factor(int(epoch)), 1e-300)
        if self.schedule == "plateau" and loss is not None:
            epochs_waited += 1
            if loss < best_loss or not best_loss:
                best_loss, epochs_waited = loss, 0
            if epochs_waited >= self.plateau_epochs:
                change, epochs_waited = self.decay_rate, 0
        self.place.assign(np.array([epoch + 1, best_loss, epochs_waited], "float32"))
        if change != 1:
            self.learning_rate = float(self.learning_rate.numpy()) * change

    def get_config(self) -> dict[str, Any]:
        names = ("schedule", "decay_epochs", "decay_rate", "warmup_epochs", "plateau_epochs")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


class FollowSchedule(keras.callbacks.Callback):
    """Moves a ScheduledAdam on after each epoch, and logs the rate that the epoch used."""

    def __init__(self, optimizer: ScheduledAdam, monitor: str) -> None:
        super().__init__()
        self.optimizer = optimizer
        self.monitor = monitor

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        logs["learning_rate"] = float(self.optimizer.learning_rate.numpy())
        self.optimizer.end_epoch(logs.get(self.monitor))


def schedule_callbacks(optimizer: keras.optimizers.Optimizer, has_validation: bool) -> list[keras.callbacks.Callback]:
    """What drives the model's own schedule. Nothing for a user's optimizer, which is never altered."""
    scheduled = _scheduled(optimizer)
    return [FollowSchedule(scheduled, "val_loss" if has_validation else "loss")] if scheduled else []


def advance_schedule(optimizer: keras.optimizers.Optimizer, epoch: int) -> None:
    """Moves the model's own schedule on to this epoch, if it stands at an earlier one."""
    if scheduled := _scheduled(optimizer):
        for _ in range(scheduled.epochs_done, epoch):
            scheduled.end_epoch(loss=None)


def _scheduled(optimizer: keras.optimizers.Optimizer) -> ScheduledAdam | None:
    inner = getattr(optimizer, "inner_optimizer", optimizer)  # Mixed float16 wraps it.
    return inner if isinstance(inner, ScheduledAdam) and inner.schedule != "constant" else None
