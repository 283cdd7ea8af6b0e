"""MATLAB files, v5 and v7.3."""

import warnings
from pathlib import Path

import h5py
import pymatreader

from samv_data.readers import limits
from samv_data.readers.formats.hdf5 import datasets
from samv_data.readers.item import Item, flatten
from samv_data.readers.reading import Reading

ADVICE = "If it is a MAT file with stray bytes at its end, name the variables to read, such as --variables data,labels."


def read_mat(path: Path, name: str, reading: Reading) -> list[Item]:
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            datasets(file, path)
    elif not reading.variables:
        for variable, shape, kind in pymatreader.whosmat(path):
            what = f"The variable {variable!r}"
            limits.check_shape(what, shape, 0 if kind in ("sparse", "logical") else None)
            if kind in ("cell", "struct"):
                limits.check(what, shape[0] * shape[-1], limits.MOST_ARRAYS, "members")
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        content = pymatreader.read_mat(path, variable_names=reading.variables)
    if any("string variables" in str(complaint.message) for complaint in complaints):
        reading.note(f"{path.name} holds MATLAB string arrays, which cannot be read. Save them with cellstr().")
    return list(flatten("", {key: value for key, value in content.items() if not key.startswith(("__", "#"))}))
