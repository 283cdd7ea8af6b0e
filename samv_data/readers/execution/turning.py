"""A table whose samples are its columns, with its samples as rows."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl

from samv_data.errors import InputError, quoted
from samv_data.joining import unique_ids
from samv_data.readers.reading import Reading
from samv_data.readers.tables.building import make_table
from samv_data.readers.tables.table import Table, unique_column_names

NUMBERED_REPEAT = re.compile(r"(.+)#\d+")


def turned(table: Table, name_column: int | None, annotation: set[int], pattern: str | None, reading: Reading) -> Table:
    """The header gives the ids, or their parts that the `pattern` captures, and `name_column` names the features."""
    table = table.take_rows(~table.is_blank)
    features = None if name_column is None else [cell or "" for cell in table.column_text(name_column)]
    ids = {column: name for column, name in enumerate(table.column_names) if column not in annotation}
    ids.pop(-1 if name_column is None else name_column, None)
    if pattern:
        ids = {column: match[1] for column, name in ids.items() if (match := re.fullmatch(pattern, name))}
    if not ids or not len(table):
        raise InputError(
            f"No column of {table.origin} is left as a sample. If the samples are its rows, pass --samples rows."
        )
    if repeated := [match[1] for name in ids.values() if (match := NUMBERED_REPEAT.fullmatch(name or ""))]:
        raise InputError(f"In {table.origin}, these ids occur more than once: {quoted(repeated)}.")

    table = table.take_columns(list(ids))
    if table.is_numeric.all():
        result = _of_numbers(table, features, reading)
    else:  # There is a row of text, such as the labels.
        rows = zip(*(_as_written(table, column, reading) for column in range(table.width)), strict=True)
        cells = pl.DataFrame([pl.Series(str(position), row, pl.String) for position, row in enumerate(rows)])
        result = make_table(table.name, table.origin, features, cells, reading)
    return replace(result, ids=unique_ids(table.origin, pd.Index(ids.values())) if table.has_header else None)


def _of_numbers(table: Table, features: list[str] | None, reading: Reading) -> Table:
    numbered = [str(number) for number in range(1, len(table) + 1)]
    return Table(
        table.name,
        table.origin,
        unique_column_names(features, table.origin, reading) if features else numbered,
        has_header=bool(features),
        numbers=table.numbers.T.copy(order="C"),
        is_numeric=np.ones(len(table), bool),
        text={},
        is_blank=np.zeros(table.width, bool),
    )


def _as_written(table: Table, column: int, reading: Reading) -> np.ndarray:
    """A column as text that will be parsed again, so numbers that were parsed already get the named decimal mark."""
    cells = table.column_text(column)
    if column in table.text or reading.decimal != ",":
        return cells
    return np.array([cell and cell.replace(".", ",") for cell in cells], object)
