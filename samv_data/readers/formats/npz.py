"""NPZ files: zip archives of NPY files."""

import zipfile
from pathlib import Path

from samv_data.readers import limits
from samv_data.readers.formats.npy import read_checked_array
from samv_data.readers.named_array import NamedArray, arrays_in
from samv_data.readers.reading import Reading
from samv_data.readers.sparse import gather_sparse


def read(path: Path, name: str, reading: Reading) -> list[NamedArray]:
    variables = {}
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        unpacked_size = sum(member.file_size for member in members)
        limits.check(f"{path.name}, unpacked,", unpacked_size, 2 * limits.MAX_BYTES, "bytes")
        for member in members:
            key = member.filename.removesuffix(".npy")
            if not reading.variables or key in reading.variables:
                with archive.open(member) as stream:
                    variables[key] = read_checked_array(f"{key!r} in {path.name}", stream)
    return list(arrays_in("", gather_sparse(variables, name)))
