"""Sparse matrices that HDF5 and NPZ files hold as three arrays and a shape."""

import numpy as np
import scipy.sparse

from samv_data.errors import InputError
from samv_data.readers import limits
from samv_data.readers.named_array import Matrix

COMPONENTS = ("data", "indices", "indptr", "row", "col", "shape", "format", "_is_array")


def gather_sparse(variables: dict[str, np.ndarray], default_name: str) -> dict[str, Matrix]:
    """The variables, with the components of each sparse matrix replaced by that matrix.

    `x/data`, `x/indices`, `x/indptr` and `x/shape` become `x`. So do `x_data`, ..., and `x/row` and `x/col` in place of
    the indices. Components with no prefix, as `scipy.sparse.save_npz` writes them, become `default_name`.
    """
    gathered: dict[str, Matrix] = dict(variables)
    prefixes = [key.removesuffix("data") for key in variables if key.endswith("data")]
    for prefix in prefixes:
        present = {component for component in COMPONENTS if prefix + component in variables}
        if {"indices", "indptr"} <= present or {"row", "col"} <= present:
            components = {component: gathered.pop(prefix + component) for component in present}
            name = prefix.rstrip("/_.") or default_name
            gathered[name] = _sparse_matrix(name, components)
    return gathered


def _sparse_matrix(name: str, components: dict[str, np.ndarray]) -> scipy.sparse.sparray:
    if "shape" not in components:
        raise InputError(f"The sparse matrix {name!r} has no shape. Store `shape` beside its `data`.")
    shape = tuple(int(size) for size in components["shape"])
    entries = components["data"]
    limits.check_shape(f"The matrix {name!r}", shape, len(entries))
    if "row" in components:
        return scipy.sparse.coo_array((entries, (components["row"], components["col"])), shape=shape)
    is_by_column = "csc" in str(components.get("format")) or len(components["indptr"]) != shape[0] + 1
    matrix_class = scipy.sparse.csc_array if is_by_column else scipy.sparse.csr_array
    matrix = matrix_class((entries, components["indices"], components["indptr"]), shape=shape)
    matrix.check_format()  # SciPy would otherwise follow a wrong index out of its arrays.
    return matrix
