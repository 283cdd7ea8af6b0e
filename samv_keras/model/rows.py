"""Whatever `fit`, `evaluate` or `predict` is given in memory, as rows in the model's own order and encoding."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd
import scipy.sparse

from samv_data.annotated import is_annotated
from samv_data.dataset import Labels, MultiViewData, Views, drop_unlabelled, has_label, labels_of, stored_views
from samv_data.errors import InputError, quoted, warn
from samv_data.joining import join, name_views
from samv_data.schema import Schema
from samv_data.view import View
from samv_data.wide_table import split_wide_table
from samv_keras.heads import head_for
from samv_keras.heads.base import Loss

Index = np.ndarray | slice


@dataclass(frozen=True, eq=False)
class Rows:
    """Checked views in the model's order, with encoded labels and sample weights where there are any."""

    views: dict[str, View]
    y: np.ndarray | None = None
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(next(iter(self.views.values())))

    @property
    def labels(self) -> np.ndarray:
        """The `y` of rows that are known to have one."""
        assert self.y is not None
        return self.y

    @property
    def present(self) -> np.ndarray:
        """(samples, views), True where the sample has that view."""
        return np.stack([view.present for view in self.views.values()], axis=1)

    def take(self, index: Index) -> "Rows":
        return Rows(
            {name: view.take(index) for name, view in self.views.items()},
            None if self.y is None else self.y[index],
            None if self.weights is None else self.weights[index],
        )

    def inputs(self, index: Index = slice(None)) -> dict[str, np.ndarray]:
        """These rows of each view, dense."""
        return {name: view.dense(index) for name, view in self.views.items()}

    def labels_and_weights(self, index: Index = slice(None)) -> tuple[Any, ...]:
        """(), (y,) or (y, weights) of these rows. With several targets, y is a dict of arrays by output name."""
        if self.y is None:
            return ()
        y = self.y[index]
        keras_y = y if y.dtype.names is None else {name: np.ascontiguousarray(y[name]) for name in y.dtype.names}
        return (keras_y,) if self.weights is None else (keras_y, self.weights[index])

    def batch(self, index: Index = slice(None)) -> tuple[Any, ...]:
        """(x,), (x, y) or (x, y, weights), as Keras's steps take them."""
        return self.inputs(index), *self.labels_and_weights(index)

    def weighted(self, weights: np.ndarray) -> "Rows":
        """The rows with their weights multiplied by these."""
        return replace(self, weights=weights if self.weights is None else weights * self.weights)


# One array or DataFrame is the only view of a model that has one, or holds the columns of all views.
InMemory: TypeAlias = MultiViewData | Rows | Views | np.ndarray | pd.DataFrame
Stream = Iterable[object]  # A tf.data.Dataset, a PyDataset or a generator.
LabelledData = MultiViewData | Rows | Sequence[Any]  # The last is (views, y) or (views, y, weights).


def in_memory(x: object) -> bool:
    """False for a stream."""
    containers = (Rows, MultiViewData, Mapping, list, tuple, pd.DataFrame)
    return isinstance(x, containers) or hasattr(x, "__array__") or scipy.sparse.issparse(x) or is_annotated(x)


def input_rows(schema: Schema, x: InMemory | Stream) -> Rows:
    """Rows to predict. Any labels are ignored."""
    if isinstance(x, Rows):
        return Rows(x.views)
    views = stored_views(x) if isinstance(x, MultiViewData) else join(_named_views(schema, x), {})[0]
    return _warn_of_empty(Rows(schema.align(views)))


def labelled_rows(
    schema: Schema,
    x: InMemory | Stream,
    y: Labels | None = None,
    sample_weight: npt.ArrayLike | None = None,
    loss: Loss | None = None,
) -> Rows:
    """Rows to train on or to score. `loss` is the model's, if that may not be its head's own."""
    if isinstance(x, Rows):
        return x
    if isinstance(x, MultiViewData):
        if y is not None:
            raise InputError("A MultiViewData holds its own labels. Pass it alone, or pass its .views and .y.")
        return _rows_of_data(schema, x, sample_weight)
    if y is None:
        raise InputError(
            "There are no labels. Pass class codes or numbers as y, or a MultiViewData in place of the views."
        )
    views = _named_views(schema, x)
    has_named_columns = isinstance(y, pd.DataFrame) and y.shape[1] > 1 and not len(schema.classes)
    if has_named_columns or getattr(getattr(y, "dtype", None), "names", None) or len(schema.task.targets) > 1:
        return _rows_of_data(schema, MultiViewData(views, y, task=schema.task.argument), sample_weight)
    return _rows_of_arrays(schema, views, y, sample_weight, loss)


def unpack_labelled(schema: Schema, data: LabelledData, sample_weight: npt.ArrayLike | None = None) -> Rows:
    """`labelled_rows` for data that is given as one argument, as `validation_data` is."""
    x, y, weights = (*data, None, None)[:3] if isinstance(data, tuple | list) else (data, None, None)
    if not in_memory(x):
        raise InputError("Expected rows in memory: a MultiViewData, or (views, y). A stream takes only fit.")
    return labelled_rows(schema, x, y, weights if sample_weight is None else sample_weight)  # type: ignore[arg-type]


def checked_weights(sample_weight: npt.ArrayLike, n_rows: int) -> np.ndarray:
    weights = np.asarray(sample_weight, "float32").ravel()
    if len(weights) != n_rows or not np.isfinite(weights).all():
        raise InputError(f"Expected {n_rows} finite numbers as sample_weight, one a sample.")
    return weights


def _rows_of_data(schema: Schema, data: MultiViewData, sample_weight: npt.ArrayLike | None) -> Rows:
    labelled = drop_unlabelled(data)
    weights = None if sample_weight is None else checked_weights(sample_weight, len(data))[has_label(data)]
    views = schema.align(stored_views(labelled))
    return _warn_of_empty(Rows(views, schema.task.recode(labelled.task, labels_of(labelled)), weights))


def _rows_of_arrays(
    schema: Schema, views: dict[str, Any], y: Any, sample_weight: npt.ArrayLike | None, loss: Loss | None
) -> Rows:
    """`y` is already encoded. If it is one column, it is matched to the views by its index, where it has one."""
    is_matrix = np.ndim(y) == 2 and np.shape(y)[1] > 1
    joined_views, vectors, _ = join(views, {"y": None if is_matrix else y, "sample_weight": sample_weight})
    rows = Rows(schema.align(joined_views))
    labels = np.asarray(y) if is_matrix else vectors["y"]
    if labels.dtype == object and not is_matrix:  # Joining by index boxes the values.
        labels = np.array(labels.tolist())
    head = head_for(schema.task.first)
    labels = head.validate_labels(labels, head.loss() if loss is None else loss)
    if len(labels) != len(rows):
        raise InputError(f"The views have {len(rows)} rows, but y has {len(labels)}.")
    weights = None if sample_weight is None else checked_weights(vectors["sample_weight"], len(rows))
    return _warn_of_empty(Rows(rows.views, labels, weights))


def _named_views(schema: Schema, x: object) -> dict[str, Any]:
    if isinstance(x, Mapping) or is_annotated(x):
        return name_views(x)
    if views_of_table := split_wide_table(schema, x):
        return views_of_table
    views = x if isinstance(x, list | tuple) else [x]
    if len(views) != len(schema.views):
        raise InputError(f"Expected the views {quoted(schema.names, 24)}, but received {len(views)}. Pass a dict.")
    return dict(zip(schema.names, views, strict=True))


def _warn_of_empty(rows: Rows) -> Rows:
    empty = empty_rows(rows)
    if len(empty):
        warn_of_empty_rows(len(empty), len(rows), empty[0])
    return rows


def empty_rows(rows: Rows) -> np.ndarray:
    """The positions of the rows that have no view at all."""
    return np.flatnonzero(~rows.present.any(axis=1))


def warn_of_empty_rows(empty_count: int, row_count: int, first_position: int) -> None:
    warn(
        f"{empty_count} of {row_count} samples have no view at all, the first in row {first_position + 1}."
        " The model's answer for them rests on no data."
    )
