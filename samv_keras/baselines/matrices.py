"""A view as a matrix that can be factorised."""

from typing import TypeAlias

import numpy as np
import scipy.sparse

from samv_data.errors import InputError, quoted
from samv_data.view import View

Matrix: TypeAlias = np.ndarray | scipy.sparse.csr_array  # (samples, columns)

SPARSE_BELOW = 0.1  # About the density at which a sparse product overtakes a dense one.


def as_matrix(name: str, view: View) -> Matrix:
    """The view in float64. Its density decides whether it is sparse, so both forms of a view give one result.

    Raises:
        InputError: If the view is not a complete table of non-negative numbers.
    """
    if view.values.ndim != 2:
        raise InputError(f"View {name!r} has shape {view.values.shape}. A factorisation needs (samples, columns).")
    if view.categories:
        raise InputError(
            f"Column {quoted(view.categories)} of view {name!r} holds categories, and a factorisation needs amounts."
            " Give each category a column of 0 and 1."
        )
    cells = view.values.data if view.sparse else view.values
    minimum = cells.min(initial=0)
    if np.isnan(minimum):
        raise InputError(
            f"View {name!r} holds NaN in {_first_cell(view, np.isnan(cells))}. A factorisation needs every value of"
            " every view. Impute it, or leave out the sample."
        )
    if minimum < 0:
        raise InputError(
            f"Negative values in data: view {name!r} has one in {_first_cell(view, cells < 0)}. A factorisation needs"
            " values of at least 0. Shift the view's columns, or leave it out."
        )
    if np.count_nonzero(cells) < SPARSE_BELOW * len(view) * view.width:
        return scipy.sparse.csr_array(view.values, dtype="float64")
    return np.ascontiguousarray(view.dense(), "float64")


def squared_norm(x: Matrix) -> float:
    """The sum of the squares of all cells: the squared Frobenius norm."""
    cells = x.ravel() if isinstance(x, np.ndarray) else x.data
    return float(cells @ cells)


def _first_cell(view: View, is_invalid: np.ndarray) -> str:
    """In words, where the first of the view's stored cells is for which `is_invalid` is True."""
    index = int(is_invalid.argmax())
    if view.sparse:
        row = int(np.searchsorted(view.values.indptr, index, "right")) - 1
        column = view.values.indices[index]
    else:
        row, column = divmod(index, view.width)
    column_name = repr(view.columns[column]) if view.columns else column + 1
    return f"row {row + 1}, column {column_name} (counting from 1)"
