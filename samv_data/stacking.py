"""The rows of several data sets as one."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse

from samv_data.dataset import MultiViewData, stored_views
from samv_data.errors import InputError, quoted
from samv_data.task import Task, TaskArgument
from samv_data.view import View, as_view, with_types


def stack_rows(
    parts: Mapping[str, MultiViewData], task: TaskArgument, *, keep_ids: bool = False, keep_split: bool = False
) -> MultiViewData:
    """The rows of all parts, in order. Views, columns, categories and classes are matched by name.

    The result has groups, batches or an order only if every part has.

    Args:
        parts: Each data set under the name of its part: "train", "validation" or "test".
        task: As in MultiViewData. The labels of all parts are encoded anew.
        keep_ids: Keep the samples' ids, which must then be unique. Row numbers are never kept.
        keep_split: Record each row's part as the result's own split.
    """
    datasets = list(parts.values())
    names = list(stored_views(datasets[0]))
    for part, data in parts.items():
        if set(stored_views(data)) != set(names):
            raise InputError(
                f"The {part} part has the views {quoted(stored_views(data), 12)}, but the first has"
                f" {quoted(names, 12)}. Give every part the same views."
            )
    stacked = MultiViewData(
        {name: _stack_view(name, [stored_views(data)[name] for data in datasets]) for name in names},
        _stack_labels(datasets),
        ids=_stack_ids(datasets) if keep_ids else None,
        groups=_stack_vectors([data.groups for data in datasets]),
        order=_stack_vectors([data.order for data in datasets]),
        batches=_stack_vectors([data.batches for data in datasets]),
        parts=np.repeat(list(parts), [len(data) for data in datasets]) if keep_split else None,
        task=task,
    )
    if stacked.y is not None:
        _recode_parts(stacked.task, stacked.y, datasets)
    return stacked


def _recode_parts(task: Task, y: np.ndarray, datasets: Sequence[MultiViewData]) -> None:
    """A column that a part lacks is not always unknown there: no sample of it has a tag that it does not name."""
    for data, rows in zip(datasets, np.split(y, np.cumsum([len(data) for data in datasets])[:-1]), strict=True):
        if data.y is not None and data.task.argument == task.argument:
            rows[:] = task.recode(data.task, data.y, strict=False)


def _stack_labels(datasets: Sequence[MultiViewData]) -> dict[Hashable, np.ndarray] | None:
    if all(data.y is None for data in datasets):
        return None
    tables = [pd.DataFrame(index=range(len(data))) if data.y is None else data.task.decode(data.y) for data in datasets]
    # A single column is the same target in every part, whatever each calls it.
    single_name = next((data.targets[:1] for data in datasets if len(data.targets)), [0])
    for index, data in enumerate(datasets):
        if tables[index].shape[1] == 1 and (len(data.classes) or len(data.targets)):
            tables[index] = tables[index].set_axis(single_name, axis=1)
    return {name: column.to_numpy() for name, column in pd.concat(tables).items()}


def _stack_ids(datasets: Sequence[MultiViewData]) -> np.ndarray | None:
    for data in datasets[1:]:
        if [str(sample) for sample in data.ids] == [str(row) for row in range(len(data))]:
            return None
    return np.concatenate([data.ids.astype(object) for data in datasets])


def _stack_vectors(vectors: Sequence[np.ndarray | None]) -> np.ndarray | None:
    given = [vector for vector in vectors if vector is not None]
    return np.concatenate(given) if len(given) == len(vectors) else None


def _stack_view(name: str, views: list[View]) -> View:
    has_tables_only = all(view.kind == "table" for view in views)
    # A list of nothing but None has no shape of its own.
    shaped = [view for view in views if has_tables_only or view.kind != "table" or view.present.any()]
    if len({view.shape for view in shaped}) > 1:
        sizes = [view.width if view.kind == "table" else view.values.shape[1:] for view in shaped]
        raise InputError(f"The parts of the view {name!r} differ in width: {sizes}.")
    return _stack_tables(name, views) if has_tables_only else _stack_samples(name, views)


def _stack_samples(name: str, views: list[View]) -> View:
    """Sequences, tokens or images, sample by sample, since each part has its own padding and its own tokens."""
    samples = [
        sample if is_present else None
        for view in views
        for sample, is_present in zip(view.table(), view.present, strict=True)
    ]
    return as_view(name, np.fromiter(samples, object))


def _stack_tables(name: str, views: list[View]) -> View:
    columns = views[0].columns
    views = [_with_columns(name, view, columns) for view in views]
    if any(view.sparse for view in views):
        values = scipy.sparse.vstack([scipy.sparse.csr_array(view.values) for view in views])
        return replace(as_view(name, values), columns=columns)
    if columns is None:
        stacked = as_view(name, np.concatenate([view.table() for view in views]))
        if all(view.exact is None for view in views):
            return stacked
        cells = [view.values if view.exact is None else view.exact for view in views]
        return replace(stacked, exact=np.concatenate([part.astype(object) for part in cells]))
    frame = pd.concat([replace(view, types={}).table() for view in views], ignore_index=True)
    spelled = {column for view in views for column in view.categories}
    types = {column: type_name for view in reversed(views) for column, type_name in view.types.items()}
    return with_types(replace(as_view(name, frame.astype(dict.fromkeys(spelled, "category"))), types={}), types)


def _with_columns(name: str, view: View, columns: tuple[str, ...] | None) -> View:
    """The table with these columns, in this order. Where either side has no names, positions decide."""
    if columns is None or view.columns is None or view.columns == columns:
        return replace(view, columns=columns or view.columns)
    if set(view.columns) != set(columns):
        raise InputError(f"The parts of the view {name!r} do not have the same columns.")
    return view.take_columns(pd.Index(view.columns).get_indexer(columns).tolist())
