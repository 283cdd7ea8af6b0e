"""Knowledge distillation: training the network on a teacher's scores. docs/guides/recipe.md explains why."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import numpy.typing as npt
from keras.callbacks import Callback, History

from samv_data import checks
from samv_data.dataset import MultiViewData, has_label, split_groups
from samv_data.errors import InputError
from samv_data.unlabelled import unlabelled_apart_from
from samv_keras.model.binning import has_coarse_bins
from samv_keras.model.builder import make_optimizer
from samv_keras.model.encoders import dense_views
from samv_keras.model.fitting import compiling_meanwhile, fit_model
from samv_keras.model.fitting.replicas import strategy_scope
from samv_keras.model.model import SAMVModel, Verbosity, check_model
from samv_keras.model.rows import LabelledData, Rows, input_rows, unpack_labelled
from samv_keras.model.schedules import schedule_callbacks
from samv_keras.training.calibration import calibrate_by_teacher
from samv_keras.training.callbacks import LinearDecay, ValidationMetric
from samv_keras.training.projection import project_rows
from samv_keras.training.student import Student
from samv_keras.training.teaching import FittedTeacher, fill_with_synthetic_rows, fit_teacher, room_for_synthetic_rows
from samv_keras.training.tolerance import target_loss

DEFAULT_EPOCHS = 50
ROWS_PER_EPOCH = 4096
USES_PER_ROW = 8  # Synthetic rows are made once, as a pool from which each is drawn about this often.
WARMUP_EPOCHS = 2
EPOCHS_BETWEEN_VALIDATIONS = 5  # Nothing is selected on them, and they are not compiled.
# The teacher's scores are far less noisy than labels, so they bear larger batches and a higher learning rate.
BATCH_SIZE_FACTOR = 4
LEARNING_RATE_FACTOR = 3.0
# At that rate, Adam's usual long memory and unbounded weights let the attention saturate, and lose views for good.
BETA_2 = 0.95
WEIGHT_DECAY = 0.1
SYNTHETIC_ROWS_PER_SOURCE = 6
MAX_ROWS_PER_EPOCH = 25_000
# With coarse bins, each source gives only this share of the synthetic rows. They cost more, and the rest added little.
SHARE_OF_ROWS_WITH_COARSE_BINS = 0.5


def distill(
    model: SAMVModel,
    train: LabelledData,
    validation_data: LabelledData | None = None,
    *,
    epochs: int | None = None,
    sample_weight: npt.ArrayLike | None = None,
    verbose: Verbosity = 0,
    callbacks: Sequence[Callback] | None = None,
) -> History:
    """Trains the model in place by knowledge distillation, to imitate an ensemble of classical models (the teacher).

    The model's own optimizer is not used, and the model holds no training rows afterwards. The teacher cannot read
    sequences, images or views with an encoder of your own. Their encoders stay untrained, so call `fit` next.

    Args:
        model: A model from `build_model`.
        train: The training rows, as a MultiViewData or as (views, y). The teacher labels any rows that have no label.
        validation_data: Rows in the same form, which help to choose the weight of each model in the ensemble. They are
            not trained on.
        epochs: The number of epochs, each usually of 4,096 synthetic rows. By default, training ends once the model
            agrees with the teacher to within the option `distill_tolerance`. It then takes at most `distill_epochs`
            epochs, or 50 if that option is 0.
        sample_weight: A weight for each training row.
        verbose: As in `fit`.
        callbacks: As in `fit`. Their `model` is a temporary network that reads the views' principal components.

    Returns:
        A History whose "loss" is the squared difference between the model's outputs and the teacher's. It has
        "val_loss" and the model's metric, such as "val_accuracy", for every fifth epoch and the last.

    Example:
        model = samv.build_model(train)
        samv.distill(model, train, validation)
    """
    config = check_model(model).config
    if epochs is None:
        epochs, tolerance = config.distill_epochs or DEFAULT_EPOCHS, config.distill_tolerance
    else:
        epochs, tolerance = checks.integer("epochs", epochs), 0.0
    if not all(layer.trainable for layer in model.layers if layer.weights):
        raise InputError("distill trains every layer, but some are frozen. Unfreeze them, or use fit.")
    if not dense_views(model.schema.views, config):
        raise InputError("The teacher reads only tables with the dense encoder, and this model has none. Use fit.")
    rows = unpack_labelled(model.schema, train, sample_weight)
    validation = None if validation_data is None else unpack_labelled(model.schema, validation_data)
    groups, unlabelled = labelled_groups(train), unlabelled_rows(model, train, validation_data)
    return distill_rows(model, rows, groups, unlabelled, validation, epochs, tolerance, callbacks or [], verbose)


def labelled_groups(data: LabelledData) -> np.ndarray | None:
    """The group of each labelled row, if the data has groups or duplicates."""
    if isinstance(data, MultiViewData) and (groups := split_groups(data)) is not None:
        return groups[has_label(data)]
    return None


def unlabelled_rows(model: SAMVModel, train: LabelledData, validation: LabelledData | None) -> Rows | None:
    """The training rows with no label that have nothing to do with the validation rows. None if there are none."""
    if not isinstance(train, MultiViewData) or has_label(train).all():
        return None
    rows = unlabelled_apart_from(train, validation if isinstance(validation, MultiViewData) else None)
    with warnings.catch_warnings(action="ignore"):  # They may hold categories that no labelled row has.
        return input_rows(model.schema, train[rows]) if len(rows) else None


def distill_rows(
    model: SAMVModel,
    train: Rows,
    groups: np.ndarray | None,
    unlabelled: Rows | None,
    validation: Rows | None,
    epochs: int,
    tolerance: float,
    callbacks: Sequence[Callback],
    verbose: Verbosity = 0,
    fitted: FittedTeacher | None = None,
) -> History:
    """Fits a teacher unless one is given, trains a student on rows that it labels, and copies that to the model."""
    config = model.config
    rng = np.random.default_rng(config.seed)
    fitted = fitted or fit_teacher(model, train, groups, validation, rng, unlabelled)
    model.clear_calibration()
    # The teacher's scores are on the scale of the rows that it read.
    model.adapt_outputs(fitted.train.labels, fitted.teacher.left_out_scores_by_target)

    n_sources = len(fitted.sources)
    share = SHARE_OF_ROWS_WITH_COARSE_BINS if has_coarse_bins(config, model.schema) else 1
    rows_per_epoch = int(np.clip(share * n_sources // 2, ROWS_PER_EPOCH, MAX_ROWS_PER_EPOCH))
    pool_size = max(epochs * ROWS_PER_EPOCH // USES_PER_ROW, int(share * SYNTHETIC_ROWS_PER_SOURCE * n_sources))
    pool_size = min(pool_size, epochs * rows_per_epoch)

    with strategy_scope(model):
        student = Student(model, fitted.projections)
        optimizer = make_optimizer(replace(config, learning_rate=LEARNING_RATE_FACTOR * config.learning_rate))
        optimizer.beta_2, optimizer.weight_decay = BETA_2, WEIGHT_DECAY
        student.scores_model.compile(optimizer, "mse")
    synthetic = room_for_synthetic_rows(fitted, student, pool_size)
    batch_size = min(BATCH_SIZE_FACTOR * config.batch_size, len(synthetic))
    epoch_rows = batch_size * max(min(rows_per_epoch, len(synthetic)) // batch_size, 1)
    with compiling_meanwhile(student.scores_model, synthetic, batch_size, epoch_rows):
        fill_with_synthetic_rows(synthetic, fitted, student, rng)

    student_callbacks: list[Callback] = [LinearDecay(epochs, WARMUP_EPOCHS, target_loss(model, fitted, tolerance))]
    if fitted.validation is not None:
        inputs = student.inputs(project_rows(fitted.projections, fitted.validation))
        projected = replace(fitted.validation, views=inputs)
        student_callbacks.append(ValidationMetric(model, projected, EPOCHS_BETWEEN_VALIDATIONS, student.network))
    student_callbacks += schedule_callbacks(student.scores_model.optimizer, has_validation=False)
    try:
        history = fit_model(
            student.scores_model,
            synthetic,
            batch_size=batch_size,
            epoch_rows=epoch_rows,
            epochs=epochs,
            seed=config.seed,
            verbose=verbose,
            callbacks=[*student_callbacks, *callbacks],
        )
    finally:  # After Ctrl-C too.
        student.copy_weights_back()
    if validation is None and list(fitted.train.views) == model.schema.names:
        calibrate_by_teacher(model, fitted.train, fitted.teacher.left_out_scores, history.history["loss"][-1])
    return history
