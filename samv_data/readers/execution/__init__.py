"""Carries out a plan. Nothing here guesses at a layout: the same plan and files always give the same data."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData, stored_views, with_lacking_columns, with_views
from samv_data.errors import InputError, quoted
from samv_data.joining import Indexed, unique_ids
from samv_data.readers import limits
from samv_data.readers.execution.array_views import array_views, masked
from samv_data.readers.execution.contents import Contents, names_in
from samv_data.readers.execution.roles import RoleValues, id_column_with_order, read_roles, times_of
from samv_data.readers.execution.samples import align_samples
from samv_data.readers.execution.table_views import table_views
from samv_data.readers.execution.targets import labels_and_task
from samv_data.readers.plan import InputPlan, ReadPlan, roles_of, used_inputs
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table, unique_column_names
from samv_data.stacking import stack_rows
from samv_data.view import View


def carry_out(plan: ReadPlan, contents: Contents, reading: Reading) -> MultiViewData:
    """Reads each part of a given split, and stacks their rows. Most data is one part."""
    parts = {}
    for part, inputs in plan.by_part().items():
        data = _read_part(used_inputs(inputs), plan, contents, reading)
        if part is None:
            return with_lacking_columns(data, reading.lacking_columns)
        parts[str(part)] = data
    first = next(iter(parts.values()))
    parts = {part: _with_views_of(first, data, part, reading) for part, data in parts.items()}
    has_own_task = len(first.task.targets) > 1 or reading.outcome_columns() or isinstance(reading.task, Mapping)
    task = first.task.argument if has_own_task else reading.task
    data = stack_rows(parts, task, keep_ids=True, keep_split=plan.keep_split)
    return with_lacking_columns(data, reading.lacking_columns)


def _read_part(inputs: list[InputPlan], plan: ReadPlan, contents: Contents, reading: Reading) -> MultiViewData:
    by_name = {each.name: each for each in inputs}
    id_lists = [each for each in inputs if "id" in roles_of(each)]
    lists = {each.column_names for each in inputs} | {getattr(each, "ids", None) for each in inputs}
    sampled = [each for each in inputs if each not in id_lists and each.name not in lists]
    entries = align_samples(sampled, contents, reading, matches_loosely=plan.match_ids == "loosely")
    reading.tables = [entry for entry in entries.values() if isinstance(entry, Table)]

    views, ids_by_view = table_views(entries, reading)
    of_arrays, ids_of_arrays = array_views(entries, reading)
    for name in views.keys() & of_arrays.keys():
        raise InputError(f"The view {name!r} would hold both a table and an array. Give each a view of its own.")
    views |= of_arrays
    ids_by_view |= ids_of_arrays
    for each in sampled:
        for name in each.views.keys() & views.keys():
            if id_list := getattr(each, "ids", None):
                ids_by_view[name] = _ids_in(by_name[id_list], contents)
            if each.column_names:
                views[name] = _named(views[name], by_name[each.column_names], contents, reading)
    views = masked({name: views[name] for each in inputs for name in each.views if name in views}, entries)
    _check_views(views, inputs)

    shared_ids = _ids_in(id_lists[0], contents) if id_lists else None
    data = _join(views, ids_by_view, read_roles(entries, plan.targets, reading), shared_ids, reading)
    if data.y is not None and reading.schema and len(reading.schema.task.targets) > 1:
        data.task, data.y = reading.schema.task.completed(data.task, data.y)
    for note in filter(None, (target.note for target in data.task.targets)):
        reading.note(note)
    if order := id_column_with_order(sampled):
        data.order = times_of(data.ids, order, reading)
    return data


def _ids_in(plan: InputPlan, contents: Contents) -> pd.Index:
    ids = names_in(contents.entry(plan))
    if ids.dtype.kind == "f" and np.isfinite(ids).all():
        ids = ids.astype(int)
    return unique_ids(repr(plan.name), ids)


def _named(view: View, name_list: InputPlan, contents: Contents, reading: Reading) -> View:
    names = [str(name or "") for name in names_in(contents.entry(name_list))]
    if len(names) != view.width:
        raise InputError(f"{name_list.name!r} lists {len(names)} names, for a view of {view.width} columns.")
    if view.columns is not None:  # It has a header, or categories that are filed under their positions.
        return view
    return replace(view, columns=tuple(unique_column_names(names, name_list.name, reading)))


def _check_views(views: Mapping[str, View], inputs: list[InputPlan]) -> None:
    if not views:
        among = f" among {quoted((each.name for each in inputs), 12)}" if inputs else ""
        raise InputError(f"Found no view{among}. Expected tables of numbers, one row a sample.")
    limits.check("The data", len(views), limits.MAX_VIEWS, "views")
    for name, view in views.items():
        limits.check(f"The view {name!r}", view.width, limits.MAX_COLUMNS, "columns")


def _join(
    views: Mapping[str, View],
    ids_by_view: Mapping[str, pd.Index],
    roles: RoleValues,
    shared_ids: pd.Index | None,
    reading: Reading,
) -> MultiViewData:
    targets, others = roles
    if ids_by_view and shared_ids is not None:  # The views have ids of their own, so this list is for the vectors.
        for vectors in roles:
            for name, values in vectors.items():
                if isinstance(values, np.ndarray) and len(values) == len(shared_ids):
                    vectors[name] = pd.Series(values, shared_ids)
        shared_ids = None

    named_vectors = [*targets.items(), *others.items()]
    indexes = [*ids_by_view.values(), *(values.index for _, values in named_vectors if isinstance(values, pd.Series))]
    without_ids = [name for name in views if name not in ids_by_view]
    without_ids += [name for name, values in named_vectors if isinstance(values, np.ndarray)]
    if without_ids and any(not index.equals(indexes[0]) for index in indexes):
        raise InputError(
            f"Some tables have ids, in different orders, and {quoted(without_ids)} has none, so its rows cannot be"
            " matched. Add its ids, name their column with --id, or leave it out with --ignore."
        )
    if indexes and not ids_by_view:
        shared_ids = indexes[0]
    labels, task = labels_and_task(targets, reading)
    return MultiViewData(
        {name: Indexed(view, ids_by_view[name]) if name in ids_by_view else view for name, view in views.items()},
        labels,
        ids=shared_ids,
        groups=others.get("group"),
        parts=others.get("split"),
        order=others.get("order"),
        batches=others.get("batch"),
        task=task,
    )


def _with_views_of(first: MultiViewData, data: MultiViewData, part: str, reading: Reading) -> MultiViewData:
    """The part, in which each view of the first part that it lacks is absent."""
    views = dict(stored_views(data))
    for name, view in stored_views(first).items():
        if name not in views:
            reading.note(f"The {part} part lacks the view {name!r}, which is absent for its samples.")
            views[name] = view.take(np.zeros(len(data), int)).hide(np.ones(len(data), bool))
    return with_views(data, views)
