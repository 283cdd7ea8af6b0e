"""Sparse matrices that HDF5 and NPZ files hold as their three arrays."""

from typing import Any

import numpy as np
import scipy.sparse

from samv_data.errors import InputError
from samv_data.readers import limits


def gather_sparse(arrays: dict[str, np.ndarray], lone_name: str) -> dict[str, Any]:
    """`x/data`, `x/indices`, `x/indptr` and `x/shape` become the matrix `x`. So do `x_data`, ... and `x/row`, ..."""
    gathered: dict[str, Any] = dict(arrays)
    for prefix in [key.removesuffix("data") for key in arrays if key.endswith("data")]:
        if {prefix + "indices", prefix + "indptr"} <= arrays.keys() or {
            prefix + "row",
            prefix + "col",
        } <= arrays.keys():
            keys = ("data", "indices", "indptr", "row", "col", "shape", "format", "_is_array")
            pieces = {key: gathered.pop(prefix + key) for key in keys if prefix + key in arrays}
            name = prefix.rstrip("/_.") or lone_name
            gathered[name] = _matrix(name, pieces)
    return gathered


def _matrix(name: str, pieces: dict[str, np.ndarray]) -> Any:
    if "shape" not in pieces:
        raise InputError(f"The sparse matrix {name!r} has no shape. Store `shape` beside its `data`.")
    shape = tuple(int(size) for size in pieces["shape"])
    limits.check_shape(f"The matrix {name!r}", shape, len(pieces["data"]))
    if "row" in pieces:
        return scipy.sparse.coo_array((pieces["data"], (pieces["row"], pieces["col"])), shape=shape)
    by_column = "csc" in str(pieces.get("format")) or len(pieces["indptr"]) != shape[0] + 1
    kind = scipy.sparse.csc_array if by_column else scipy.sparse.csr_array
    matrix = kind((pieces["data"], pieces["indices"], pieces["indptr"]), shape=shape)
    matrix.check_format()  # SciPy would otherwise follow a wrong index out of its arrays.
    return matrix
