"""Lists of names that lie beside the views: the names of features, and the ids of samples.

The functions called `take_...` remove the lists that they use from `name_lists`, so that each is used once.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from samv_data.joining import unique_ids
from samv_data.names import split_words, suggests
from samv_data.readers.named_array import NamedArray
from samv_data.readers.reading import NONE, Reading
from samv_data.readers.tables.table import MIN_UNIQUE_SHARE, Table, unique_column_names
from samv_data.view import View

GENERIC_WORDS = {"x", "data", "matrix", "values"}  # In the name of a view, as in "rna/X", these do not identify it.
EXAMINED_VALUES = 100


def as_name_list(entry: NamedArray | Table, reading: Reading) -> NamedArray | None:
    """A vector or a one-column table as a list of names, if it is the given id or its values nearly all differ."""
    if isinstance(entry, Table):
        if entry.width > 1 or entry.ids is not None:
            return None
        values = entry.column_text(0)[~entry.is_blank]
        numbers = entry.numbers[~entry.is_blank, 0]
        is_numeric = bool(entry.is_numeric[0])
        names = [entry.name, entry.column_names[0]]
    elif entry.is_vector:
        values = numbers = entry.values
        is_numeric = entry.is_numeric
        names = [entry.name]
    else:
        return None

    if reading.id in names:
        return NamedArray(entry.name, values)
    is_in_cell_array = isinstance(entry, NamedArray) and bool(entry.cell_array)
    if reading.label in names or (is_numeric and (is_in_cell_array or not _numbers_are_names(numbers, names))):
        return None
    return NamedArray(entry.name, values) if len(pd.unique(values)) >= MIN_UNIQUE_SHARE * len(values) else None


def _numbers_are_names(numbers: np.ndarray, names: list[str]) -> bool:
    """Only integers can be names, and only in a list that is called something like "ids" or "genes"."""
    if not any(suggests(kind, name) for kind in ("id", "feature") for name in names):
        return False
    return all(np.isnan(number) or float(number).is_integer() for number in numbers[:EXAMINED_VALUES].real)


def _belongs_to_view(name_list: NamedArray, view: str) -> bool:
    """Whether the list is named after the view, as "1_featname" and "rna/ids" are after "1" and "rna"."""
    view_words = {word.lower() for word in split_words(view)} - GENERIC_WORDS
    list_words = {word.lower() for word in split_words(name_list.name)}
    return (view_words or {view.lower()}) <= list_words


def _may_be_ids(name_list: NamedArray, sample_counts: tuple[int, ...]) -> bool:
    return name_list.shape[0] in sample_counts and not suggests("feature", name_list.name)


def find_id_list(matrix: NamedArray, name_lists: list[NamedArray], reading: Reading) -> NamedArray | None:
    """The list of ids that belongs to this matrix alone, such as "rna/ids"."""
    if reading.id == NONE:
        return None
    for name_list in name_lists:
        if _belongs_to_view(name_list, matrix.name) and _may_be_ids(name_list, (matrix.shape[0], matrix.shape[-1])):
            is_given_id = reading.id and name_list.name.endswith(reading.id)
            if is_given_id or suggests("id", split_words(name_list.name)[-1]):
                return name_list
    return None


def take_shared_ids(name_lists: list[NamedArray], sample_count: int, reading: Reading) -> pd.Index | None:
    """The ids that hold for all views, if exactly one list is the likeliest."""
    given = [name_list for name_list in name_lists if name_list.name == reading.id]
    fitting = [name_list for name_list in name_lists if _may_be_ids(name_list, (sample_count,))]
    named_as_ids = [name_list for name_list in fitting if suggests("id", name_list.name)]
    likeliest = given or named_as_ids or fitting
    if reading.id == NONE or len(likeliest) != 1:
        return None
    id_list = likeliest[0]
    reading.resolved_roles["id"] = id_list.name
    if not reading.id:
        reading.note(f"{id_list.name!r} is taken as the ids. --id names another, or none.")
    return take_as_ids(id_list, name_lists)


def take_as_ids(id_list: NamedArray, name_lists: list[NamedArray]) -> pd.Index:
    name_lists.remove(id_list)
    ids = id_list.values
    if ids.dtype.kind == "f" and np.isfinite(ids).all():
        ids = ids.astype(int)
    return unique_ids(repr(id_list.name), ids)


def take_column_names(views: Mapping[str, View], name_lists: list[NamedArray], reading: Reading) -> dict[str, View]:
    """The views, with each that has no column names given those in the list that fits it."""
    widths = [view.width for view in views.values()]
    named_views = dict(views)
    for name, view in views.items():
        if view.columns is not None:
            continue
        text_lists = [name_list for name_list in name_lists if name_list.values.dtype == object]
        fitting = [name_list for name_list in text_lists if name_list.shape[0] == view.width]
        matches = [name_list for name_list in fitting if _belongs_to_view(name_list, name)]
        if not matches and widths.count(view.width) == 1:
            matches = [name_list for name_list in fitting if suggests("feature", name_list.name)]
        if matches:
            name_list = matches[0]
            name_lists.remove(name_list)
            columns = unique_column_names([str(column or "") for column in name_list.values], name_list.name, reading)
            named_views[name] = replace(view, columns=tuple(columns))
            reading.note(f"{name_list.name!r} names the columns of the view {name!r}.")
    return named_views
