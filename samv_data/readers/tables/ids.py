"""Which column of each table holds the samples' ids."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from samv_data.columns import IDENTIFIER
from samv_data.errors import InputError
from samv_data.joining import unique_ids
from samv_data.names import suggests
from samv_data.readers.reading import NONE, Reading
from samv_data.readers.tables.table import Table

SUMMARY_ROW_NAME = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
# Fewer values than these may count up, or overlap, by chance.
MIN_ROW_NUMBERS = 5
MIN_COMPARED_IDS = 3


def extract_ids(tables: list[Table], reading: Reading) -> list[Table]:
    """The tables, with each one's id column moved to its `ids`."""
    if reading.id == NONE:
        return tables
    id_columns = [_find_id_column(table, tables, reading) if table.ids is None else None for table in tables]
    return [
        table if column is None else _with_ids_from(table, column, reading)
        for table, column in zip(tables, id_columns, strict=True)
    ]


def _find_id_column(table: Table, tables: list[Table], reading: Reading) -> int | None:
    id_name = reading.name_for("id")
    if isinstance(id_name, str) and id_name in table.column_names and (reading.id or table.has_header):
        return table.column_names.index(id_name)
    if table.width == 1 or _is_all_features(table, reading):
        return None

    model_view = reading.model_view(table.name)
    reserved_names = reading.names_with_roles() - {id_name, reading.name_for("order")}
    reserved_names.update(name for name, type_name in reading.declared_types.items() if type_name != IDENTIFIER)
    for view in [model_view] if model_view else reading.model_views:  # A wide table holds all the views.
        reserved_names.update(view.columns or ())
    candidates = [column for column in sorted({0, *table.text}) if table.column_names[column] not in reserved_names]
    column = _id_column_by_name(table, candidates)
    return column if column is not None else _id_column_by_content(table, candidates, tables, reading.first_row)


def _is_all_features(table: Table, reading: Reading) -> bool:
    """Whether the table is exactly a view of the model that has no column names."""
    view = reading.model_view(table.name)
    return view is not None and not view.columns and view.width == table.width and bool(table.is_numeric.all())


def _id_column_by_name(table: Table, candidates: list[int]) -> int | None:
    names = table.column_names
    named = [
        column
        for column in candidates
        if _is_unnamed(table, column) or suggests("id", names[column]) or suggests("group", names[column])
    ]
    nearly_unique = [column for column in named if table.could_name_rows(column)]
    unique = [column for column in nearly_unique if pd.Index(table.column_text(column)[~table.is_blank]).is_unique]
    if nearly_unique:
        # An unnamed column comes last: a saved pandas index beside a real id is only row numbers.
        return min(
            unique or nearly_unique, key=lambda column: (_is_unnamed(table, column), suggests("group", names[column]))
        )
    for column in named:
        if names[column].lower().replace("_", "") in ("id", "sampleid"):
            return column  # Its repeats are an error to report.
    return None


def _id_column_by_content(table: Table, candidates: list[int], tables: list[Table], first_row: int) -> int | None:
    """A column whose values another table shares, or a first column of text or of row numbers."""
    for column in candidates:
        if not table.could_name_rows(column):
            continue
        if column == 0 and _starts_with_ids(table, first_row):
            return column
        if any(_shares_ids(table, column, other) for other in tables if other is not table):
            return column
    return None


def _is_unnamed(table: Table, column: int) -> bool:
    name = table.column_names[column]
    return table.has_header and (not name or name.startswith("Unnamed: "))


def _starts_with_ids(table: Table, first_row: int) -> bool:
    """An index, row numbers, or text that is neither dates nor sentences."""
    if table.starts_with_index:
        return pd.Index(table.column_text(0)).is_unique
    if not table.is_numeric[0]:
        return table.column_type(0) not in ("date", "text")
    numbers = table.numbers[~table.is_blank, 0]
    return len(numbers) >= MIN_ROW_NUMBERS and numbers[0] - first_row in (0, 1) and bool((np.diff(numbers) == 1).all())


def _shares_ids(table: Table, column: int, other: Table) -> bool:
    """Whether the column has most of its values in common with what could be the other table's ids."""
    values = set(table.column_text(column))
    if other.ids is not None:
        other_columns = [other.ids]
    else:
        other_columns = [other.column_text(index) for index in {0, *other.text} if other.could_name_rows(index)]
    for other_values in other_columns:
        smaller_count = min(len(values), len(other_values))
        if smaller_count >= MIN_COMPARED_IDS and len(values & set(other_values)) > smaller_count / 2:
            return True
    return False


def _with_ids_from(table: Table, column: int, reading: Reading) -> Table:
    table = _drop_rows_without_id(table, column)
    table = _drop_summary_row(table, column, reading)
    name = table.column_names[column] if table.has_header else ""
    if not reading.id:
        description = f"column {name!r}" if name else "first column"
        reading.note(f"The {description} is taken as the ids. --id names another, or none.")
    if name:
        reading.resolved_roles["id"] = name
    if column and _is_unnamed(table, 0):
        reading.note(f"The unnamed first column of {table.origin} is a saved index, and is left out.")
    dropped_columns = {column, 0} if _is_unnamed(table, 0) else {column}
    return replace(table.drop_columns(dropped_columns), ids=unique_ids(table.origin, table.column_text(column)))


def _drop_rows_without_id(table: Table, column: int) -> Table:
    """Such a row is a gap or a note, unless it holds numbers."""
    lacks_id = pd.isna(table.column_text(column))
    has_numbers = ~table.is_blank & ~np.isnan(table.numbers).all(axis=1)
    faulty_rows = np.flatnonzero(lacks_id & has_numbers)
    if len(faulty_rows):
        raise InputError(
            f"In {table.origin}, row {faulty_rows[0] + 1} has values but no id. Give it one, or delete it."
        )
    return table.take_rows(~lacks_id)


def _drop_summary_row(table: Table, column: int, reading: Reading) -> Table:
    if len(table) <= 1 or reading.has_more_rows:
        return table
    last_id = table.column_text(column)[-1]
    if not SUMMARY_ROW_NAME.fullmatch(last_id):
        return table
    reading.note(f"The last row of {table.origin}, {last_id!r}, is taken as a summary and left out.")
    return table.take_rows(np.arange(len(table)) < len(table) - 1)
