"""Fitting the teacher to a model's training rows, and making the synthetic rows that it labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from samv_data.errors import InputError
from samv_data.schema import Schema, ViewSchema
from samv_data.splits import unit_codes
from samv_data.view import View
from samv_keras.model.backbone import make_scalings
from samv_keras.model.config import NetworkConfig
from samv_keras.model.encoders import dense_views
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import Rows
from samv_keras.teacher.projected_rows import ProjectedRows
from samv_keras.teacher.synthetic import leave_one_out_rows, synthetic_rows
from samv_keras.teacher.teacher import Teacher, TeacherData
from samv_keras.teacher.trees import N_FOLDS, BoostedTrees, TreeData
from samv_keras.training.projection import Projections, fit_projections, project_rows
from samv_keras.training.student import Student

MIN_TEACHER_ROWS = 100
MAX_TEACHER_ROWS = 4000  # Its time grows with their cube.
MAX_KERNEL_ROWS_BESIDE_TREES = 2000  # The trees read every row, and gain more from the time.
MAX_SOURCE_ROWS = 50_000
MAX_CELLS = 2**27  # In the teacher's scaled rows, and again in the synthetic ones.
ROWS_PER_BLOCK = 1024


@dataclass(frozen=True, eq=False)
class FittedTeacher:
    """A teacher, with the `projections` that it reads views through, and the rows that its kernels were given.

    Synthetic rows are made from the `sources`.
    """

    teacher: Teacher
    projections: Projections
    train: Rows
    validation: Rows | None
    sources: ProjectedRows


def teacher_capacity(schema: Schema, config: NetworkConfig) -> int:
    """The most training rows that the teacher reads. It is lower for very wide views."""
    scalings = make_scalings(schema.views, config)
    scaled_width = sum(len(scalings[name].sources()) for name in dense_views(schema.views, config))
    return int(np.clip(MAX_CELLS // max(scaled_width, 1), MIN_TEACHER_ROWS, MAX_TEACHER_ROWS))


def fit_teacher(
    model: SAMVModel, train: Rows, groups: np.ndarray | None, validation: Rows | None, rng: np.random.Generator
) -> FittedTeacher:
    """The kernels read a random sample of the rows, and any trees all of them. The model gives only its scaling."""
    weights = np.ones(len(train)) if train.weights is None else train.weights.astype("float64")
    if weights.min() < 0 or not weights.any():
        raise InputError("Expected sample weights of at least zero, and not all zero.")
    order = rng.permutation(np.flatnonzero(weights))
    n_sampled = teacher_capacity(model.schema, model.config)
    views = dense_views(model.schema.views, model.config)
    binned = [view for view in model.schema.views if view.name in views and model.scaling_of(view.name).bins]
    if len(binned) == len(views):
        n_sampled = min(n_sampled, MAX_KERNEL_ROWS_BESIDE_TREES)
    group_codes = unit_codes(len(train), groups)
    all_rows = Rows({name: train.views[name] for name in views}, train.y, weights)
    train = all_rows.take(order[:n_sampled])
    if validation is not None and len(validation) > MAX_TEACHER_ROWS:
        validation = validation.take(rng.permutation(len(validation))[:MAX_TEACHER_ROWS])
    projections = fit_projections(model, train, views)

    def targets_and_weights(rows: Rows) -> tuple[list[np.ndarray], np.ndarray]:
        labels = zip(model.heads, model.task.split(rows.labels), model.task.split(train.labels), strict=True)
        targets = [head.teacher_targets(y, training_y) for head, y, training_y in labels]
        return targets, np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()

    def teacher_data(rows: Rows) -> TeacherData:
        return TeacherData(project_rows(projections, rows), *targets_and_weights(rows))

    losses = [head.teacher_loss for head in model.heads]
    trees = None
    folds = pd.factorize(group_codes[order])[0] % N_FOLDS
    if binned and folds.any():
        rows = Rows({view.name: all_rows.views[view.name] for view in binned}, all_rows.y, weights).take(order)
        categorical = np.flatnonzero(np.concatenate([view.is_categorical for view in binned])).tolist()
        cells = [np.where(_is_read(model, view), rows.views[view.name].dense(), 0) for view in binned]
        data = TreeData(np.hstack(cells), categorical, *targets_and_weights(rows))
        trees = BoostedTrees(data, folds, losses, int(rng.integers(2**31)))
    validation_data = None if validation is None else teacher_data(validation)
    teacher = Teacher(teacher_data(train), group_codes[order[:n_sampled]], losses, validation_data, trees)
    sources = leave_one_out_rows(teacher.train_rows)
    if len(binned) == len(views) and len(order) > n_sampled:
        sources = sources.followed_by(project_rows(projections, all_rows.take(order[n_sampled:MAX_SOURCE_ROWS])))
    return FittedTeacher(teacher, projections, train, validation, sources)


def _is_read(model: SAMVModel, view: ViewSchema) -> np.ndarray:
    """The trees must not lean on a column that feature selection hides from the network."""
    return view.is_categorical | model.scaling_of(view.name).quantile_bins.factor.numpy().any(axis=1)


def labelled_synthetic_rows(fitted: FittedTeacher, student: Student, count: int, rng: np.random.Generator) -> Rows:
    """Up to `count` synthetic training rows, projected on the principal axes, with the teacher's scores as targets."""
    teacher, sources, projections = fitted.teacher, fitted.sources, list(fitted.projections.values())

    def project(view: int, cells: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        return projections[view].project(View(cells, present=np.any(~np.isnan(cells), axis=1)))

    cells_per_row = sum(projection.width for projection in student.projections.values()) + teacher.n_outputs
    count = min(count, MAX_CELLS // cells_per_row)
    rows = student.empty_rows(count, teacher.n_outputs)
    for start in range(0, count, ROWS_PER_BLOCK):
        block = slice(start, start + ROWS_PER_BLOCK)
        synthetic = synthetic_rows(sources, min(ROWS_PER_BLOCK, count - start), rng, project)
        rows.labels[block] = teacher.scores(synthetic)
        for name, view in student.inputs(synthetic).items():
            rows.views[name].values[block] = view.values
    return rows
