"""Turns the columns that have no other role into a view."""

from dataclasses import replace

import numpy as np
import pandas as pd

from samv_data.columns import IDENTIFIER
from samv_data.columns.spellings import is_missing
from samv_data.errors import InputError, quoted
from samv_data.labels import encode_categories
from samv_data.readers.reading import Reading
from samv_data.readers.tables.building import columns_read_as_text
from samv_data.readers.tables.table import Table
from samv_data.view import View, checked_view, inferred_types, with_types


def table_view(table: Table, reading: Reading) -> View | None:
    """The table as a view, with a type for each column. None if no column is a feature."""
    model_view = reading.model_view(table.name)
    model_columns = set(model_view.columns or ()) if model_view else set()
    declared_types = reading.declared_types
    as_text = {name for name, type_name in declared_types.items() if type_name not in ("number", IDENTIFIER)}
    as_text |= columns_read_as_text(model_view) if model_view else set()
    table = _drop_unused(table, model_columns | as_text, reading)
    if not table.width:
        return None

    names = table.column_names if table.has_header else [str(column) for column in range(table.width)]
    view = _typed_view(table, names, as_text, model_columns, reading)
    identifiers = [name for name in names if view.types.get(name) == IDENTIFIER]
    for name in identifiers:
        if name not in declared_types:
            reading.note(
                f"Column {name!r} of {table.origin} is taken as an identifier, and is no feature. --types gives it"
                " another type."
            )
    if len(identifiers) == view.width:
        return None
    if not table.has_header:
        view = view.features()  # Nothing could name them later.
        return _renumbered(view) if view.categories else replace(view, columns=None)
    return _with_missing_columns(view, sorted(model_columns - set(names)), table.origin, reading)


def _drop_unused(table: Table, required_columns: set[str], reading: Reading) -> Table:
    """Leaves out what is to be ignored, and for a model any text that it does not know."""
    dropped = {column for column, name in enumerate(table.column_names) if name in reading.ignored_names}
    if table.has_header and reading.model_view(table.name):
        for column in table.text:
            name = table.column_names[column]
            if not table.is_numeric[column] and name not in required_columns and column not in dropped:
                reading.note(f"Column {name!r} of {table.origin} is not in the model, and is left out.")
                dropped.add(column)
    return table.drop_columns(dropped)


def _typed_view(table: Table, names: list[str], as_text: set[str], model_columns: set[str], reading: Reading) -> View:
    declared_types = reading.declared_types
    name_in_view = dict(zip(table.column_names, names, strict=True))
    spelled = [
        column for column, name in enumerate(table.column_names) if name in as_text or not table.is_numeric[column]
    ]
    numbers_before = {column: table.numbers[:, column].copy() for column in spelled}
    categories = {}
    for column in spelled:
        table.numbers[:, column], categories[names[column]] = encode_categories(table.column_text(column))
    view = checked_view(table.name, table.numbers, tuple(names))
    precise = {column: numbers for column, numbers in table.precise.items() if column not in numbers_before}
    view = replace(view, categories=categories, precise=precise)

    types = inferred_types(view, categorical=[name_in_view[name] for name in as_text & name_in_view.keys()])
    for name in model_columns & types.keys():
        if types[name] == IDENTIFIER:  # In a few new rows, any column can look like one.
            types[name] = "category" if name in categories else "number"
    types |= {name_in_view[name]: declared_types[name] for name in declared_types.keys() & name_in_view.keys()}
    for column in spelled:
        if types[names[column]] == "number":
            _refuse_text_among_numbers(table, column, numbers_before[column], reading)
    return with_types(view, types)


def _renumbered(view: View) -> View:
    number = {name: str(position) for position, name in enumerate(view.columns or ())}
    return replace(
        view,
        columns=tuple(number.values()),
        categories={number[name]: spellings for name, spellings in view.categories.items()},
        types={number[name]: type_name for name, type_name in view.types.items()},
    )


def _with_missing_columns(view: View, missing_columns: list[str], origin: str, reading: Reading) -> View:
    if not missing_columns:
        return view
    if not reading.impute_missing:
        raise InputError(f"{origin} lacks the column {quoted(missing_columns)}. Add it, or pass --impute-missing.")
    reading.note(f"{origin} lacks the column {quoted(missing_columns)}, which is imputed.")
    values = np.pad(view.values, ((0, 0), (0, len(missing_columns))), constant_values=np.nan)
    return replace(view, values=values, columns=(*(view.columns or ()), *missing_columns))


def _refuse_text_among_numbers(table: Table, column: int, numbers: np.ndarray, reading: Reading) -> None:
    located_cells = [
        f"{cell} (row {row + 1})" if table.ids is None else f"{cell} ({table.ids[row]})"
        for row, cell in pd.Series(table.text[column])[np.isnan(numbers)].dropna().items()
        if not is_missing(cell)
    ]
    mark = f" with the decimal mark {reading.decimal!r}" if reading.decimal else ""
    raise InputError(
        f"Column {table.column_names[column]!r} of {table.origin} is mostly numbers{mark}, but also holds"
        f" {quoted(located_cells)}. Correct or empty those cells, or name the column with --categorical or --ignore."
    )
