"""Parquet files."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet

from samv_data.readers import limits
from samv_data.readers.formats.chunks import TableChunk
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table
from samv_data.readers.tables.typed import UNNAMED_INDEX, typed_table

BUFFER_BYTES = 4 * 2**20
MIN_COLUMN_BUFFER_BYTES = 4096


def read(path: Path, name: str, reading: Reading) -> list[Table]:
    content = limits.read_bytes(path)
    file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    limits.check_shape(path.name, (file.metadata.num_rows, file.metadata.num_columns))
    frame = with_index_first(pl.read_parquet(io.BytesIO(content)), file.schema_arrow, file.metadata.num_rows, 0)
    return [typed_table(frame, name, path.name, reading, bool(index_columns(file.schema_arrow)))]


def outline(path: Path, name: str, reading: Reading) -> list[str]:
    return pyarrow.parquet.read_schema(path).names


class Chunked:
    """The file in chunks of rows."""

    def __init__(self, path: Path, name: str, reading: Reading) -> None:
        self._path = path
        self._name = name
        self.width: int = pyarrow.parquet.read_metadata(path).num_columns
        with pyarrow.parquet.ParquetFile(path) as file:
            self._has_index = bool(index_columns(file.schema_arrow))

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
                first_row = done_rows + len(pending)
                pending = pending.vstack(
                    with_index_first(pl.DataFrame(batch), file.schema_arrow, total_rows, first_row)
                )
                if len(pending) >= 2 * row_count:
                    done_rows += row_count
                    yield self._chunk(pending[:row_count], is_last=False, share_read=done_rows / total_rows)
                    pending = pending[row_count:]
            yield self._chunk(pending, is_last=True, share_read=1.0)

    def _chunk(self, frame: pl.DataFrame, is_last: bool, share_read: float) -> TableChunk:
        parse = partial(typed_table, frame, self._name, self._path.name, has_index=self._has_index)
        return TableChunk(parse, is_last, share_read)


def index_columns(schema: pyarrow.Schema) -> list[str | dict[str, Any]]:
    """pandas' index: the names of columns, or a dict that describes a range. Its default index names no sample."""
    described = (schema.pandas_metadata or {}).get("index_columns", [])
    return [
        index
        for index in described
        if isinstance(index, str) or (index["name"], index["start"], index["step"]) != (None, 0, 1)
    ]


def with_index_first(frame: pl.DataFrame, schema: pyarrow.Schema, total_rows: int, first_row: int) -> pl.DataFrame:
    """pandas stores its index last, or not at all if it is a range. The search for ids looks at the first column."""
    names = []
    for index in index_columns(schema):
        if isinstance(index, str):
            names.append(index)
        elif len(range(index["start"], index["stop"], index["step"])) == total_rows:
            names.append(UNNAMED_INDEX if index["name"] in (None, *frame.columns) else str(index["name"]))
            rows = pl.int_range(first_row, first_row + len(frame), eager=True)
            frame = frame.with_columns((index["start"] + index["step"] * rows).alias(names[-1]))
    return frame[names + [column for column in frame.columns if column not in names]]
