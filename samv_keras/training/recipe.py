"""The steps around `fit`: pre-train, distil, train until the validation rows stop improving, and calibrate."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np

from samv_data.dataset import MultiViewData, has_label
from samv_data.errors import InputError
from samv_keras.model.encoders import dense_views
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import checked_weights, given_rows
from samv_keras.training.calibration import settle
from samv_keras.training.distillation import distill, teacher_capacity
from samv_keras.training.pretraining import pretrain_or_recall
from samv_keras.training.validation import KeepBest, Validate

# Called as (stage, epochs done, most epochs, logs), first with 0 and then after each epoch.
Progress = Callable[[str, int, int, Mapping[str, float]], None]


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
    config, keeper, interrupted = model.config, KeepBest(model), False
    held = None if validation is None else given_rows(model.schema, validation, row_weights(model, validation, None))
    sample_weight = row_weights(model, train, sample_weight)
    history: list[dict[str, float]] = []
    tables = dense_views(model.schema, config)
    if config.pretrain_epochs and tables:
        reports = _report(progress, "Pre-training", config.pretrain_epochs)
        pretrain_or_recall(model, train, {} if memory is None else memory, reports)
    record = keras.callbacks.LambdaCallback(on_epoch_end=lambda at, logs: history.append({"epoch": at + 1, **logs}))
    try:
        if tables and (epochs := min(config.distill_epochs, config.epochs)):
            callbacks = [record, *_report(progress, "Distilling", epochs)]
            distill(model, train, held, epochs=epochs, sample_weight=sample_weight, callbacks=callbacks)
        if needs_labels(model, len(train)):
            # The distilled weights stay unless the labels improve on them, or some encoder is still untrained.
            if history and validation is not None and tables == model.schema.names:
                keeper.set_model(model)
                keeper.on_epoch_end(len(history) - 1, history[-1])
            last = last_epoch or len(history) + config.epochs
            watch = [record] if held is None else [Validate(model, held), record, keeper]
            callbacks = [*watch, *_report(progress, "Training", last)]
            rest: dict[str, Any] = {"initial_epoch": len(history), "epochs": last, "callbacks": callbacks, "verbose": 0}
            model.fit(train, validation_data=held, sample_weight=sample_weight, **rest)
    except KeyboardInterrupt:
        if not history:
            raise
        interrupted = True
    best_epoch = len(history)
    if keeper.best is not None:
        best_epoch, weights = keeper.best
        model.set_weights(weights)
    elif not all(math.isfinite(history[-1].get(name, 0)) for name in ("loss", "val_loss")):
        raise InputError(f"Training diverged. Try a learning_rate below {config.learning_rate:g}.")
    if held is not None:
        settle(model, held, config.calibration)
    elif config.threshold != "auto":
        model.network.last.set_calibration({"threshold": config.threshold})
    return history, {"epochs": len(history), "best_epoch": best_epoch, "interrupted": interrupted}


def needs_labels(model: SAMVModel, rows: int) -> bool:
    """Whether the recipe trains on the labels: there is no teacher, or it can read only some views or rows."""
    all_tables = dense_views(model.schema, model.config) == model.schema.names
    return not (model.config.distill_epochs and all_tables) or rows > teacher_capacity(model)


def finished(ending: Mapping[str, Any]) -> None:
    """For callers that must not go on with half a fit."""
    if ending["interrupted"]:
        raise KeyboardInterrupt


def row_weights(model: SAMVModel, data: MultiViewData, sample_weight: Any) -> np.ndarray | None:
    """The sample weights times those of the option `class_weight`."""
    if model.config.class_weight is None or data.y is None:
        return sample_weight
    weights = model.task.class_weights(model.config.class_weight, model.task.adopt(data.task, data.y)) * has_label(data)
    return weights if sample_weight is None else weights * checked_weights(sample_weight, len(data))


def _report(progress: Progress | None, stage: str, epochs: int) -> list[keras.callbacks.Callback]:
    if progress is None:
        return []
    progress(stage, 0, epochs, {})
    return [keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: progress(stage, epoch + 1, epochs, logs))]
