"""Feather files, which are Arrow's IPC format."""

from pathlib import Path

import polars as pl
import pyarrow.dataset
import pyarrow.feather

from samv_data.readers import limits
from samv_data.readers.formats.parquet import index_columns, with_index_first
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table
from samv_data.readers.tables.typed import typed_table

COMPRESSIBLE_VERSION = b"ARROW1"  # The first version is never compressed, so the limit on bytes holds it.


def read(path: Path, name: str, reading: Reading) -> list[Table]:
    content = limits.read_bytes(path)
    if content.startswith(COMPRESSIBLE_VERSION):
        declared = pyarrow.dataset.IpcFileFormat().make_fragment(pyarrow.py_buffer(content))
        limits.check_shape(path.name, (declared.count_rows(), len(declared.physical_schema)))
    table = pyarrow.feather.read_table(pyarrow.BufferReader(content))
    table.validate(full=True)  # Arrow would otherwise follow a wrong offset out of its buffers.
    frame = with_index_first(pl.DataFrame(table), table.schema, table.num_rows, first_row=0)
    return [typed_table(frame, name, path.name, reading, bool(index_columns(table.schema)))]
