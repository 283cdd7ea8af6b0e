"""fit_recipe: the one way in which the package trains a model.

An estimator, a run, a fold of a cross-validation, a method of a comparison and a trial of a search all call it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from samv_data.dataset import MultiViewData
from samv_data.errors import InputError
from samv_keras.heads.output_layers import Calibration
from samv_keras.model.builder import build_from_plan
from samv_keras.model.config import Config
from samv_keras.model.encoders import dense_views
from samv_keras.model.model import SAMVModel
from samv_keras.model.plan import ModelPlan, plan_model
from samv_keras.model.rows import Rows, labelled_rows
from samv_keras.training.calibration import fit_calibration, set_fixed_threshold
from samv_keras.training.callbacks import EarlyStoppingOnMetric, EpochRecorder, Logs, ValidationMetric
from samv_keras.training.distillation import distill_rows, labelled_groups
from samv_keras.training.pretraining import PretrainingCache
from samv_keras.training.progress import Progress, begin_stage, no_progress
from samv_keras.training.teaching import teacher_capacity


@dataclass(frozen=True)
class Selection:
    """What the validation rows chose in one fit. A refit, which has no validation rows, takes it over.

    Attributes:
        best_epoch: The epoch whose weights were kept, counted from 1 through distillation and then the labels.
        trained_on_labels: Whether the fit went on to the labels, so that `best_epoch` says how long to train on them.
        calibrations: One for each target.
    """

    best_epoch: int
    trained_on_labels: bool
    calibrations: list[Calibration]


@dataclass(frozen=True, eq=False)
class FitResult:
    """A trained model, each epoch's logs, and whether Ctrl-C cut the training short."""

    model: SAMVModel
    history: list[Logs]
    selection: Selection
    interrupted: bool


def fit_recipe(
    train: MultiViewData,
    validation: MultiViewData | None,
    config: Config,
    *,
    sample_weight: np.ndarray | None = None,
    progress: Progress = no_progress,
    always_train_on_labels: bool = False,
    last_epoch: int | None = None,
    initialize: Callable[[SAMVModel], None] | None = None,
    pretraining_cache: PretrainingCache | None = None,
) -> FitResult:
    """Builds a model and runs the steps that the config asks for: pre-train, distil, train on the labels, calibrate.

    The model is left at its best epoch. That holds after Ctrl-C too, once an epoch has ended, so a caller that must
    not go on with half a fit has to check `interrupted`.

    Args:
        train: The only rows that anything is learned from.
        validation: They stack the teacher's members, select the epoch, and calibrate.
        sample_weight: One for each training row.
        always_train_on_labels: Go on to the labels even if the teacher has read every row and view.
        last_epoch: Where training on the labels ends, counted as `Selection.best_epoch` is.
        initialize: Changes the new model's weights before any training.
        pretraining_cache: One that other fits on the same rows share.
    """
    plan = plan_model(train, config)
    config = plan.config
    model = build_from_plan(plan)
    if initialize:
        initialize(model)
    train_rows = _weighted_rows(model, train, sample_weight)
    validation_rows = None if validation is None else _weighted_rows(model, validation)
    has_dense_views = bool(dense_views(model.schema.views, config))
    train_on_labels = always_train_on_labels or needs_label_training(plan)

    if config.pretrain_epochs and has_dense_views:
        cache = pretraining_cache or PretrainingCache()
        cache.pretrain(model, train, [begin_stage(progress, "Pre-training", config.pretrain_epochs)])

    recorder, early_stopping, interrupted = EpochRecorder(), EarlyStoppingOnMetric(model), False
    try:
        if epochs := distillation_epochs(plan):
            callbacks = [recorder, begin_stage(progress, "Distilling", epochs)]
            distill_rows(model, train_rows, labelled_groups(train), validation_rows, epochs, callbacks)
        if train_on_labels:
            _train_on_labels(model, train_rows, validation_rows, recorder, early_stopping, last_epoch, progress)
    except KeyboardInterrupt:
        if not recorder.history:
            raise
        interrupted = True

    best_epoch = _restore_best_epoch(model, recorder.history, early_stopping)
    if validation_rows is None:
        set_fixed_threshold(model)
    else:
        fit_calibration(model, validation_rows, temperature=config.calibration)
    calibrations: list[Calibration] = [output.output_layer.get_calibration() for output in model.network.outputs]
    return FitResult(model, recorder.history, Selection(best_epoch, train_on_labels, calibrations), interrupted)


def distillation_epochs(plan: ModelPlan) -> int:
    """0 if there is no teacher, or no view that it can read."""
    has_dense_views = dense_views(plan.schema.views, plan.config)
    return min(plan.config.distill_epochs, plan.config.epochs) if has_dense_views else 0


def needs_label_training(plan: ModelPlan) -> bool:
    """Whether the network must train on the labels: there is no teacher, or it reads only some views or some rows."""
    if not distillation_epochs(plan) or dense_views(plan.schema.views, plan.config) != plan.schema.names:
        return True
    return len(plan.y) > teacher_capacity(plan.schema, plan.config)


def _weighted_rows(model: SAMVModel, data: MultiViewData, sample_weight: np.ndarray | None = None) -> Rows:
    rows = labelled_rows(model.schema, data, sample_weight=sample_weight)
    return model.weighted_by_class(rows, model.config.class_weight)


def _train_on_labels(
    model: SAMVModel,
    train: Rows,
    validation: Rows | None,
    recorder: EpochRecorder,
    early_stopping: EarlyStoppingOnMetric,
    last_epoch: int | None,
    progress: Progress,
) -> None:
    """`model.fit`, whose epochs are numbered on from those of distillation."""
    epochs_done = len(recorder.history)
    last_epoch = last_epoch or epochs_done + model.config.epochs
    callbacks = [recorder]
    if validation is not None:
        callbacks = [ValidationMetric(model, validation), recorder, early_stopping]
        every_encoder_is_distilled = epochs_done and dense_views(model.schema.views, model.config) == model.schema.names
        if every_encoder_is_distilled:  # The distilled weights then stay unless the labels improve on them.
            early_stopping.on_epoch_end(epochs_done - 1, recorder.history[-1])
    callbacks.append(begin_stage(progress, "Training", last_epoch))
    model.fit(
        train, validation_data=validation, initial_epoch=epochs_done, epochs=last_epoch, callbacks=callbacks, verbose=0
    )


def _restore_best_epoch(model: SAMVModel, history: list[Logs], early_stopping: EarlyStoppingOnMetric) -> int:
    """Returns its number. Where nothing was selected, it is the last."""
    if early_stopping.best is not None:
        best_epoch, weights = early_stopping.best
        model.set_weights(weights)
        return best_epoch
    if not all(math.isfinite(history[-1].get(name, 0)) for name in ("loss", "val_loss")):
        raise InputError(f"Training diverged. Try a learning_rate below {model.config.learning_rate:g}.")
    return len(history)
