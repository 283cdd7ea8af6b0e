"""Brings views and per-sample values into one row order: by id where they have ids, and else by position."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from samv_data.annotated import is_annotated, views_of
from samv_data.columns import ColumnTypes
from samv_data.errors import InputError, quoted, warn
from samv_data.labels import as_vector, plain_label
from samv_data.view import View, as_view

MIN_SHARED_IDS = 0.1  # A table that shares less of its ids with the others has most likely spelled them differently.

# The index of each input that has one, under the words that name the input in a message: "view 'rna'", "y".
Indexes = Mapping[str, pd.Index]


@dataclass(frozen=True, eq=False)
class Indexed:
    """A view that a reader has made, with its samples' ids."""

    view: View
    index: pd.Index


def name_views(views: Any) -> dict[str, Any]:
    """A dict or a list of views as a dict with text keys. The views of a list become view1, view2, ..."""
    if is_annotated(views):
        return views_of(views)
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
    tables: Mapping[str, object], vectors: Mapping[str, object], ids: object = None, types: ColumnTypes | None = None
) -> tuple[dict[str, View], dict[str, np.ndarray], np.ndarray | None]:
    """Aligns views and vectors row for row. A pandas index is an id.

    Args:
        tables: Each view, as anything that `as_view` takes or as an `Indexed`.
        vectors: The inputs with one value a sample, such as labels and groups. One that is None is left out.
        ids: The samples' ids, in the order that the result is to have.
        types: The declared types of some of the tables' columns.

    Returns:
        The views, the vectors, and the ids if there are any. Where an input lacks a sample, the view is absent or
        the vector holds None.
    """
    views = {
        name: as_view(name, table.view if isinstance(table, Indexed) else table, types)
        for name, table in tables.items()
    }
    arrays = {what: as_vector(what, values) for what, values in vectors.items() if values is not None}
    view_indexes = _indexes_of({_view_title(name): table for name, table in tables.items()})
    vector_indexes = _indexes_of(vectors)
    sample_ids = None if ids is None else unique_ids("ids", as_vector("ids", ids))

    order = _row_order(view_indexes, vector_indexes, sample_ids)
    if order is not None:
        views = {name: _reindex_view(view, view_indexes.get(_view_title(name)), order) for name, view in views.items()}
        arrays = {what: _reindex_vector(array, vector_indexes.get(what), order) for what, array in arrays.items()}
        some_have_no_index = len(view_indexes) + len(vector_indexes) < len(views) + len(arrays)
        if sample_ids is None and some_have_no_index:
            warn("The tables were matched by their index. Plain arrays beside them follow the first table's order.")
    if sample_ids is None:
        sample_ids = order if order is not None else _first_index_of_ids(view_indexes)

    _check_lengths(views, arrays, sample_ids)
    return views, arrays, None if sample_ids is None else sample_ids.to_numpy()


def unique_ids(what: str, ids: np.ndarray | pd.Index) -> pd.Index:
    """The ids as an index. Refuses one that is missing or repeated."""
    index = pd.Index(ids).to_flat_index()
    if index.hasnans:
        raise InputError(f"In {what}, sample {index.isna().argmax() + 1} has no id. Give every sample one.")
    if index.has_duplicates:
        raise InputError(
            f"In {what}, these ids occur more than once: {quoted(index[index.duplicated()].unique())}. Give each"
            " sample its own id. What several samples share, such as a patient, is their group."
        )
    return index


def _view_title(name: str) -> str:
    return f"view {name!r}"


def _indexes_of(inputs: Mapping[str, object]) -> Indexes:
    return {
        what: values.index for what, values in inputs.items() if isinstance(values, pd.DataFrame | pd.Series | Indexed)
    }


def _is_row_numbers(index: pd.Index) -> bool:
    """Whether the index is pandas' default, and so says nothing about the samples."""
    return index.name is None and index.equals(pd.RangeIndex(len(index)))


def _first_index_of_ids(indexes: Indexes) -> pd.Index | None:
    for index in indexes.values():
        if index.is_unique and not _is_row_numbers(index):
            return index.to_flat_index()
    return None


def _row_order(view_indexes: Indexes, vector_indexes: Indexes, given_ids: pd.Index | None) -> pd.Index | None:
    """The ids of the result's rows, or None if the rows are matched by position."""
    indexes = {**view_indexes, **vector_indexes}
    if not view_indexes or all(_is_row_numbers(index) for index in indexes.values()):
        return None
    first = next(iter(view_indexes.values()))
    if all(index.equals(first) for index in indexes.values()):
        # Given ids either put the index into another order, or are new names for the rows as they stand.
        ids_reorder_rows = given_ids is not None and not _is_row_numbers(first) and set(given_ids) == set(first)
        return given_ids if ids_reorder_rows else None
    _check_ids_overlap(indexes, given_ids)
    if given_ids is not None:
        return given_ids
    return _union([index.to_flat_index() for index in view_indexes.values()])


def _check_ids_overlap(indexes: Indexes, given_ids: pd.Index | None) -> None:
    """Refuses an input whose ids hardly overlap with the given ids or, without those, with the other inputs' ids."""
    text_indexes = {what: _as_text(unique_ids(what, index)) for what, index in indexes.items()}
    for what, ids in text_indexes.items():
        if given_ids is not None:
            other_ids = _as_text(given_ids)
        else:
            other_ids = _union([index for other, index in text_indexes.items() if other != what])
        shared_count = (other_ids.unique().get_indexer(ids) >= 0).sum()  # On text, `isin` is many times slower.
        shares_too_few = shared_count < MIN_SHARED_IDS * min(len(ids), len(other_ids))
        # Row numbers count as ids only if the other tables plainly hold the same rows in another order.
        row_numbers_differ = _is_row_numbers(indexes[what]) and shared_count < len(other_ids)
        if shares_too_few or row_numbers_differ:
            raise InputError(
                f"The ids of {what} ({quoted(ids[:3])}, ...) do not match the others ({quoted(other_ids[:3])}, ...):"
                f" {shared_count} of {len(ids)} are shared.{_hint_at_spelling(ids, other_ids)} Give every table the"
                " same ids, spelled alike."
            )


def nearly_matching_ids(ids: pd.Index) -> list[tuple[str, ...]]:
    """The sets of ids that differ only in case, in spaces and punctuation, or in leading zeros."""
    spellings_by_key = defaultdict(list)
    for text in _as_text(ids).unique().tolist():
        # Runs of digits stay apart, since 1-12 and 11-2 are different ids.
        key = tuple(piece.lstrip("0") for piece in re.findall(r"\d+|[^\W\d_]", text.casefold()))
        spellings_by_key[key].append(text)
    return [tuple(spellings) for spellings in spellings_by_key.values() if len(spellings) > 1]


def ids_that_miss_each_other(tables: Mapping[str, object]) -> list[tuple[str, ...]]:
    """Those `nearly_matching_ids` of the tables and vectors of which no single one holds two spellings."""
    indexes = list(_indexes_of(tables).values())
    if all(index.equals(indexes[0]) for index in indexes):
        return []
    id_sets = [set(_as_text(index.to_flat_index()).tolist()) for index in indexes]
    unshared = set.union(*id_sets) - set.intersection(*id_sets)
    alike = nearly_matching_ids(pd.Index(sorted(unshared)))
    return [spellings for spellings in alike if all(len(ids.intersection(spellings)) < 2 for ids in id_sets)]


def _hint_at_spelling(ids: pd.Index, other_ids: pd.Index) -> str:
    alike = nearly_matching_ids(ids.append(other_ids))
    return f" {len(alike)} more would match but for case or punctuation, as {quoted(alike[0])} do." if alike else ""


def _as_text(index: pd.Index) -> pd.Index:
    """Ids are compared as text, so that 7, 7.0 and "7" are one sample."""
    if index.dtype.kind == "f":
        return pd.Index([str(plain_label(sample_id)) for sample_id in index])
    return index.astype(str)


def _union(indexes: list[pd.Index]) -> pd.Index:
    """Every id once, in the order of first appearance."""
    all_ids = indexes[0].append(indexes[1:])
    return all_ids[~_as_text(all_ids).duplicated()]


def _rows_of(order: pd.Index, index: pd.Index) -> np.ndarray:
    """The row of `index` that holds each id of `order`, or -1."""
    return _as_text(index.to_flat_index()).get_indexer(_as_text(order))


def _reindex_view(view: View, index: pd.Index | None, order: pd.Index) -> View:
    if index is None or index.equals(order):
        return view
    rows = _rows_of(order, index)
    return view.take(rows).hide(rows < 0)


def _reindex_vector(values: np.ndarray, index: pd.Index | None, order: pd.Index) -> np.ndarray:
    if index is None or index.equals(order):
        return values
    rows = _rows_of(order, index)
    return np.where(rows < 0, np.array(None), values[rows].astype(object))


def _check_lengths(views: Mapping[str, View], vectors: Mapping[str, np.ndarray], ids: pd.Index | None) -> None:
    lengths = {_view_title(name): len(view) for name, view in views.items()}
    lengths |= {what: len(values) for what, values in vectors.items()}
    if ids is not None:
        lengths["ids"] = len(ids)
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{what} has {length}" for what, length in lengths.items())
        raise InputError(
            f"Every view needs one row a sample, but the lengths differ: {listed}. Transpose a view whose samples"
            " are columns, and give a row of NaN where a sample lacks a view."
        )
