"""Matrix Market files."""

import io
from pathlib import Path

import scipy.io

from samv_data.readers import limits
from samv_data.readers.named_array import Matrix, NamedArray, arrays_in
from samv_data.readers.reading import Reading


def read(path: Path, name: str, reading: Reading) -> list[NamedArray]:
    return list(arrays_in(name, read_matrix(path)))


def outline(path: Path, name: str, reading: Reading) -> list[str]:
    rows, columns, *_ = scipy.io.mminfo(path)
    return [""] * min(rows, columns, limits.MAX_TEXT_COLUMNS)


def read_matrix(path: Path) -> Matrix:
    content = limits.read_bytes(path)
    rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(content))
    limits.check_shape(path.name, (rows, columns), entries)
    limits.check(f"The header of {path.name}", entries, len(content), "entries, more than the file can hold and")
    return scipy.io.mmread(io.BytesIO(content), spmatrix=False)
