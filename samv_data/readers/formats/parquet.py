"""Parquet files."""

import io
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet

from samv_data.errors import InputError
from samv_data.readers import limits
from samv_data.readers.formats.chunks import TableChunk
from samv_data.readers.reading import Reading
from samv_data.readers.tables.building import make_table
from samv_data.readers.tables.table import Table

UNNAMED_INDEX = "__index_level_"  # How pandas names the column of an index that has no name.
BUFFER_BYTES = 4 * 2**20
MIN_COLUMN_BUFFER_BYTES = 4096


def read(path: Path, name: str, reading: Reading) -> list[Table]:
    content = limits.read_bytes(path)
    file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    limits.check_shape(path.name, (file.metadata.num_rows, file.metadata.num_columns))
    frame = _with_index_first(pl.read_parquet(io.BytesIO(content)), file, first_row=0)
    return [_table(frame, bool(_index_columns(file)), name, path, reading)]


class Chunked:
    """The file in chunks of rows."""

    def __init__(self, path: Path, name: str, reading: Reading) -> None:
        self._path = path
        self._name = name
        self.width: int = pyarrow.parquet.read_metadata(path).num_columns
        with pyarrow.parquet.ParquetFile(path) as file:
            self._has_index = bool(_index_columns(file))

    def chunks(self, row_count: int) -> Iterator[TableChunk]:
        limits.check_shape(self._path.name, (row_count, self.width))
        # Without a buffer, pyarrow would read a whole row group at once, and that may be the whole file.
        buffer_bytes = max(MIN_COLUMN_BUFFER_BYTES, BUFFER_BYTES // self.width)
        with pyarrow.parquet.ParquetFile(self._path, buffer_size=buffer_bytes, pre_buffer=False) as file:
            total_rows = file.metadata.num_rows
            limits.check(self._path.name, total_rows, limits.MAX_ROWS, "rows")
            pending = pl.DataFrame()
            done_rows = 0
            for batch in file.iter_batches(row_count, use_threads=False):
                pending = pending.vstack(_with_index_first(pl.DataFrame(batch), file, done_rows + len(pending)))
                if len(pending) >= 2 * row_count:
                    done_rows += row_count
                    yield self._chunk(pending[:row_count], is_last=False, share_read=done_rows / total_rows)
                    pending = pending[row_count:]
            yield self._chunk(pending, is_last=True, share_read=1.0)

    def _chunk(self, frame: pl.DataFrame, is_last: bool, share_read: float) -> TableChunk:
        return TableChunk(partial(_table, frame, self._has_index, self._name, self._path), is_last, share_read)


def _table(frame: pl.DataFrame, has_index: bool, name: str, path: Path, reading: Reading) -> Table:
    column_names = ["" if column.startswith(UNNAMED_INDEX) else column for column in frame.columns]
    columns = []
    for column in frame:
        if column.dtype.is_nested():
            raise InputError(f"Column {column.name!r} of {path.name} holds lists. Give each value a column of its own.")
        if column.dtype == pl.Duration:
            column = column.dt.total_seconds(fractional=True)
        columns.append(column if column.dtype.is_numeric() else column.cast(pl.String))
    table = make_table(name, path.name, column_names, pl.DataFrame(columns), reading, keeps_typed_spellings=True)
    return replace(table, starts_with_index=has_index)


def _index_columns(file: pyarrow.parquet.ParquetFile) -> list[str | dict[str, Any]]:
    """pandas' index: the names of columns, or a dict that describes a range. Its default index names no sample."""
    described = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    return [
        index
        for index in described
        if isinstance(index, str) or (index["name"], index["start"], index["step"]) != (None, 0, 1)
    ]


def _with_index_first(frame: pl.DataFrame, file: pyarrow.parquet.ParquetFile, first_row: int) -> pl.DataFrame:
    """pandas stores its index last, or not at all if it is a range. The search for ids looks at the first column."""
    names = []
    for index in _index_columns(file):
        if isinstance(index, str):
            names.append(index)
        elif len(range(index["start"], index["stop"], index["step"])) == file.metadata.num_rows:
            names.append(UNNAMED_INDEX if index["name"] in (None, *frame.columns) else str(index["name"]))
            rows = pl.int_range(first_row, first_row + len(frame), eager=True)
            frame = frame.with_columns((index["start"] + index["step"] * rows).alias(names[-1]))
    return frame[names + [column for column in frame.columns if column not in names]]
