"""The loop over epochs, with Keras's callbacks, for the passes that Keras's own `fit` does not run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import keras
import numpy as np

from samv_keras.masking import Tensor
from samv_keras.model.fitting.hooks import has_batch_hooks

Logs = dict[str, Any]  # As Keras's callbacks take them: numbers mostly, but a metric may give an array.


class BatchHooks(NamedTuple):
    """Called with a batch's number before and after each piece of work, which may be many batches."""

    begin: Callable[[int], None]
    end: Callable[[int, Logs], None]


NO_HOOKS = BatchHooks(begin=lambda batch: None, end=lambda batch, logs: None)


class Pass(Protocol):
    """One pass over the training or the validation batches."""

    @property
    def batch_count(self) -> int | None:
        """None if it is not known."""

    def run(self, hooks: BatchHooks) -> Logs:
        """Takes the steps, and returns the metrics of the whole pass."""


@dataclass(frozen=True)
class EpochOptions:
    """These arguments of Keras's `fit`."""

    epochs: int
    initial_epoch: int
    validation_freq: int | list[int]
    verbose: int | str

    def validates_after(self, epoch: int) -> bool:
        if isinstance(self.validation_freq, list):
            return epoch + 1 in self.validation_freq
        return (epoch + 1) % self.validation_freq == 0


def run_epochs(
    model: keras.Model,
    train: Pass,
    validation: Pass | None,
    callbacks: list[keras.callbacks.Callback],
    options: EpochOptions,
) -> keras.callbacks.History:
    """What Keras's `fit` does around its steps, in the same order."""
    callback_list = keras.callbacks.CallbackList(
        callbacks,
        add_history=True,
        add_progbar=options.verbose != 0,
        model=model,
        verbose=options.verbose,
        epochs=options.epochs,
        steps=train.batch_count,
    )
    if any(has_batch_hooks(callback) for callback in callback_list.callbacks):
        train_hooks = BatchHooks(callback_list.on_train_batch_begin, callback_list.on_train_batch_end)
        validation_hooks = BatchHooks(callback_list.on_test_batch_begin, callback_list.on_test_batch_end)
    else:  # Keras's dispatch alone would show in an epoch of a few milliseconds.
        train_hooks = validation_hooks = NO_HOOKS

    model.stop_training = False
    callback_list.on_train_begin()
    logs = None
    epochs = min(options.epochs, keras.config.max_epochs() or options.epochs)
    for epoch in range(options.initial_epoch, epochs):
        callback_list.on_epoch_begin(epoch)
        logs = train.run(train_hooks)
        if validation is not None and options.validates_after(epoch):
            callback_list.on_test_begin()
            validation_logs = validation.run(validation_hooks)
            callback_list.on_test_end(validation_logs)
            logs |= {f"val_{name}": value for name, value in validation_logs.items()}
        callback_list.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    if epochs > 0:
        model.optimizer.finalize_variable_values(model.trainable_weights)
    callback_list.on_train_end(logs)
    return model.history


def plain_logs(metrics: Mapping[str, Tensor]) -> Logs:
    """Python numbers for tensors, in the order that Keras reports them."""
    arrays = {name: np.asarray(metrics[name]) for name in sorted(metrics)}
    return {name: array.item() if array.size == 1 else array for name, array in arrays.items()}
