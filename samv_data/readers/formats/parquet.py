"""Parquet files."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl
import pyarrow.parquet

from samv_data.errors import InputError
from samv_data.readers import limits
from samv_data.readers.formats.chunks import TableChunk
from samv_data.readers.reading import Reading
from samv_data.readers.tables.building import columns_kept_as_text, make_table
from samv_data.readers.tables.table import Table

UNNAMED_INDEX = "__index_level_"  # How pandas names the column of an index that has no name.
BUFFER_BYTES = 4 * 2**20
MIN_COLUMN_BUFFER_BYTES = 4096


def read(path: Path, name: str, reading: Reading) -> list[Table]:
    content = limits.read_bytes(path)
    file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    limits.check_shape(path.name, (file.metadata.num_rows, file.metadata.num_columns))
    return [_table(_with_index_first(pl.read_parquet(io.BytesIO(content)), file), name, path, reading)]


class Chunked:
    """The file in chunks of rows."""

    def __init__(self, path: Path, name: str, reading: Reading) -> None:
        self._path = path
        self._name = name
        self.width: int = pyarrow.parquet.read_metadata(path).num_columns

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
                pending = pending.vstack(_with_index_first(pl.DataFrame(batch), file))
                if len(pending) >= 2 * row_count:
                    done_rows += row_count
                    yield self._chunk(pending[:row_count], is_last=False, share_read=done_rows / total_rows)
                    pending = pending[row_count:]
            yield self._chunk(pending, is_last=True, share_read=1.0)

    def _chunk(self, frame: pl.DataFrame, is_last: bool, share_read: float) -> TableChunk:
        return TableChunk(partial(_table, frame, self._name, self._path), is_last, share_read)


def _table(frame: pl.DataFrame, name: str, path: Path, reading: Reading) -> Table:
    column_names = ["" if column.startswith(UNNAMED_INDEX) else column for column in frame.columns]
    text_columns = columns_kept_as_text(column_names, reading)
    columns = []
    for position, column in enumerate(frame):
        if column.dtype.is_nested():
            raise InputError(f"Column {column.name!r} of {path.name} holds lists. Give each value a column of its own.")
        is_numeric = column.dtype.is_numeric() and position not in text_columns
        columns.append(column.cast(pl.Float32 if is_numeric else pl.String))
    return make_table(name, path.name, column_names, pl.DataFrame(columns), reading)


def _with_index_first(frame: pl.DataFrame, file: pyarrow.parquet.ParquetFile) -> pl.DataFrame:
    """pandas stores its index last, and the search for ids looks at the first column."""
    pandas_metadata = file.schema_arrow.pandas_metadata or {}
    # A RangeIndex is described by a dict, and has no column.
    index_columns = [column for column in pandas_metadata.get("index_columns", []) if isinstance(column, str)]
    other_columns = [column for column in frame.columns if column not in index_columns]
    return frame[index_columns + other_columns]
