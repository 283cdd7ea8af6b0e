"""HDF5 files."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from samv_data.errors import InputError
from samv_data.readers import limits
from samv_data.readers.formats.sparse import gather_sparse
from samv_data.readers.item import Item, flatten
from samv_data.readers.reading import Reading


def datasets(file: h5py.File, path: Path) -> dict[str, h5py.Dataset]:
    """Every dataset, checked against the limits. Links to other files are not followed."""
    found: dict[str, h5py.Dataset] = {}

    def visit(name: str, node: Any) -> None:
        what = f"{name!r} in {path.name}"
        limits.check(what, name.count("/"), limits.MOST_NESTING, "levels of nesting")
        limits.check(path.name, len(found), limits.MOST_ARRAYS, "arrays")
        if isinstance(node, h5py.Dataset) and node.shape is not None:
            if node.external or node.is_virtual:
                raise InputError(f"{what} keeps its values in another file. Save a copy that holds them itself.")
            limits.check_shape(what, node.shape, item_bytes=node.dtype.itemsize)
            found[name] = node

    file.visititems(visit)
    limits.check(path.name, sum(node.size for node in found.values()), limits.MOST_CELLS, "values")
    return found


def read_hdf5(path: Path, name: str, reading: Reading) -> list[Item]:
    with h5py.File(path) as file:
        found = {
            key: node
            for key, node in datasets(file, path).items()
            if not reading.variables or {key, key.split("/")[0]} & set(reading.variables)
        }
        arrays = {key: _values(node) for key, node in found.items()}
        for key, node in found.items():
            for attribute in ("shape", "h5sparse_shape"):
                if key.endswith("/indptr") and attribute in node.parent.attrs:
                    arrays[key.removesuffix("indptr") + "shape"] = np.asarray(node.parent.attrs[attribute])
            for attribute in ("format", "encoding-type", "h5sparse_format"):
                if key.endswith("/indptr") and attribute in node.parent.attrs:
                    arrays[key.removesuffix("indptr") + "format"] = np.asarray(node.parent.attrs[attribute])
        items = [item for key, values in gather_sparse(arrays, name).items() for item in flatten(key, values)]
        for item in items:
            title = found[item.name].attrs.get("name") if item.name in found else None
            item.title = title.decode(errors="replace") if isinstance(title, bytes) else title
            item.title = item.title if isinstance(item.title, str) else None
    return items


def _values(node: h5py.Dataset) -> np.ndarray:
    if h5py.check_string_dtype(node.dtype):
        return np.asarray(node.asstr("utf-8", "replace")[()], str)
    return np.asarray(node[()]) if node.dtype.kind in "biufc" else np.zeros(0)
