"""Training the network on a closed-form teacher's scores. docs/accuracy.md gives the method and its evidence."""

from dataclasses import replace
from typing import Any

import keras
import numpy as np
import pandas as pd

from samv_data import checks
from samv_data.dataset import MultiViewData, has_label
from samv_data.errors import InputError
from samv_data.view import View
from samv_keras.model.builder import optimizer_of
from samv_keras.model.encoders import dense_views
from samv_keras.model.fitting import fit_model
from samv_keras.model.fitting.replicas import strategy_scope
from samv_keras.model.model import SAMVModel, check_model, clear_calibration
from samv_keras.model.rows import Rows, given_rows
from samv_keras.model.schedules import schedule_callbacks
from samv_keras.training.axes import ViewAxes, as_points, fit_axes
from samv_keras.training.mixing import as_if_new, mixed_rows
from samv_keras.training.student import Student
from samv_keras.training.teacher import Points, Teacher
from samv_keras.training.validation import Validate

DEFAULT_EPOCHS = 50
FEWEST_TEACHER_ROWS, MOST_TEACHER_ROWS = 100, 4000  # Its time grows with their cube.
MOST_CELLS = 2**27  # In the teacher's scaled rows, and again in the made-up ones.
EPOCH_ROWS = 4096
USES_OF_A_ROW = 8
BLOCK_ROWS = 1024
WARMUP_EPOCHS = 2
EPOCHS_BETWEEN_SCORES = 5  # Nothing is picked on them, and they are not compiled.
# The teacher's scores are far less noisy than labels, so they bear larger batches and a higher rate.
BATCH_FACTOR, RATE_FACTOR = 4, 3


def distill(
    model: SAMVModel,
    train: Any,
    validation_data: Any = None,
    *,
    epochs: int | None = None,
    sample_weight: Any = None,
    verbose: Any = 0,
    callbacks: Any = None,
) -> keras.callbacks.History:
    """Trains the model, in place, to answer as a stack of kernel ridge models would, and discards that teacher.

    The model's optimizer is not touched, and the model holds no training row afterwards. Sequences, images and views
    with an encoder of your own count as absent, so their encoders stay untrained: call `fit` next.

    Args:
        model: A model from `build_model`.
        train: A MultiViewData, or (views, y). Past 4,000 rows the teacher reads a sample: call `fit` next.
        validation_data: Rows in the same form that help to weigh the teacher's members. They are not trained on.
        epochs: Of 4,096 made-up rows each. By default the model's `distill_epochs`, or 50 if that is 0.
        sample_weight: One weight a training row.
        verbose: As in `fit`.
        callbacks: As in `fit`. Their `model` is a stand-in with narrower inputs.

    Returns:
        A History whose "loss" is the squared error of the scores. "val_loss" and the model's metric, such as
        "val_accuracy", are there for every fifth epoch back from the last.
    """
    config = check_model(model).config
    epochs = (config.distill_epochs or DEFAULT_EPOCHS) if epochs is None else checks.integer("epochs", epochs)
    if not all(layer.trainable for layer in model.layers if layer.weights):
        raise InputError("distill trains every layer, but some are frozen. Unfreeze them, or use fit.")
    if not dense_views(model.schema, config):
        raise InputError("The teacher reads only tables with the dense encoder, and this model has none. Use fit.")
    random = np.random.default_rng(config.seed)
    teacher, axes, held = fit_teacher(model, train, validation_data, sample_weight, random)
    lesson = _lesson(teacher, axes, epochs * EPOCH_ROWS // USES_OF_A_ROW, random)
    clear_calibration(model)
    model.network.last.adapt(teacher.y)  # The teacher's scores are on the scale of its own rows.
    with strategy_scope(model):
        student = Student(model, axes)
        student.scores.compile(optimizer_of(replace(config, learning_rate=RATE_FACTOR * config.learning_rate)), "mse")
    own = [
        *(
            []
            if held is None
            else [Validate(student.twin, student.whole(student_rows(axes, *held)), EPOCHS_BETWEEN_SCORES)]
        ),
        *schedule_callbacks(student.scores.optimizer, validated=False),
        _Anneal(epochs),
    ]
    batch_size = min(BATCH_FACTOR * config.batch_size, len(lesson))
    settings: dict[str, Any] = {
        "batch_size": batch_size,
        "epoch_rows": max(min(EPOCH_ROWS, len(lesson)) // batch_size, 1) * batch_size,
    }
    try:
        own += callbacks or []
        return fit_model(
            student.scores,
            student.whole(lesson),
            seed=config.seed,
            epochs=epochs,
            verbose=verbose,
            callbacks=own,
            **settings,
        )
    finally:
        student.hand_back()


def teacher_capacity(model: SAMVModel) -> int:
    """The most training rows that the teacher reads."""
    width = sum(len(model.scaling_of(name).sources()) for name in dense_views(model.schema, model.config))
    return int(np.clip(MOST_CELLS // max(width, 1), FEWEST_TEACHER_ROWS, MOST_TEACHER_ROWS))


def fit_teacher(
    model: SAMVModel, train: Any, validation_data: Any, sample_weight: Any, random: np.random.Generator
) -> tuple[Teacher, dict[str, ViewAxes], tuple[Points, np.ndarray, Any] | None]:
    """The teacher, the axes that it reads, and the validation rows along them, with their labels and weights."""
    rows = _readable(model, given_rows(model.schema, train, sample_weight))
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights.astype("float64")
    if weights.min() < 0 or not weights.any():
        raise InputError("Expected sample weights of at least zero, and not all zero.")
    grouped = isinstance(train, MultiViewData) and train.groups is not None
    groups = pd.factorize(train.groups[has_label(train)])[0] if grouped else np.arange(len(rows))
    chosen = random.permutation(np.flatnonzero(weights))[: teacher_capacity(model)]
    rows, weights = rows.take(chosen), weights[chosen] / weights[chosen].mean()
    axes, held = fit_axes(model, rows), None
    teacher = Teacher(as_points(axes, rows), np.asarray(rows.y), model.task, weights, groups[chosen])
    if validation_data is not None:
        rows = _readable(model, given_rows(model.schema, validation_data))
        rows = rows.take(random.permutation(len(rows))[:MOST_TEACHER_ROWS]) if len(rows) > MOST_TEACHER_ROWS else rows
        held = as_points(axes, rows), np.asarray(rows.y), rows.weights
    teacher.mix(*held or ())
    return teacher, axes, held


def _readable(model: SAMVModel, rows: Rows) -> Rows:
    return replace(rows, views={name: rows.views[name] for name in dense_views(model.schema, model.config)})


def _lesson(teacher: Teacher, axes: dict[str, ViewAxes], count: int, random: np.random.Generator) -> Rows:
    """Made-up rows as the student reads them, with the teacher's scores as their targets."""
    count = min(count, MOST_CELLS // (sum(own.width for own in axes.values()) + len(teacher.prior)))
    views = {name: View(np.empty((count, own.width), "float32"), np.empty(count, bool)) for name, own in axes.items()}
    sources, scores = as_if_new(teacher.points), np.empty((count, len(teacher.prior)), "float32")
    for start in range(0, count, BLOCK_ROWS):
        points, block = mixed_rows(sources, min(BLOCK_ROWS, count - start), random), slice(start, start + BLOCK_ROWS)
        scores[block] = teacher.scores(points)
        for name, view in student_rows(axes, points).views.items():
            views[name].values[block], views[name].present[block] = view.values, view.present
    return Rows(views, scores)


def student_rows(axes: dict[str, ViewAxes], points: Points, y: Any = None, weights: Any = None) -> Rows:
    inputs = enumerate(axes.items())
    views = {name: View(own.student_input(points, at), points.present[:, at]) for at, (name, own) in inputs}
    return Rows(views, y, weights)


class _Anneal(keras.callbacks.Callback):
    """Multiplies whatever the schedule does by a short rise and a straight fall toward zero."""

    def __init__(self, epochs: int) -> None:
        super().__init__()
        self.epochs, self.share = epochs, 1.0

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        share = min((epoch + 1) / (WARMUP_EPOCHS + 1), 1) * (self.epochs - epoch - 0.5) / self.epochs
        self.model.optimizer.learning_rate = float(self.model.optimizer.learning_rate.numpy()) * share / self.share
        self.share = share
