"""Bring views and per-sample values into one row order: by id where they have ids, else as they come."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted, warn
from samv_data.labels import as_vector, plain_label
from samv_data.view import View, as_view

LEAST_SHARED = 0.1  # A table that shares less of its ids with the others has most likely spelled them differently.


@dataclass(frozen=True, eq=False)
class Indexed:
    """A view that a reader has made, with its samples' ids."""

    view: View
    index: pd.Index


def name_views(views: Any) -> dict[str, Any]:
    """Views under their names as text. Unnamed ones become view1, view2, ..."""
    if isinstance(views, list | tuple):
        views = {f"view{number}": view for number, view in enumerate(views, 1)}
    if not isinstance(views, Mapping) or not views:
        received = "no view" if isinstance(views, Mapping) else f"one {type(views).__name__}"
        raise InputError(f"Expected a dict or a list of views, such as {{'genes': table}}, but received {received}.")
    named = {str(name): view for name, view in views.items()}
    if len(named) < len(views):
        raise InputError(f"Two views have the same name as text: {quoted(views)}. Rename one.")
    return named


def join(
    tables: Mapping[str, Any], vectors: Mapping[str, Any], ids: Any = None
) -> tuple[dict[str, View], dict[str, np.ndarray], np.ndarray | None]:
    """The views, the vectors (labels, groups, ...) and the ids, row for row.

    A pandas index is an id. A sample that one table lacks has that view absent.
    """
    views = {name: as_view(name, table.view if isinstance(table, Indexed) else table) for name, table in tables.items()}
    arrays = {what: as_vector(what, values) for what, values in vectors.items() if values is not None}
    own = {f"view {name!r}": table.index for name, table in tables.items() if _has_index(table)}
    others = {what: values.index for what, values in vectors.items() if _has_index(values)}
    given = None if ids is None else unique_ids("ids", as_vector("ids", ids))
    order = _row_order(own, others, given)
    if order is not None:
        for name, view in views.items():
            if (rows := _positions(f"view {name!r}", own, order)) is not None:
                views[name] = view.take(rows).hide(rows < 0)
        for what, array in arrays.items():
            if (rows := _positions(what, others, order)) is not None:
                arrays[what] = np.where(rows < 0, np.array(None), array[rows].astype(object))
        if given is None and len(own) + len(others) < len(views) + len(arrays):
            warn("The tables were matched by their index. Plain arrays beside them follow the first table's order.")
    if given is None:
        given = order if order is not None else _shared_ids(own)
    lengths = {f"view {name!r}": len(view) for name, view in views.items()}
    lengths |= {what: len(array) for what, array in arrays.items()} | ({} if given is None else {"ids": len(given)})
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{what} has {length}" for what, length in lengths.items())
        raise InputError(
            f"Every view needs one row a sample, but the lengths differ: {found}. Transpose a view whose samples"
            " are columns, and give a row of NaN where a sample lacks a view."
        )
    return views, arrays, None if given is None else given.to_numpy()


def unique_ids(what: str, ids: Any) -> pd.Index:
    index = pd.Index(ids).to_flat_index()
    if index.hasnans:
        raise InputError(f"In {what}, sample {index.isna().argmax() + 1} has no id. Give every sample one.")
    if index.has_duplicates:
        raise InputError(
            f"In {what}, these ids occur more than once: {quoted(index[index.duplicated()].unique())}. Give each"
            " sample its own id. What several samples share, such as a patient, is their group."
        )
    return index


def _has_index(table: Any) -> bool:
    return isinstance(table, pd.DataFrame | pd.Series | Indexed)


def _is_row_numbers(index: pd.Index) -> bool:
    return index.name is None and index.equals(pd.RangeIndex(len(index)))


def _shared_ids(indexes: Mapping[str, pd.Index]) -> pd.Index | None:
    named = (index for index in indexes.values() if index.is_unique and not _is_row_numbers(index))
    return next((index.to_flat_index() for index in named), None)


def _row_order(own: dict[str, pd.Index], others: dict[str, pd.Index], given: pd.Index | None) -> pd.Index | None:
    """The ids that the result's rows have, or None if every table is already in one order."""
    indexes = own | others
    if not own or all(_is_row_numbers(index) for index in indexes.values()):
        return None
    first = next(iter(own.values()))
    if all(index.equals(first) for index in indexes.values()):
        same_ids = given is not None and not _is_row_numbers(first) and set(given) == set(first)
        return given if same_ids else None
    texts = {what: _as_text(unique_ids(what, index)) for what, index in indexes.items()}
    order = given if given is not None else _union([index.to_flat_index() for index in own.values()])
    for what, text in texts.items():
        rest = [other for name, other in texts.items() if name != what]
        known = _as_text(given) if given is not None else _union(rest)
        shared = text.isin(known).sum()
        # Bare row numbers are ids only if they are plainly the other tables' rows in another order.
        if shared < LEAST_SHARED * min(len(text), len(known)) or (
            _is_row_numbers(indexes[what]) and shared < len(known)
        ):
            raise InputError(
                f"The ids of {what} ({quoted(text[:3])}, ...) do not match the others ({quoted(known[:3])}, ...):"
                f" {shared} of {len(text)} are shared. Spell the ids alike, or drop them all to match rows by position."
            )
    return order


def _as_text(index: pd.Index) -> pd.Index:
    return pd.Index([str(plain_label(item)) for item in index]) if index.dtype.kind == "f" else index.astype(str)


def _union(indexes: list[pd.Index]) -> pd.Index:
    everything = indexes[0].append(indexes[1:])
    return everything[~_as_text(everything).duplicated()]


def _positions(what: str, indexes: Mapping[str, pd.Index], order: pd.Index) -> np.ndarray | None:
    """Where each id stands in that table, or -1. None if the table need not move."""
    if what not in indexes or indexes[what].equals(order):
        return None
    return _as_text(indexes[what].to_flat_index()).get_indexer(_as_text(order))
