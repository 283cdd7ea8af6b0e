"""Lists of names that lie beside the views: the names of features, and the ids of samples."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from samv_data.joining import unique_ids
from samv_data.labels import plain_label
from samv_data.readers.item import Item
from samv_data.readers.names import suggests, words
from samv_data.readers.reading import NONE, Reading
from samv_data.readers.tables.table import Table, unique_names
from samv_data.view import View


def as_list(found: Item | Table, reading: Reading) -> Item | None:
    """The array or one-column table as a list of names, if its values are nearly all different."""
    if isinstance(found, Table):
        if len(found.names) > 1 or found.ids is not None:
            return None
        values, numeric, name = found.written(0)[~found.blank], bool(found.numeric[0]), found.names[0]
    elif found.is_vector:
        values, numeric, name = found.values, found.is_numeric, found.name
    else:
        return None
    if reading.id in (found.name, name):
        return Item(found.name, values)
    if reading.label in (found.name, name) or (isinstance(found, Item) and found.cell and numeric):
        return None
    named = any(suggests(kind, text) for kind in ("id", "feature") for text in (found.name, name))
    if numeric and (not named or any(isinstance(plain_label(float(value)), float) for value in values[:100] if value)):
        return None
    return Item(found.name, values) if len(pd.unique(values)) >= 0.8 * len(values) else None


def _belongs(names: Item, view: str) -> bool:
    """As "1_featname" and "rna/ids" do to the views "1" and "rna"."""
    own = {word.lower() for word in words(view)} - {"x", "data", "matrix", "values"} or {view.lower()}
    return own <= {word.lower() for word in words(names.name)}


def own_ids(view: str, shape: tuple[int, ...], lists: list[Item], reading: Reading) -> Item | None:
    """The ids that one view has for itself."""
    found = [
        i
        for i in lists
        if _belongs(i, view) and len(i.values) in (shape[0], shape[-1]) and not suggests("feature", i.name)
    ]
    named = (i for i in found if i.name.endswith(reading.id or "\0") or suggests("id", words(i.name)[-1]))
    return None if reading.id == NONE else next(named, None)


def shared_ids(lists: list[Item], samples: int, reading: Reading) -> pd.Index | None:
    """Takes the list that it uses out of `lists`."""
    fitting = [i for i in lists if len(i.values) == samples and not suggests("feature", i.name)]
    named = [i for i in lists if i.name == reading.id] or [i for i in fitting if suggests("id", i.name)] or fitting
    if reading.id == NONE or len(named) != 1:
        return None
    lists.remove(named[0])
    reading.settled["id"] = named[0].name
    if not reading.id:
        reading.note(f"{named[0].name!r} is taken as the ids. --id names another, or none.")
    return as_ids(named[0])


def as_ids(names: Item) -> pd.Index:
    values = names.values
    return unique_ids(
        repr(names.name), values.astype(int) if values.dtype.kind == "f" and np.isfinite(values).all() else values
    )


def name_columns(views: Mapping[str, View], lists: list[Item], reading: Reading) -> dict[str, View]:
    """Gives each view without column names the list that fits it. Takes those lists out of `lists`."""
    named = dict(views)
    for name, view in views.items():
        fitting = [i for i in lists if len(i.values) == view.width and i.values.dtype == object]
        only_one = [other.width for other in views.values()].count(view.width) == 1
        found = [i for i in fitting if _belongs(i, name)] or [
            i for i in fitting if only_one and suggests("feature", i.name)
        ]
        if view.columns is None and found:
            lists.remove(found[0])
            columns = unique_names([str(column or "") for column in found[0].values], found[0].name, reading)
            named[name] = replace(view, columns=tuple(columns))
            reading.note(f"{found[0].name!r} names the columns of the view {name!r}.")
    return named
