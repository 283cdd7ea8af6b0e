"""The loop over epochs, with Keras's callbacks, for steps that Keras's own `fit` does not run."""

from collections.abc import Callable
from typing import Any, Protocol

import keras

from samv_keras.model.fitting.hooks import has_batch_hooks

Logs = dict[str, Any]


class Steps(Protocol):
    """One pass over training or validation batches."""

    @property
    def count(self) -> int | None:
        """The number of batches, if it is known."""

    def run(self, begin: Callable[[int], None], end: Callable[[int, Logs], None]) -> Logs:
        """Calls `begin` and `end` with a batch's number around each piece of work, and returns the metrics."""


def run_epochs(
    model: keras.Model,
    train: Steps,
    validation: Steps | None,
    callbacks: list[keras.callbacks.Callback],
    *,
    epochs: int,
    initial_epoch: int,
    validation_freq: Any,
    verbose: Any,
) -> keras.callbacks.History:
    settings = {"verbose": verbose, "epochs": epochs, "steps": train.count}
    hooks = keras.callbacks.CallbackList(callbacks, add_history=True, add_progbar=verbose != 0, model=model, **settings)
    listening = any(has_batch_hooks(callback) for callback in hooks.callbacks)
    train_hooks = (hooks.on_train_batch_begin, hooks.on_train_batch_end) if listening else (_ignore, _ignore)
    test_hooks = (hooks.on_test_batch_begin, hooks.on_test_batch_end) if listening else (_ignore, _ignore)
    model.stop_training = False
    hooks.on_train_begin()
    logs = None
    for epoch in range(initial_epoch, min(epochs, keras.config.max_epochs() or epochs)):
        hooks.on_epoch_begin(epoch)
        logs = train.run(*train_hooks)
        due = epoch + 1 in validation_freq if isinstance(validation_freq, list) else (epoch + 1) % validation_freq == 0
        if validation is not None and due:
            hooks.on_test_begin()
            scores = validation.run(*test_hooks)
            hooks.on_test_end(scores)
            logs |= {f"val_{name}": score for name, score in scores.items()}
        hooks.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    if epochs > 0:
        model.optimizer.finalize_variable_values(model.trainable_weights)
    hooks.on_train_end(logs)
    return model.history


def _ignore(*_: Any) -> None:
    """In place of hooks that no callback has: Keras's dispatch alone shows in an epoch of a few milliseconds."""


def plain_logs(logs: Logs) -> Logs:
    """Numbers for tensors, in the order that Keras reports them."""
    values = {name: logs[name].numpy() for name in sorted(logs)}
    return {name: value.item() if value.size == 1 else value for name, value in values.items()}
