"""Which callbacks must be called on every single batch. The compiled loop cannot serve those."""

import sys

from keras.callbacks import Callback, ModelCheckpoint, ProgbarLogger, TensorBoard, TerminateOnNaN

BATCH_HOOKS = (
    "on_batch_begin",
    "on_batch_end",
    "on_train_batch_begin",
    "on_train_batch_end",
    "on_test_batch_begin",
    "on_test_batch_end",
)


def has_batch_hooks(callback: Callback) -> bool:
    return not all(_is_inherited(callback, hook, [Callback]) for hook in BATCH_HOOKS)


def needs_every_batch(callback: Callback) -> bool:
    classes = [Callback, *_classes_that_may_skip_batches(callback)]
    return not all(_is_inherited(callback, hook, classes) for hook in BATCH_HOOKS)


def _is_inherited(instance: object, method: str, classes: list[type]) -> bool:
    """Whether the method is that of one of these classes: not a subclass's, nor set as LambdaCallback sets it."""
    function = getattr(getattr(instance, method), "__func__", None)
    return any(function is getattr(cls, method) for cls in classes)


def _classes_that_may_skip_batches(callback: Callback) -> list[type]:
    """Those whose batch hooks, as this callback is set up, do nothing or can be called only now and then."""
    classes = [ProgbarLogger, TerminateOnNaN]
    if getattr(callback, "save_freq", None) == "epoch":
        classes.append(ModelCheckpoint)
    # TensorBoard keeps `profile_batch` under no public name. Should this one go, it takes Keras's own loop.
    profiles = getattr(callback, "_should_trace", True)
    if getattr(callback, "update_freq", None) == "epoch" and not profiles:
        classes.append(TensorBoard)
    if _is_idle_tuner_callback(callback):
        classes.append(type(callback))
    return classes


def _is_idle_tuner_callback(callback: Callback) -> bool:
    """KerasTuner adds a callback to every `fit`. It passes each batch to the tuner, which by default ignores it."""
    if type(callback).__name__ != "TunerCallback" or "keras_tuner" not in sys.modules:
        return False
    stock_tuner = sys.modules["keras_tuner"].Tuner
    return all(_is_inherited(callback.tuner, hook, [stock_tuner]) for hook in ("on_batch_begin", "on_batch_end"))
