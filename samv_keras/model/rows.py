"""The one aligner: whatever `fit`, `evaluate` or `predict` is given, as rows in the model's own order."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from samv_data.dataset import MultiViewData, has_label, labelled, stored_views
from samv_data.errors import InputError, quoted, warn
from samv_data.joining import join, name_views
from samv_data.schema import Schema
from samv_data.view import View


@dataclass(frozen=True, eq=False)
class Rows:
    """Checked views in the model's order, with targets and sample weights where there are any."""

    views: dict[str, View]
    y: np.ndarray | None = None
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(next(iter(self.views.values())))

    @property
    def vectors(self) -> list[np.ndarray]:
        return [vector for vector in (self.y, self.weights) if vector is not None]

    def labels_and_weights(self, index: np.ndarray | slice = slice(None)) -> tuple[Any, ...]:
        """(), (y,) or (y, weights) of these rows. With several targets, y is a dict of arrays by output name."""
        return tuple(vector[index] for vector in self.vectors)

    def take(self, rows: np.ndarray | slice) -> "Rows":
        views = {name: view.take(rows) for name, view in self.views.items()}
        return Rows(views, *(vector[rows] for vector in self.vectors))

    def batch(self, rows: np.ndarray | slice = slice(None)) -> tuple[Any, ...]:
        """(x,), (x, y) or (x, y, weights), dense, as Keras's steps take them."""
        return {name: view.dense(rows) for name, view in self.views.items()}, *(v[rows] for v in self.vectors)

    def weighted(self, weights: np.ndarray) -> "Rows":
        return replace(self, weights=weights if self.weights is None else weights * self.weights)


def in_memory(x: Any) -> bool:
    """False for what can only be streamed: a tf.data.Dataset, a PyDataset, a generator."""
    tables = (Rows, MultiViewData, Mapping, list, tuple, pd.DataFrame)
    return isinstance(x, tables) or hasattr(x, "__array__") or scipy.sparse.issparse(x)


def input_rows(schema: Schema, x: Any) -> Rows:
    """Rows to predict. Labels are not looked at."""
    if isinstance(x, Rows):
        return Rows(x.views)
    views = stored_views(x) if isinstance(x, MultiViewData) else join(_named(schema, x), {})[0]
    return _warn_of_empty(Rows(schema.align(views)))


def labelled_rows(schema: Schema, loss: Any, x: Any, y: Any = None, sample_weight: Any = None) -> Rows:
    """Rows to train on or to score."""
    if isinstance(x, Rows):
        return x
    if isinstance(x, MultiViewData):
        if y is not None:
            raise InputError("A MultiViewData holds its own labels. Pass it alone, or pass its .views and .y.")
        kept = labelled(x)
        assert kept.y is not None
        weights = None if sample_weight is None else checked_weights(sample_weight, len(x))[has_label(x)]
        return _warn_of_empty(Rows(schema.align(stored_views(kept)), schema.task.adopt(kept.task, kept.y), weights))
    if y is None:
        raise InputError(
            "There are no labels. Pass class codes or numbers as y, or a MultiViewData in place of the views."
        )
    wide = np.ndim(y) == 2 and np.shape(y)[1] > 1
    if wide and isinstance(y, pd.DataFrame) and len(schema.targets):  # Its columns and its rows have names.
        data = MultiViewData(_named(schema, x), y, task=schema.task.name)
        return labelled_rows(schema, loss, data, None, sample_weight)
    views, vectors, _ = join(_named(schema, x), {"y": None if wide else y, "sample_weight": sample_weight})
    rows = Rows(schema.align(views))
    targets = schema.task.bare(np.asarray(y) if wide else _plain(vectors["y"]), loss)
    if len(targets) != len(rows):
        raise InputError(f"The views have {len(rows)} rows, but y has {len(targets)}.")
    weights = None if sample_weight is None else checked_weights(vectors["sample_weight"], len(rows))
    return _warn_of_empty(Rows(rows.views, targets, weights))


def given_rows(schema: Schema, data: Any, sample_weight: Any = None) -> Rows:
    """Labelled rows, from a MultiViewData, (views, y) or (views, y, weights)."""
    x, y, weights = (*data, None, None)[:3] if isinstance(data, tuple | list) else (data, None, None)
    if not in_memory(x):
        raise InputError("Expected rows in memory: a MultiViewData, or (views, y). A stream takes only fit.")
    return labelled_rows(schema, schema.task.loss(), x, y, weights if sample_weight is None else sample_weight)


def _plain(vector: np.ndarray) -> np.ndarray:
    return np.array(vector.tolist()) if vector.dtype == object else vector


def _named(schema: Schema, x: Any) -> dict[str, Any]:
    if isinstance(x, Mapping):
        return name_views(x)
    views = x if isinstance(x, list | tuple) else [x]
    if len(views) != len(schema.views):
        raise InputError(f"Expected the views {quoted(schema.names, 24)}, but received {len(views)}. Pass a dict.")
    return dict(zip(schema.names, views, strict=True))


def checked_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = np.asarray(sample_weight, "float32").ravel()
    if len(weights) != rows or not np.isfinite(weights).all():
        raise InputError(f"Expected {rows} finite numbers as sample_weight, one a sample.")
    return weights


def _warn_of_empty(rows: Rows) -> Rows:
    empty = np.flatnonzero(~np.any([view.present for view in rows.views.values()], axis=0))
    if len(empty):
        warn(
            f"{len(empty)} of {len(rows)} samples have no view at all, the first in row {empty[0] + 1}."
            " The model's answer for them rests on no data."
        )
    return rows
