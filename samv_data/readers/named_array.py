"""One array from a file, before anything is known of its meaning."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse

from samv_data.errors import InputError
from samv_data.joining import unique_ids
from samv_data.readers import limits
from samv_data.readers.plan import Axis, Place
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import unique_column_names

Matrix: TypeAlias = np.ndarray | scipy.sparse.sparray


@dataclass(eq=False)
class NamedArray:
    """An array with its place in the file.

    Attributes:
        name: A path such as "x1", "X{2}" or "views/rna". In a folder, it starts with the file's stem.
        values: The dense or sparse array. A single row or column is a vector.
        cell_array: The name of the MATLAB cell array, or of the stack of kernels, that it is a member of.
        title: The name that the file gives to this view in an attribute.
        fills_file: Whether it is the only array in one of several files.
        ids: Its samples' ids, if the format has them. The samples are then its rows.
        columns: The names of its columns, likewise.
        place: Where it is stored.
    """

    name: str
    values: Matrix
    cell_array: str | None = None
    title: str | None = None
    fills_file: bool = False
    ids: pd.Index | None = None
    columns: tuple[str, ...] | None = None
    place: Place = field(default_factory=Place)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def is_vector(self) -> bool:
        return self.values.ndim == 1

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind in "biufc"

    @property
    def is_sparse(self) -> bool:
        return scipy.sparse.issparse(self.values)

    @property
    def is_binary(self) -> bool:
        return not self.is_sparse and self.is_numeric and bool(np.isin(self.values, (0, 1)).all())

    def with_samples_first(self, samples: Axis) -> Matrix:
        if samples == "rows":
            return self.values
        return np.moveaxis(self.values, -1, 0) if self.values.ndim > 2 else self.values.T

    @property
    def variable(self) -> str:
        """The name of the variable that holds it: "X" for "X{2}"."""
        return re.sub(r"\{\d+\}$", "", self.name) if self.cell_array else self.name

    @property
    def family(self) -> str:
        """What the members of one cell array, or numbered variables such as x1 and x2, have in common."""
        return self.cell_array or re.sub(r"\d+", "#", self.name)


def labelled_matrix(
    name: str, values: Matrix, ids: Iterable[object], columns: Iterable[object] | None, origin: str, reading: Reading
) -> NamedArray:
    """A matrix with a row for each of the ids, from a format that says so."""
    what = f"{name!r} of {origin}"
    index = unique_ids(what, pd.Index(ids).astype(str))
    names = None if columns is None else tuple(unique_column_names([str(each) for each in columns], what, reading))
    if values.ndim != 2 or values.shape != (len(index), values.shape[1] if names is None else len(names)):
        raise InputError(f"{what} has the shape {values.shape}, which does not fit the names of its rows and columns.")
    return NamedArray(name, values, ids=index, columns=names)


def arrays_in(name: str, value: object, cell_array: str | None = None, depth: int = 0) -> Iterator[NamedArray]:
    """The arrays in `value`: an array, or nested dicts and lists of them. Scalars and empty arrays are passed over."""
    limits.check(f"The variable {name!r}", depth, limits.MAX_NESTING, "levels of nesting")
    if isinstance(value, dict):
        for key, member in value.items():
            member_name = f"{name}/{key}" if name else str(key)
            yield from arrays_in(member_name, member, depth=depth + 1)
    elif isinstance(value, list) and all(_is_scalar(member) for member in value):
        yield from arrays_in(name, _vector_of_scalars(value), cell_array, depth)
    elif isinstance(value, list):
        for number, member in enumerate(value, 1):
            yield from arrays_in(f"{name}{{{number}}}", member, cell_array=name, depth=depth + 1)
    elif scipy.sparse.issparse(value):
        yield NamedArray(name, _sparse_values(name, value), cell_array)
    elif isinstance(value, np.ndarray) and value.size > 1 and value.dtype.kind != "V":
        yield NamedArray(name, _dense_values(value), cell_array)


def _is_scalar(value: object) -> bool:
    return value is None or np.isscalar(value) or (isinstance(value, np.ndarray) and value.size <= 1)


def _vector_of_scalars(members: list[object]) -> np.ndarray:
    """A cell array of single values as one vector: of text if any member is text, and else of floats."""
    scalars = [_python_scalar(member) for member in members]
    if not any(isinstance(scalar, str) for scalar in scalars):
        return np.array(scalars, float)
    texts = ["" if scalar is None else str(scalar).strip() for scalar in scalars]
    return np.array([text or None for text in texts], object)


def _python_scalar(member: object) -> object:
    if not isinstance(member, np.ndarray):
        return member
    return member.item() if member.size else None


def _sparse_values(name: str, matrix: scipy.sparse.sparray) -> Matrix:
    limits.check_shape(f"The matrix {name!r}", matrix.shape, matrix.nnz)
    is_row_or_column = 1 in matrix.shape
    return matrix.toarray().ravel() if is_row_or_column else scipy.sparse.csr_array(matrix)


def _dense_values(values: np.ndarray) -> np.ndarray:
    is_row_or_column = values.size in values.shape
    if is_row_or_column:
        values = values.ravel()
    return _stripped_text(values) if values.dtype.kind in "SU" else values


def _stripped_text(values: np.ndarray) -> np.ndarray:
    """Python strings, with None for an empty one. MATLAB pads the rows of a character matrix with spaces."""
    text = np.char.decode(values, "utf-8", "replace") if values.dtype.kind == "S" else values
    text = np.char.strip(text).astype(object)
    return np.where(text == "", np.array(None), text)
