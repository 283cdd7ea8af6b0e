"""The rows that an export is checked and warmed up on."""

from dataclasses import replace

import numpy as np

from samv_data.dataset import MultiViewData
from samv_data.schema import ViewSchema
from samv_data.view import View
from samv_keras.export.exportable import Exportable
from samv_keras.layers.scaling import ViewScaling
from samv_keras.model.rows import InMemory, Rows, input_rows

SYNTHETIC_ROWS = 64
MAX_ROWS = 10_000


def rows_to_check(exportable: Exportable, data: InMemory | None, max_rows: int = MAX_ROWS) -> Rows:
    """The user's rows, with their labels if those are of the model's kind, or else synthetic ones."""
    if data is None:
        return synthetic_rows(exportable)
    rows, task = input_rows(exportable.schema, data), exportable.schema.task
    has_targets = bool(exportable.targets)
    if has_targets and isinstance(data, MultiViewData) and data.y is not None and data.task.argument == task.argument:
        rows = replace(rows, y=task.recode(data.task, data.y, strict=False))
    if len(rows) > max_rows:
        rows = rows.take(np.random.default_rng(0).permutation(len(rows))[:max_rows])
    return rows


def synthetic_rows(exportable: Exportable, count: int = SYNTHETIC_ROWS) -> Rows:
    """Random rows that follow each column's training statistics, where a scaling layer holds those."""
    rng = np.random.default_rng(0)
    views = {}
    for view in exportable.schema.views:
        values = _random_values(view, exportable.scalings.get(view.name), count, rng)
        views[view.name] = View(values.astype("float32"), np.ones(count, bool))
    return Rows(views)


def _random_values(view: ViewSchema, scaling: ViewScaling | None, count: int, rng: np.random.Generator) -> np.ndarray:
    if view.vocabulary is not None:
        return rng.integers(view.vocabulary, size=(count, view.steps, 1))
    if scaling is None:
        return rng.random((count, *view.usual_shape))  # As integers these are 0, which any index may be.
    mean, std = scaling.mean.numpy().astype("float64"), scaling.deviation.numpy().astype("float64")
    if scaling.kind == "counts":  # Zero or one other value, with the column's own mean and standard deviation.
        nonzero_share = mean**2 / np.maximum(mean**2 + std**2, 1e-300)
        values = (rng.random((count, view.width)) < nonzero_share) * mean / np.maximum(nonzero_share, 1e-30)
    else:
        values = rng.normal(mean, std, (count, *view.usual_shape))
    if scaling.kind == "log_cpm":  # Its statistics are those of logarithms.
        values = np.expm1(values).clip(0).round()
    for column, n_categories in scaling.categories:
        values[:, column] = rng.integers(max(n_categories, 1), size=count)
    return values
