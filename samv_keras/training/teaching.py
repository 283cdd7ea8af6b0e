"""Fitting the teacher to a model's training rows, and making the synthetic rows that it labels."""

from dataclasses import dataclass

import numpy as np

from samv_data.errors import InputError
from samv_data.schema import Schema
from samv_data.splits import unit_codes
from samv_keras.model.backbone import make_scalings
from samv_keras.model.config import NetworkConfig
from samv_keras.model.encoders import dense_views
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import Rows
from samv_keras.teacher.synthetic import leave_one_out_rows, synthetic_rows
from samv_keras.teacher.teacher import Teacher, TeacherData
from samv_keras.training.projection import Projections, fit_projections, project_rows
from samv_keras.training.student import Student

MIN_TEACHER_ROWS = 100
MAX_TEACHER_ROWS = 4000  # Its time grows with their cube.
MAX_CELLS = 2**27  # In the teacher's scaled rows, and again in the synthetic ones.
ROWS_PER_BLOCK = 1024


@dataclass(frozen=True, eq=False)
class FittedTeacher:
    """A teacher, with the `projections` that it reads views through, and the rows that it was given, at most."""

    teacher: Teacher
    projections: Projections
    train: Rows
    validation: Rows | None


def teacher_capacity(schema: Schema, config: NetworkConfig) -> int:
    """The most training rows that the teacher reads. It is lower for very wide views."""
    scalings = make_scalings(schema.views, config)
    scaled_width = sum(len(scalings[name].sources()) for name in dense_views(schema.views, config))
    return int(np.clip(MAX_CELLS // max(scaled_width, 1), MIN_TEACHER_ROWS, MAX_TEACHER_ROWS))


def fit_teacher(
    model: SAMVModel, train: Rows, groups: np.ndarray | None, validation: Rows | None, rng: np.random.Generator
) -> FittedTeacher:
    """Past its capacity, the teacher reads a random sample of the rows. The model gives it only its scaling."""
    weights = np.ones(len(train)) if train.weights is None else train.weights.astype("float64")
    if weights.min() < 0 or not weights.any():
        raise InputError("Expected sample weights of at least zero, and not all zero.")
    sample = rng.permutation(np.flatnonzero(weights))[: teacher_capacity(model.schema, model.config)]
    group_codes = unit_codes(len(train), groups)[sample]
    views = dense_views(model.schema.views, model.config)
    train = Rows({name: train.views[name] for name in views}, train.y, weights).take(sample)
    if validation is not None and len(validation) > MAX_TEACHER_ROWS:
        validation = validation.take(rng.permutation(len(validation))[:MAX_TEACHER_ROWS])
    projections = fit_projections(model, train, views)

    def teacher_data(rows: Rows) -> TeacherData:
        labels = zip(model.heads, model.task.split(rows.labels), model.task.split(train.labels), strict=True)
        targets = [head.teacher_targets(y, training_y) for head, y, training_y in labels]
        row_weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
        return TeacherData(project_rows(projections, rows), targets, row_weights)

    losses = [head.teacher_loss for head in model.heads]
    teacher = Teacher(
        teacher_data(train), group_codes, losses, None if validation is None else teacher_data(validation)
    )
    return FittedTeacher(teacher, projections, train, validation)


def labelled_synthetic_rows(teacher: Teacher, student: Student, count: int, rng: np.random.Generator) -> Rows:
    """Up to `count` synthetic training rows, projected on the principal axes, with the teacher's scores as targets."""
    cells_per_row = sum(projection.width for projection in student.projections.values()) + teacher.n_outputs
    count = min(count, MAX_CELLS // cells_per_row)
    rows = student.empty_rows(count, teacher.n_outputs)
    sources = leave_one_out_rows(teacher.train_rows)
    for start in range(0, count, ROWS_PER_BLOCK):
        block = slice(start, start + ROWS_PER_BLOCK)
        synthetic = synthetic_rows(sources, min(ROWS_PER_BLOCK, count - start), rng)
        rows.labels[block] = teacher.scores(synthetic)
        for name, view in student.inputs(synthetic).items():
            rows.views[name].values[block] = view.values
    return rows
