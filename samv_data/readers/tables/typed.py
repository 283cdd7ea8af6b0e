"""A `Table` from a format whose columns have types of their own."""

from dataclasses import replace

import pandas as pd
import polars as pl

from samv_data.errors import InputError
from samv_data.readers.reading import Reading
from samv_data.readers.tables.building import make_table
from samv_data.readers.tables.table import Table

UNNAMED_INDEX = "__index_level_"  # How pandas names the column of an index that has no name.


def typed_table(frame: pl.DataFrame, name: str, origin: str, reading: Reading, has_index: bool = False) -> Table:
    column_names = ["" if column.startswith(UNNAMED_INDEX) else column for column in frame.columns]
    columns = []
    for column in frame:
        if column.dtype.is_nested():
            raise InputError(f"Column {column.name!r} of {origin} holds lists. Give each value a column of its own.")
        if column.dtype == pl.Duration:
            column = column.dt.total_seconds(fractional=True)
        columns.append(column if column.dtype.is_numeric() else column.cast(pl.String))
    table = make_table(name, origin, column_names, pl.DataFrame(columns), reading, keeps_typed_spellings=True)
    return replace(table, starts_with_index=has_index)


def pandas_table(frame: pd.DataFrame, name: str, origin: str, reading: Reading) -> Table:
    """The frame's columns, without its index."""
    columns = []
    for column_name, cells in frame.items():
        if cells.dtype.kind not in "biufmM":  # Categories and objects may mix numbers and text, which Arrow refuses.
            cells = cells.astype(object).astype("str")
        columns.append(pl.Series(str(column_name), cells))
    return typed_table(pl.DataFrame(columns), name, origin, reading)
