"""NPY files. Nothing is ever unpickled."""

import io
from pathlib import Path
from typing import IO

import numpy as np

from samv_data.errors import InputError
from samv_data.readers import limits
from samv_data.readers.named_array import NamedArray, arrays_in
from samv_data.readers.reading import Reading


def read(path: Path, name: str, reading: Reading) -> list[NamedArray]:
    is_gzipped = path.suffix.lower() == ".gz"
    with io.BytesIO(limits.read_bytes(path)) if is_gzipped else path.open("rb") as stream:
        return list(arrays_in(name, read_checked_array(path.name, stream)))


def outline(path: Path, name: str, reading: Reading) -> list[str]:
    shape = np.load(path, mmap_mode="r", allow_pickle=False).shape
    return [""] * (min(*shape, limits.MAX_TEXT_COLUMNS) if len(shape) > 1 else 1)


def read_checked_array(what: str, stream: IO[bytes]) -> np.ndarray:
    """Reads one array in the NPY format, if its header declares no Python objects and a size within the limits."""
    if np.lib.format.read_magic(stream) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    if dtype.hasobject:
        raise InputError(
            f"{what} holds pickled Python objects, which could run code and are never loaded. Save each view as an"
            " array of its own and text with .astype(str), or name the other arrays with --variables."
        )
    limits.check_shape(what, shape, item_bytes=dtype.itemsize)
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)
