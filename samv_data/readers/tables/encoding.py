"""Turns the columns that have no other role into a view."""

import re

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted
from samv_data.labels import encode_categories
from samv_data.readers.names import suggests
from samv_data.readers.reading import Reading
from samv_data.readers.tables.cells import is_missing
from samv_data.readers.tables.table import Table
from samv_data.view import Categories, View, as_view

# A column of text identifies the samples if it has at least so many cells, and this share of them differ.
IDENTIFIER_MIN_CELLS = 10
IDENTIFIER_UNIQUE_SHARE = 0.9
QUALIFIED_NUMBER = re.compile(r"[<>~\u2264\u2265]=?\s*[+-]?[\d.,]+|[+-]?\d*[.,]\d+\s*[^\d\s.,]+")  # "<0.5", "1.2 mg"


def table_view(table: Table, reading: Reading) -> View | None:
    """The table as a view, with its text columns as categories. None if no column is a feature."""
    model_view = reading.model_view(table.name)
    model_columns = set(model_view.columns or ()) if model_view else set()
    categorical_columns = {*reading.categorical, *(model_view.categories if model_view else ())}
    table = _drop_non_features(table, model_columns | categorical_columns, reading)
    if not table.width:
        return None

    names = table.column_names if table.has_header else [str(column) for column in range(table.width)]
    categories = _encode_categories_in_place(table, names, categorical_columns)
    numbers = table.numbers
    missing_columns = sorted(model_columns - set(names)) if table.has_header else []
    if missing_columns:
        if not reading.impute_missing:
            raise InputError(
                f"{table.origin} lacks the column {quoted(missing_columns)}. Add it, or pass --impute-missing."
            )
        reading.note(f"{table.origin} lacks the column {quoted(missing_columns)}, which is imputed.")
        names = names + missing_columns
        numbers = np.pad(numbers, ((0, 0), (0, len(missing_columns))), constant_values=np.nan)

    view = as_view(table.name, pd.DataFrame(numbers, columns=names, copy=False))
    columns = view.columns if table.has_header or categories else None
    return View(view.values, view.present, columns, categories)


def _drop_non_features(table: Table, required_columns: set[str], reading: Reading) -> Table:
    dropped = {column for column, name in enumerate(table.column_names) if name in reading.ignore}
    for column in table.text:
        name = table.column_names[column]
        reason = None if name in required_columns else _reason_to_drop(table, column, reading)
        if reason:
            reading.note(f"Column {name!r} of {table.origin} {reason}, and is left out. --categorical would keep it.")
            dropped.add(column)
    return table.drop_columns(dropped)


def _reason_to_drop(table: Table, column: int, reading: Reading) -> str | None:
    """Names and record numbers are no features: a model would store them as categories, and memorise them."""
    name = table.column_names[column]
    if suggests("id", name) and name.lower().endswith("id") and not (table.numbers[:, column] % 1 > 0).any():
        return "is named as an id"
    if table.is_numeric[column] or _is_mostly_numbers(table, column):
        return None
    cells = pd.Series(table.text[column]).dropna()
    if len(cells) >= IDENTIFIER_MIN_CELLS and cells.nunique() >= IDENTIFIER_UNIQUE_SHARE * len(cells):
        return "holds text that is nearly all different"
    if table.has_header and reading.model_view(table.name):
        return "is not in the model"
    return None


def _encode_categories_in_place(table: Table, names: list[str], categorical_columns: set[str]) -> Categories:
    """Writes the codes of each categorical column into `table.numbers`, and returns its categories under `names`."""
    categories = {}
    for column, name in enumerate(names):
        if table.column_names[column] not in categorical_columns:
            if table.is_numeric[column]:
                continue
            _refuse_text_among_numbers(table, column)
        table.numbers[:, column], categories[name] = encode_categories(table.column_text(column))
    return categories


def _non_numeric_cells(table: Table, column: int) -> pd.Series:
    """The cells that are filled but hold no number, indexed by their row."""
    return pd.Series(table.text[column])[np.isnan(table.numbers[:, column])].dropna()


def _is_mostly_numbers(table: Table, column: int) -> bool:
    """Cells such as "<0.5" count as numbers here, since they show that the column is a measurement."""
    other_cells = _non_numeric_cells(table, column)
    qualified_count = sum(bool(QUALIFIED_NUMBER.fullmatch(cell)) for cell in other_cells)
    number_count = int((~np.isnan(table.numbers[:, column])).sum()) + qualified_count
    text_count = len(other_cells) - qualified_count
    return number_count >= text_count


def _refuse_text_among_numbers(table: Table, column: int) -> None:
    if not _is_mostly_numbers(table, column):
        return
    located_cells = [
        f"{cell} (row {row + 1})" if table.ids is None else f"{cell} ({table.ids[row]})"
        for row, cell in _non_numeric_cells(table, column).items()
        if not is_missing(cell)
    ]
    raise InputError(
        f"Column {table.column_names[column]!r} of {table.origin} is mostly numbers, but also holds"
        f" {quoted(located_cells)}. Correct or empty those cells, or name the column with --categorical or --ignore."
    )
