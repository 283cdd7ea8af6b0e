"""NPY and NPZ files. Nothing is ever unpickled."""

import io
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from samv_data.errors import InputError
from samv_data.readers import limits
from samv_data.readers.formats.sparse import gather_sparse
from samv_data.readers.item import Item, flatten
from samv_data.readers.reading import Reading


def read_npy(path: Path, name: str, reading: Reading) -> list[Item]:
    with io.BytesIO(limits.read_bytes(path)) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        return list(flatten(name, _array(path.name, stream)))


def read_npz(path: Path, name: str, reading: Reading) -> list[Item]:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        limits.check(
            f"{path.name}, unpacked,", sum(member.file_size for member in members), 2 * limits.MOST_BYTES, "bytes"
        )
        for member in members:
            key = member.filename.removesuffix(".npy")
            if not reading.variables or key in reading.variables:
                with archive.open(member) as stream:
                    arrays[key] = _array(f"{key!r} in {path.name}", stream)
    return [item for key, values in gather_sparse(arrays, name).items() for item in flatten(key, values)]


def _array(what: str, stream: IO[bytes]) -> np.ndarray:
    old = np.lib.format.read_magic(stream) == (1, 0)
    shape, _, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise InputError(
            f"{what} holds pickled Python objects, which could run code and are never loaded. Save each view as an"
            " array of its own and text with .astype(str), or name the other arrays with --variables."
        )
    limits.check_shape(what, shape, item_bytes=dtype.itemsize)
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)
