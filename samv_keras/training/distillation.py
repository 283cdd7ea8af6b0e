"""Knowledge distillation: training the network on a teacher's scores. docs/accuracy.md gives the evidence for it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import numpy.typing as npt
from keras.callbacks import Callback, History

from samv_data import checks
from samv_data.dataset import MultiViewData, has_label, split_groups
from samv_data.errors import InputError
from samv_keras.model.builder import make_optimizer
from samv_keras.model.encoders import dense_views
from samv_keras.model.fitting import fit_model
from samv_keras.model.fitting.replicas import strategy_scope
from samv_keras.model.model import SAMVModel, Verbosity, check_model
from samv_keras.model.rows import LabelledData, Rows, unpack_labelled
from samv_keras.model.schedules import schedule_callbacks
from samv_keras.training.callbacks import LinearDecay, ValidationMetric
from samv_keras.training.projection import project_rows
from samv_keras.training.student import Student
from samv_keras.training.teaching import fit_teacher, labelled_synthetic_rows

DEFAULT_EPOCHS = 50
ROWS_PER_EPOCH = 4096
USES_PER_ROW = 8  # Synthetic rows are made once, as a pool from which each is drawn about this often.
WARMUP_EPOCHS = 2
EPOCHS_BETWEEN_VALIDATIONS = 5  # Nothing is selected on them, and they are not compiled.
# The teacher's scores are far less noisy than labels, so they bear larger batches and a higher learning rate.
BATCH_SIZE_FACTOR = 4
LEARNING_RATE_FACTOR = 3.0
# Trees are a rougher function than kernels. The student needs more distinct rows, and smaller steps keep its attention
# from saturating.
SYNTHETIC_ROWS_PER_ROW_OF_TREES = 6
MAX_ROWS_PER_EPOCH = 25_000
LEARNING_RATE_FACTOR_FOR_TREES = 1.5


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
    """Trains the model, in place, to predict as a teacher would: kernel ridge regressions and any boosted trees.

    The optimizer is not touched, and the model holds no training row afterwards. Sequences, images and views
    with an encoder of your own count as absent, so their encoders stay untrained: call `fit` next.

    Args:
        model: A model from `build_model`.
        train: A MultiViewData, or (views, y). Past 4,000 rows only trees read them all: else call `fit` next.
        validation_data: Rows in the same form that help to weigh the teacher's members. They are not trained on.
        epochs: Each draws 4,096 rows from a pool of synthetic ones. By default it ends once the model agrees with the
            teacher to within its `distill_tolerance`, and at the latest after its `distill_epochs`, or 50 if that is 0.
        sample_weight: One weight a training row.
        verbose: As in `fit`.
        callbacks: As in `fit`. Their `model` is a stand-in with narrower inputs.

    Returns:
        A History whose "loss" is the squared error of the scores. "val_loss" and the model's metric, such as
        "val_accuracy", are there for every fifth epoch and the last.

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
    return distill_rows(model, rows, labelled_groups(train), validation, epochs, tolerance, callbacks or [], verbose)


def labelled_groups(data: LabelledData) -> np.ndarray | None:
    """The group of each labelled row, if the data has groups or duplicates."""
    if isinstance(data, MultiViewData) and (groups := split_groups(data)) is not None:
        return groups[has_label(data)]
    return None


def distill_rows(
    model: SAMVModel,
    train: Rows,
    groups: np.ndarray | None,
    validation: Rows | None,
    epochs: int,
    tolerance: float,
    callbacks: Sequence[Callback],
    verbose: Verbosity = 0,
) -> History:
    """Fits the teacher, trains a student on synthetic rows that it labels, and copies the student to the model."""
    config = model.config
    rng = np.random.default_rng(config.seed)
    fitted = fit_teacher(model, train, groups, validation, rng)
    model.clear_calibration()
    model.adapt_outputs(fitted.train.labels)  # The teacher's scores are on the scale of the rows that it read.

    rows_per_epoch = ROWS_PER_EPOCH
    pool_size = epochs * ROWS_PER_EPOCH // USES_PER_ROW
    rate_factor = LEARNING_RATE_FACTOR
    if fitted.teacher.trees:
        rows_per_epoch = int(np.clip(len(fitted.sources) // 2, ROWS_PER_EPOCH, MAX_ROWS_PER_EPOCH))
        pool_size = min(max(pool_size, SYNTHETIC_ROWS_PER_ROW_OF_TREES * len(fitted.sources)), epochs * rows_per_epoch)
        rate_factor = LEARNING_RATE_FACTOR_FOR_TREES

    with strategy_scope(model):
        student = Student(model, fitted.projections)
        optimizer = make_optimizer(replace(config, learning_rate=rate_factor * config.learning_rate))
        student.scores_model.compile(optimizer, "mse")
    synthetic = labelled_synthetic_rows(fitted, student, pool_size, rng)
    batch_size = min(BATCH_SIZE_FACTOR * config.batch_size, len(synthetic))
    batches_per_epoch = max(min(rows_per_epoch, len(synthetic)) // batch_size, 1)

    student_callbacks: list[Callback] = [LinearDecay(epochs, WARMUP_EPOCHS, tolerance * fitted.teacher.noise_variance)]
    if fitted.validation is not None:
        inputs = student.inputs(project_rows(fitted.projections, fitted.validation))
        projected = replace(fitted.validation, views=inputs)
        student_callbacks.append(ValidationMetric(model, projected, EPOCHS_BETWEEN_VALIDATIONS, student.network))
    student_callbacks += schedule_callbacks(student.scores_model.optimizer, has_validation=False)
    try:
        return fit_model(
            student.scores_model,
            synthetic,
            batch_size=batch_size,
            epoch_rows=batches_per_epoch * batch_size,
            epochs=epochs,
            seed=config.seed,
            verbose=verbose,
            callbacks=[*student_callbacks, *callbacks],
        )
    finally:  # After Ctrl-C too.
        student.copy_weights_back()
