"""From the arrays and tables in the files to one MultiViewData. `assemble` shows the steps."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData
from samv_data.errors import InputError, quoted, unknown_name
from samv_data.joining import Indexed
from samv_data.readers import limits
from samv_data.readers.arrays import count_samples, oriented_views, view_names
from samv_data.readers.candidates import array_candidates, table_candidates
from samv_data.readers.features import (
    array_views,
    feature_arrays,
    feature_tables,
    known_tables,
    known_views,
    split_if_wide,
    table_views,
)
from samv_data.readers.formats import Entry
from samv_data.readers.masks import stack_masks
from samv_data.readers.name_lists import as_name_list, find_id_list, take_as_ids, take_column_names, take_shared_ids
from samv_data.readers.named_array import NamedArray
from samv_data.readers.reading import NONE, Reading
from samv_data.readers.roles import Roles, assign_roles, orders_by_ids, role_values, times_of
from samv_data.readers.tables.blank_rows import drop_gaps
from samv_data.readers.tables.ids import extract_ids
from samv_data.readers.tables.orientation import orient_tables
from samv_data.readers.tables.table import Table
from samv_data.readers.unpacking import unpack_arrays
from samv_data.view import View

MAX_SUGGESTED_COLUMNS = 1000


def assemble(entries: list[Entry], reading: Reading) -> MultiViewData:
    """Works out what each array and table means, and joins them."""
    _check_id_option(entries, reading)
    _check_types_option(entries, reading)
    name_lists, arrays, tables = _sort_by_kind(entries, reading)

    # Bring each into its standard form.
    arrays = stack_masks(list(unpack_arrays(arrays, reading)))
    tables = orient_tables(tables, [array.shape[0] for array in arrays if array.is_vector], reading)
    tables = drop_gaps(extract_ids(tables, reading), arrays)
    reading.tables = tables
    id_lists = _id_lists_by_matrix(arrays, name_lists, reading)

    # Find the labels, the groups and the split. What remains may be features.
    is_only_entry = len(tables) + len(arrays) <= 1
    candidates = array_candidates(arrays, tables, name_lists, reading) + table_candidates(
        tables, is_only_entry, reading
    )
    roles = assign_roles(candidates, tables, reading)
    tables = known_tables(feature_tables(tables, roles, is_only_entry, reading), reading)
    arrays = feature_arrays(arrays, roles, reading)
    tables = split_if_wide(tables, arrays, reading)

    # Make the views.
    views = table_views(tables, reading)
    ids_by_view = {table.name: table.ids for table in tables if table.ids is not None and table.name in views}
    if arrays and len(id_lists) == len(arrays):
        for name, array in zip(view_names(arrays), arrays, strict=True):
            ids_by_view[name] = take_as_ids(id_lists[array], name_lists)
            views |= oriented_views({name: array}, len(ids_by_view[name]), reading)
    elif arrays:
        views |= array_views(arrays, _sample_count(roles, views, arrays, reading), reading)
    views = known_views(views, reading)
    ids_by_view = {name: ids for name, ids in ids_by_view.items() if name in views}
    entry_names = [entry.name for entry in entries]
    _check_views(views, entry_names, reading)

    # Name their columns and samples.
    views = take_column_names(views, name_lists, reading)
    shared_ids = take_shared_ids(name_lists, _sample_count(roles, views, arrays, reading), reading)
    if name_lists:
        reading.note(f"The list {quoted(name_list.name for name_list in name_lists)} is not used.")

    views = _in_file_order(views, entry_names)
    reading.known_widths |= {name: view.width for name, view in views.items()}
    data = _join(views, ids_by_view, roles, shared_ids, reading)
    if orders_by_ids(reading):
        reading.resolved_roles["order"] = reading.resolved_roles["id"]
        data.order = times_of(data.ids, str(reading.name_for("order")), reading)
    return data


def _check_id_option(entries: list[Entry], reading: Reading) -> None:
    entry_names = [entry.name for entry in entries]
    column_names = [name for entry in entries if isinstance(entry, Table) for name in entry.column_names]
    if reading.id not in (None, NONE, *entry_names, *column_names):
        suggestions = dict.fromkeys(column_names[:MAX_SUGGESTED_COLUMNS] + entry_names)
        raise unknown_name("id column or variable", reading.id, suggestions)


def _check_types_option(entries: list[Entry], reading: Reading) -> None:
    column_names = [name for entry in entries if isinstance(entry, Table) for name in entry.column_names]
    for name in reading.types.keys() - set(column_names):
        raise unknown_name("column in --types", name, column_names[:MAX_SUGGESTED_COLUMNS])


def _sort_by_kind(entries: list[Entry], reading: Reading) -> tuple[list[NamedArray], list[NamedArray], list[Table]]:
    """The lists of names, the other arrays, and the other tables."""
    name_lists, arrays, tables = [], [], []
    for entry in entries:
        name_list = as_name_list(entry, reading)
        if name_list:
            name_lists.append(name_list)
        elif isinstance(entry, NamedArray):
            arrays.append(entry)
        else:
            tables.append(entry)
    return name_lists, arrays, tables


def _id_lists_by_matrix(
    arrays: list[NamedArray], name_lists: list[NamedArray], reading: Reading
) -> dict[NamedArray, NamedArray]:
    id_lists = {array: find_id_list(array, name_lists, reading) for array in arrays if not array.is_vector}
    return {array: id_list for array, id_list in id_lists.items() if id_list}


def _sample_count(roles: Roles, views: Mapping[str, View], arrays: list[NamedArray], reading: Reading) -> int:
    """From the labels or another role, else from the first view made so far, else from the arrays' shapes."""
    lengths = [len(copies[0].values) for copies in roles.values() if copies] + [len(view) for view in views.values()]
    return lengths[0] if lengths else count_samples(arrays, reading)


def _check_views(views: Mapping[str, View], entry_names: list[str], reading: Reading) -> None:
    for name in reading.views or ():
        member_prefixes = (f"{name}{{", f"{name}/")  # As in X{1} and views/rna.
        has_members = any(entry_name.startswith(member_prefixes) for entry_name in entry_names)
        if name not in views and name not in entry_names and not has_members:
            raise unknown_name("view", name, entry_names)
    if not views:
        raise InputError(
            f"Found no view among {quoted(entry_names, 12)}. Expected tables of numbers, one row a sample."
        )
    limits.check("The data", len(views), limits.MAX_VIEWS, "views")
    for name, view in views.items():
        limits.check(f"The view {name!r}", view.width, limits.MAX_COLUMNS, "columns")


def _in_file_order(views: Mapping[str, View], entry_names: list[str]) -> dict[str, View]:
    """Views that are not named after an entry, such as those of a wide table, come last and keep their order."""
    names = [name for name in entry_names if name in views] + [name for name in views if name not in entry_names]
    return {name: views[name] for name in names}


def _join(
    views: Mapping[str, View],
    ids_by_view: Mapping[str, pd.Index],
    roles: Roles,
    shared_ids: pd.Index | None,
    reading: Reading,
) -> MultiViewData:
    values_by_role = {role: role_values(role, copies, reading) for role, copies in roles.items() if copies}
    if ids_by_view and shared_ids is not None:  # The views have ids of their own, so this list is for the vectors.
        for role, values in values_by_role.items():
            if isinstance(values, np.ndarray):
                values_by_role[role] = pd.Series(values, shared_ids)
        shared_ids = None

    indexes = list(ids_by_view.values())
    indexes += [values.index for values in values_by_role.values() if isinstance(values, pd.Series)]
    without_ids = [name for name in views if name not in ids_by_view]
    without_ids += [role for role, values in values_by_role.items() if isinstance(values, np.ndarray)]
    if without_ids and any(not index.equals(indexes[0]) for index in indexes):
        raise InputError(
            f"Some tables have ids, in different orders, and {quoted(without_ids)} has none, so its rows cannot be"
            " matched. Add its ids, or name their column with --id."
        )
    if indexes and not ids_by_view:
        shared_ids = indexes[0]

    targets = {roles[role][0].name: values for role, values in values_by_role.items() if role.startswith("label")}
    return MultiViewData(
        {name: Indexed(view, ids_by_view[name]) if name in ids_by_view else view for name, view in views.items()},
        targets or None,
        ids=shared_ids,
        groups=values_by_role.get("group"),
        parts=values_by_role.get("split"),
        order=values_by_role.get("order"),
        task=reading.task,
    )
