"""A view as a matrix that can be factorised."""

from typing import Any

import numpy as np
import scipy.sparse

from samv_data.errors import InputError, quoted
from samv_data.view import View

Matrix = Any  # (samples, columns), as np.ndarray or scipy.sparse.csr_array

SPARSE_BELOW = 0.1  # About where a sparse product overtakes a dense one.


def as_matrix(name: str, view: View) -> Matrix:
    """In float64. Its share of zeros decides whether it is sparse, so both forms of a view give one result."""
    if view.values.ndim != 2:
        raise InputError(f"View {name!r} has shape {view.values.shape}. A factorisation needs (samples, columns).")
    if view.categories:
        raise InputError(
            f"Column {quoted(view.categories)} of view {name!r} holds categories, and a factorisation needs amounts."
            " Give each category a column of 0 and 1."
        )
    cells = view.values.data if view.sparse else view.values
    lowest = cells.min(initial=0)
    if np.isnan(lowest):
        raise InputError(
            f"View {name!r} holds NaN in {_first(view, np.isnan(cells))}. A factorisation needs every value of every"
            " view. Impute it, or leave out the sample."
        )
    if lowest < 0:
        raise InputError(
            f"Negative values in data: view {name!r} has one in {_first(view, cells < 0)}. A factorisation needs"
            " values of at least 0. Shift the view's columns, or leave it out."
        )
    if np.count_nonzero(cells) < SPARSE_BELOW * len(view) * view.width:
        return scipy.sparse.csr_array(view.values, dtype="float64")
    return np.ascontiguousarray(view.dense(), "float64")


def squared_norm(x: Matrix) -> float:
    cells = x.data if scipy.sparse.issparse(x) else x.ravel()
    return float(cells @ cells)


def _first(view: View, marked: np.ndarray) -> str:
    at = int(marked.argmax())
    if view.sparse:
        row, column = int(np.searchsorted(view.values.indptr, at, "right")) - 1, view.values.indices[at]
    else:
        row, column = divmod(at, view.width)
    return f"row {row + 1}, column {repr(view.columns[column]) if view.columns else column + 1} (counting from 1)"
