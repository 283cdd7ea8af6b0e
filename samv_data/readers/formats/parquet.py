"""Parquet files."""

import io
from pathlib import Path

import polars as pl
import pyarrow.parquet

from samv_data.errors import InputError
from samv_data.readers import limits
from samv_data.readers.reading import Reading
from samv_data.readers.tables.building import columns_kept_as_text, make_table
from samv_data.readers.tables.table import Table

UNNAMED_INDEX = "__index_level_"  # How pandas names the column of an index that has no name.


def read(path: Path, name: str, reading: Reading) -> list[Table]:
    content = limits.read_bytes(path)
    file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    limits.check_shape(path.name, (file.metadata.num_rows, file.metadata.num_columns))
    frame = _with_index_first(pl.read_parquet(io.BytesIO(content)), file)
    column_names = ["" if column.startswith(UNNAMED_INDEX) else column for column in frame.columns]
    text_columns = columns_kept_as_text(column_names, reading)
    columns = []
    for position, column in enumerate(frame):
        if column.dtype.is_nested():
            raise InputError(f"Column {column.name!r} of {path.name} holds lists. Give each value a column of its own.")
        is_numeric = column.dtype.is_numeric() and position not in text_columns
        columns.append(column.cast(pl.Float32 if is_numeric else pl.String))
    return [make_table(name, path.name, column_names, pl.DataFrame(columns), reading)]


def _with_index_first(frame: pl.DataFrame, file: pyarrow.parquet.ParquetFile) -> pl.DataFrame:
    """pandas stores its index last, and the search for ids looks at the first column."""
    pandas_metadata = file.schema_arrow.pandas_metadata or {}
    # A RangeIndex is described by a dict, and has no column.
    index_columns = [column for column in pandas_metadata.get("index_columns", []) if isinstance(column, str)]
    other_columns = [column for column in frame.columns if column not in index_columns]
    return frame[index_columns + other_columns]
