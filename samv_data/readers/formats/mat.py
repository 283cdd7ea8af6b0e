"""MATLAB files, v5 and v7.3."""

import warnings
from pathlib import Path

import h5py
import pymatreader

from samv_data.readers import limits
from samv_data.readers.formats.hdf5 import checked_datasets
from samv_data.readers.named_array import NamedArray, arrays_in
from samv_data.readers.reading import Reading

INTERNAL_PREFIXES = ("__", "#")  # As in __header__ and #refs#.


def read(path: Path, name: str, reading: Reading) -> list[NamedArray]:
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            checked_datasets(file, path)
    elif not reading.variables:  # Listing the variables reads to the file's end, and would fail on stray bytes there.
        _check_v5_sizes(path)
    with warnings.catch_warnings(record=True) as parser_warnings:
        warnings.simplefilter("always")
        content = pymatreader.read_mat(path, variable_names=reading.variables)
    if any("string variables" in str(warning.message) for warning in parser_warnings):
        reading.note(f"{path.name} holds MATLAB string arrays, which cannot be read. Save them with cellstr().")
    variables = {key: value for key, value in content.items() if not key.startswith(INTERNAL_PREFIXES)}
    return list(arrays_in("", variables))


def _check_v5_sizes(path: Path) -> None:
    for variable, shape, matlab_class in pymatreader.whosmat(path):
        what = f"The variable {variable!r}"
        may_be_sparse = matlab_class in ("sparse", "logical")  # Its entries are counted once it is read.
        limits.check_shape(what, shape, entries=0 if may_be_sparse else None)
        if matlab_class in ("cell", "struct"):
            limits.check(what, shape[0] * shape[-1], limits.MAX_ARRAYS, "members")
