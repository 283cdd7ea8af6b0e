"""Parquet files."""

import io
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet

from samv_data.errors import InputError
from samv_data.readers import limits
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table, make_table, text_positions


def read_parquet(path: Path, name: str, reading: Reading) -> list[Table]:
    content = limits.read_bytes(path)
    declared = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    limits.check_shape(path.name, (declared.metadata.num_rows, declared.metadata.num_columns))
    frame = pl.read_parquet(io.BytesIO(content))
    # pandas stores its index last.
    index = [
        key for key in (declared.schema_arrow.pandas_metadata or {}).get("index_columns", []) if isinstance(key, str)
    ]
    frame = frame[[*index, *(column for column in frame.columns if column not in index)]]
    names = ["" if column.startswith("__index_level_") else column for column in frame.columns]
    as_text, columns = text_positions(names, reading), []
    for position, column in enumerate(frame):
        if column.dtype.is_nested():
            raise InputError(f"Column {column.name!r} of {path.name} holds lists. Give each value a column of its own.")
        columns.append(column.cast(pl.Float32 if column.dtype.is_numeric() and position not in as_text else pl.String))
    return [make_table(name, path.name, names, pl.DataFrame(columns), np.zeros(len(frame), bool), "", reading)]
