"""Stata files. A value that has a label is read as that label."""

import io
from pathlib import Path

import pandas as pd

from samv_data.readers import limits
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table
from samv_data.readers.tables.typed import pandas_table


def read(path: Path, name: str, reading: Reading) -> list[Table]:
    frame = pd.read_stata(io.BytesIO(limits.read_bytes(path)))  # It is not compressed, so its bytes bound its size.
    limits.check_shape(path.name, frame.shape)
    return [pandas_table(frame, name, path.name, reading)]
