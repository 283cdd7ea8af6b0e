"""Undoes the ways in which one kind of array is stored as another."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse

from samv_data.readers import limits
from samv_data.readers.named_array import Matrix, NamedArray
from samv_data.readers.reading import Reading

MIN_TRIPLET_ROWS = 8  # A shorter table of three columns may fit the pattern by chance.


def unpack_arrays(arrays: list[NamedArray], reading: Reading) -> Iterator[NamedArray]:
    """Triplets become a sparse matrix, and a stack of kernels its members."""
    for array in arrays:
        yield from _unpack(array, reading)


def _unpack(array: NamedArray, reading: Reading) -> list[NamedArray]:
    if array.is_sparse or not array.is_numeric:
        return [array]
    if _is_triplets(array.values):
        reading.note(f"{array.name!r} is taken as a sparse matrix: its size, then a row, column and value a line.")
        return [replace(array, values=_from_triplets(array.name, array.values))]
    kernels = _as_kernel_stack(array.values)
    if kernels is None:
        return [array]
    reading.note(f"{array.name!r} is taken as a stack of {len(kernels)} kernels, one a view.")
    return [
        NamedArray(f"{array.name}{{{number}}}", kernel, cell_array=array.name)
        for number, kernel in enumerate(kernels, 1)
    ]


def _is_triplets(values: np.ndarray) -> bool:
    """Whether the first row is (rows, columns, entries), and each other row a (row, column, value) from 1."""
    if values.ndim != 2 or values.shape[1] != 3 or len(values) < MIN_TRIPLET_ROWS:
        return False
    if values[0, 2] != len(values) - 1:
        return False
    shape = values[0, :2]
    indices = values[:, :2]
    return bool(((indices % 1 == 0) & (indices >= 1) & (indices <= shape)).all())


def _from_triplets(name: str, values: np.ndarray) -> scipy.sparse.csr_array:
    shape = values[0, :2]
    limits.check_shape(f"The matrix {name!r}", shape.tolist(), len(values))
    rows, columns = values[1:, :2].astype(int).T - 1
    return scipy.sparse.csr_array((values[1:, 2], (rows, columns)), shape=shape.astype(int))


def _as_kernel_stack(values: np.ndarray) -> np.ndarray | None:
    """The array as (kernels, samples, samples), if its last or first axis stacks a few symmetric matrices."""
    if values.ndim != 3:
        return None
    for stack in (np.moveaxis(values, 2, 0), values):
        kernel_count, height, width = stack.shape
        if height == width and kernel_count < height and all(map(is_symmetric, stack)):
            return stack
    return None


def is_symmetric(matrix: Matrix) -> bool:
    if scipy.sparse.issparse(matrix):
        asymmetry = abs(matrix.astype(float) - matrix.T.astype(float)).max()
        return asymmetry <= 1e-6 * abs(matrix).max()
    return np.allclose(matrix, matrix.T, equal_nan=True)


def with_sample_axis(array: NamedArray, reading: Reading) -> NamedArray:
    """A vector is one sample of a model's view, unless that view is a table of one column."""
    view = reading.model_view(array.name)
    is_one_sample = view and array.is_vector and (view.steps or (view.width > 1 and view.width == array.shape[0]))
    return replace(array, values=array.values[None]) if is_one_sample else array
