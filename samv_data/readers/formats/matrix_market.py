"""Matrix Market files."""

import io
from pathlib import Path

import scipy.io

from samv_data.readers import limits
from samv_data.readers.named_array import NamedArray, arrays_in
from samv_data.readers.reading import Reading


def read(path: Path, name: str, reading: Reading) -> list[NamedArray]:
    content = limits.read_bytes(path)
    rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(content))
    limits.check_shape(path.name, (rows, columns), entries)
    limits.check(f"The header of {path.name}", entries, len(content), "entries, more than the file can hold and")
    return list(arrays_in(name, scipy.io.mmread(io.BytesIO(content), spmatrix=False)))
