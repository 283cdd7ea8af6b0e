"""Which callbacks need to be called on every single batch."""

import sys
from typing import Any

from keras import callbacks as stock

BATCH_HOOKS = [f"on_{kind}batch_{edge}" for kind in ("", "train_", "test_") for edge in ("begin", "end")]


def has_batch_hooks(callback: Any) -> bool:
    return not all(_inherits(callback, hook, [stock.Callback]) for hook in BATCH_HOOKS)


def needs_every_batch(callback: Any) -> bool:
    harmless = [stock.Callback, *_working_by_epoch(callback)]
    return not all(_inherits(callback, hook, harmless) for hook in BATCH_HOOKS)


def _inherits(instance: Any, method: str, classes: list[type]) -> bool:
    """False for an override in a subclass, or on the instance as LambdaCallback sets them."""
    function = getattr(getattr(instance, method), "__func__", None)
    return any(function is getattr(cls, method) for cls in classes)


def _working_by_epoch(callback: Any) -> list[type]:
    """Classes whose batch hooks, as this callback is set up, do nothing or can be called now and then."""
    classes = [stock.ProgbarLogger, stock.TerminateOnNaN]
    if getattr(callback, "save_freq", None) == "epoch":
        classes.append(stock.ModelCheckpoint)
    # TensorBoard keeps `profile_batch` under no public name. Should this one go, it takes Keras's own loop.
    if getattr(callback, "update_freq", None) == "epoch" and not getattr(callback, "_should_trace", True):
        classes.append(stock.TensorBoard)
    if type(callback).__name__ == "TunerCallback" and "keras_tuner" in sys.modules:
        tuner = [sys.modules["keras_tuner"].Tuner]
        if all(_inherits(callback.tuner, hook, tuner) for hook in ("on_batch_begin", "on_batch_end")):
            classes.append(type(callback))
    return classes
