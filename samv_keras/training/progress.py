"""Telling a caller how far long work has come."""

from collections.abc import Callable, Mapping

from keras.callbacks import Callback, LambdaCallback

# Called as progress(stage, done, total, logs): when a stage begins, and after each epoch, fold or trial.
Progress = Callable[[str, int, int, Mapping[str, float]], None]


def no_progress(stage: str, done: int, total: int, logs: Mapping[str, float]) -> None:
    """For a caller that does not listen."""


def begin_stage(progress: Progress, stage: str, epochs: int, epochs_done: int = 0) -> Callback:
    """Reports that the stage begins, and returns a callback that reports each of its epochs."""
    progress(stage, epochs_done, epochs, {})
    return LambdaCallback(on_epoch_end=lambda epoch, logs: progress(stage, epoch + 1, epochs, logs))
