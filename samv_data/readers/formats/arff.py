"""Weka's ARFF files, with numeric, nominal and date attributes."""

import io
from pathlib import Path

import pandas as pd
from scipy.io import arff

from samv_data.readers import limits
from samv_data.readers.formats.text import as_utf8
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table
from samv_data.readers.tables.typed import pandas_table


def read(path: Path, name: str, reading: Reading) -> list[Table]:
    content = as_utf8(limits.read_bytes(path), path, reading.encoding)
    # SciPy keeps nominal values as ASCII, so any other letter passes through it as an escape.
    escaped = content.decode().replace("\\", "\\\\").encode("ascii", "backslashreplace").decode()
    records, _ = arff.loadarff(io.StringIO(escaped, newline=None))
    limits.check_shape(path.name, (len(records), len(records.dtype)))
    columns = {}
    for attribute in records.dtype.names:
        cells = records[attribute]
        if cells.dtype.kind == "S":
            cells = [None if cell == b"?" else cell.decode("unicode_escape") for cell in cells]
        columns[attribute.encode().decode("unicode_escape").strip("'\"")] = cells
    return [pandas_table(pd.DataFrame(columns), name, path.name, reading)]
