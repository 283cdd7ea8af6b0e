"""From the arrays and tables that were found to one MultiViewData."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData
from samv_data.errors import InputError, quoted, unknown_name
from samv_data.joining import Indexed
from samv_data.readers import arrays, limits, lists, masks
from samv_data.readers.candidates import describes_samples, item_vectors, table_vectors
from samv_data.readers.item import Item
from samv_data.readers.names import suggests, suggests_role
from samv_data.readers.reading import NONE, Reading
from samv_data.readers.roles import Roles, assign_roles, role_values
from samv_data.readers.tables.features import table_view
from samv_data.readers.tables.ids import with_ids
from samv_data.readers.tables.orientation import orient
from samv_data.readers.tables.rows import settle_rows
from samv_data.readers.tables.table import Table
from samv_data.readers.tables.wide import split_wide
from samv_data.view import View, as_view


def assemble(found: list[Item | Table], reading: Reading) -> MultiViewData:
    order = [entry.name for entry in found]
    columns = [name for entry in found if isinstance(entry, Table) for name in entry.names]
    if reading.id not in (None, NONE, *order, *columns):
        raise unknown_name("id column or variable", reading.id, dict.fromkeys([*columns[:1000], *order]))
    as_lists = {entry: lists.as_list(entry, reading) for entry in found}
    names = [entry for entry in as_lists.values() if entry]
    items = [entry for entry in found if isinstance(entry, Item) and not as_lists[entry]]
    items = masks.stack_masks([arrays.as_one_sample(item, reading) for item in arrays.unpack(items, reading)])
    tables = [entry for entry in found if isinstance(entry, Table) and not as_lists[entry]]
    tables = orient(tables, [len(item.values) for item in items if item.is_vector], reading)
    tables = settle_rows(with_ids(tables, reading), items)
    found_ids = {
        item: lists.own_ids(item.name, item.values.shape, names, reading) for item in items if not item.is_vector
    }
    own_ids = {item: ids for item, ids in found_ids.items() if ids}

    company = len(tables) + len(items) > 1
    vectors = [*item_vectors(items, tables, names, reading), *table_vectors(tables, company, reading)]
    roles = assign_roles(vectors, tables, reading)
    tables = list(_feature_tables(tables, roles, company, reading))
    items = _feature_items(items, roles, reading)
    if len(tables) == 1 and not items:
        tables = split_wide(tables[0], reading)
    elif isinstance(reading.views, Mapping):
        raise InputError("A map of columns in --views is for one wide table. Here, list the views by name.")
    views: dict[str, View] = {}
    for table in tables:
        if (not reading.views or table.name in reading.views) and (view := table_view(table, reading)):
            views[table.name] = view
    indexes = {table.name: table.ids for table in tables if table.ids is not None and table.name in views}
    counted = [len(held[0].values) for held in roles.values() if held] + [len(view) for view in views.values()]
    if items and len(own_ids) == len(items):
        for name, item in zip(arrays.view_names(items), items, strict=True):
            names.remove(own_ids[item])
            indexes[name] = lists.as_ids(own_ids[item])
            views[name] = as_view(name, arrays.orient_views({name: item}, len(indexes[name]), reading)[name])
    elif items:
        views |= _array_views(items, counted[0] if counted else arrays.count_samples(items, reading), reading)
    _check_views(views, order, reading)

    samples = counted[0] if counted else len(next(iter(views.values())))
    views = lists.name_columns(views, names, reading)
    ids = lists.shared_ids(names, samples, reading)
    if names:
        reading.note(f"The list {quoted(entry.name for entry in names)} is not used.")
    views = dict(sorted(views.items(), key=lambda pair: order.index(pair[0]) if pair[0] in order else len(order)))
    reading.widths |= {name: view.width for name, view in views.items()}
    return _joined(views, indexes, roles, ids, reading.task)


def _feature_tables(tables: list[Table], roles: Roles, company: bool, reading: Reading) -> Iterator[Table]:
    """The tables less their labels, groups and split. One that only describes the samples is no view."""
    taken = [vector for held in roles.values() for vector in held]
    plainly_labelled = any(suggests("label", name) for vector in roles["label"] for name in vector.names)
    for table in tables:
        own = {vector.position for vector in taken if vector.owner is table}
        rest = table.without({at for at in own if at is not None})
        titled = company and describes_samples(table, reading)
        if len(table.names) == 1:  # A lone column of classes is a view only beside labels that are named as such.
            describes = titled and (not plainly_labelled or suggests_role(table.name) or suggests_role(table.names[0]))
        else:
            describes = titled or (bool(own) and len(tables) > 1 and not rest.numeric.any())
        if not describes or reading.known(table.name) or table.name in (reading.views or ()):
            if rest.names:
                yield rest
        elif rest.names:
            reading.note(
                f"{table.origin} describes the samples, and {quoted(rest.names)} is left out. --views names the views."
            )


def _feature_items(items: list[Item], roles: Roles, reading: Reading) -> list[Item]:
    """The arrays that may be views: matrices, and vectors that are plainly one-column views."""
    taken = [vector.owner for held in roles.values() for vector in held]
    items = [item for item in items if item not in taken and item.is_numeric]
    families = Counter(arrays.family(item) for item in items if not item.is_vector)
    kept = []
    for item in items:
        measured = item.is_vector and item.values.dtype.kind == "f" and bool((item.values % 1 > 0).any())
        wanted = item.name in (reading.views or ()) or item.name in reading.widths or item.name == reading.mask
        plausible = (not item.is_vector or measured or arrays.family(item) in families) and not suggests(
            "label", item.cell or item.name
        )
        if wanted or plausible:
            kept.append(item)
        else:
            reading.note(f"The array {item.cell or item.name!r} is not used.")
    return kept


def _array_views(items: list[Item], samples: int, reading: Reading) -> dict[str, View]:
    def views_of(candidates: list[Item], quiet: bool) -> dict[str, View]:
        own = replace(reading) if quiet else reading  # A trial's notes are thrown away.
        chosen = arrays.orient_views(arrays.choose_views(candidates, samples, own), samples, own)
        return {name: as_view(name, values) for name, values in chosen.items()}

    for item in items if reading.mask != NONE else ():
        if masks.may_be_mask(item, items, samples, reading):
            others = [other for other in items if other is not item]
            if masked := masks.apply_mask(item, views_of(others, quiet=True), reading):
                arrays.orient_views(arrays.choose_views(others, samples, reading), samples, reading)
                return masked
    if reading.mask not in (None, NONE):
        raise unknown_name("mask", reading.mask, [item.name for item in items])
    return views_of(items, quiet=False)


def _check_views(views: Mapping[str, View], found: list[str], reading: Reading) -> None:
    for name in reading.views or ():
        if name not in views and not any(
            other.startswith((f"{name}{{", f"{name}/")) or other == name for other in found
        ):
            raise unknown_name("view", name, found)
    if not views:
        raise InputError(f"Found no view among {quoted(found, 12)}. Expected tables of numbers, one row a sample.")
    limits.check("The data", len(views), limits.MOST_VIEWS, "views")
    for name, view in views.items():
        limits.check(f"The view {name!r}", view.width, limits.MOST_COLUMNS, "columns")


def _joined(
    views: dict[str, View], indexes: dict[str, pd.Index], roles: Roles, ids: pd.Index | None, task: str | None
) -> MultiViewData:
    vectors = {role: role_values(role, held) for role, held in roles.items()}
    if indexes and ids is not None:  # The list of ids is that of the vectors.
        vectors = {role: pd.Series(v, ids) if isinstance(v, np.ndarray) else v for role, v in vectors.items()}
        ids = None
    all_ids = [*indexes.values(), *(v.index for v in vectors.values() if isinstance(v, pd.Series))]
    positional = [name for name in views if name not in indexes] + [
        r for r, v in vectors.items() if isinstance(v, np.ndarray)
    ]
    if positional and any(not index.equals(all_ids[0]) for index in all_ids):
        raise InputError(
            f"Some tables have ids, in different orders, and {quoted(positional)} has none, so its rows cannot be"
            " matched. Add its ids, or name their column with --id."
        )
    tables = {name: Indexed(view, indexes[name]) if name in indexes else view for name, view in views.items()}
    if all_ids and not indexes:
        ids = all_ids[0]
    y = {held[0].names[0]: vectors[role] for role, held in roles.items() if held and role.startswith("label")}
    return MultiViewData(tables, y or None, ids=ids, groups=vectors["group"], parts=vectors["split"], task=task)
