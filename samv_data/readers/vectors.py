"""One value a sample, from a variable, a file or a column: a candidate for the labels, the groups or the split."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted
from samv_data.names import suggests
from samv_data.readers.named_array import NamedArray
from samv_data.readers.plan import Axis, Coding
from samv_data.readers.tables.table import Table

MAX_LABEL_COLUMNS = 1000
FEW_CLASSES = 5  # So many different values may be classes even if most occur once, as in a tiny data set.


@dataclass(eq=False)
class Vector:
    """A candidate for a role.

    Attributes:
        names: Each name that an option may call it by, the best first.
        values: One value a sample.
        container: The array or table that it comes from.
        column: Its position, if it is a column of a table.
        ids: That table's ids, if it has any.
        stands_apart: False if it lies among features, and so is less likely to have a role.
        samples, coding: If it comes from a matrix, how that holds it, as in an `ArrayPlan`.
    """

    names: list[str]
    values: np.ndarray
    container: NamedArray | Table
    column: int | None = None
    ids: pd.Index | None = None
    stands_apart: bool = True
    samples: Axis = "rows"
    coding: Coding | None = None

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def is_text(self) -> bool:
        return self.values.dtype == object

    @cached_property
    def is_class_like(self) -> bool:
        return is_class_like(self.values)

    def any_name_suggests(self, kind: str) -> bool:
        return any(suggests(kind, name) for name in self.names)

    def same_as(self, other: "Vector") -> bool:
        """Whether both are equal quantities, or divide the samples into the same classes however they spell them."""
        values = self.values
        other_values = other.values
        if self.ids is not None and other.ids is not None:
            other_rows = other.ids.get_indexer(self.ids)
            is_shared = other_rows >= 0
            values = values[is_shared]
            other_values = other_values[other_rows[is_shared]]
        are_quantities = not any(vector.is_class_like or vector.is_text for vector in (self, other))
        if are_quantities:
            return np.array_equal(values, other_values, equal_nan=True)
        codes, _ = pd.factorize(values)
        other_codes, _ = pd.factorize(other_values)
        return len(values) > 0 and np.array_equal(codes, other_codes)


def column_vector(table: Table, column: int) -> Vector:
    """An option may call a column by its name, by TABLE:NAME, and by the table's name if it has no other column."""
    column_name = table.column_names[column]
    names = [table.name] if table.width == 1 else []
    names.append(f"{table.name}:{column_name}")
    if table.has_header and not column_name.isdigit():
        names.insert(0, column_name)
    elif column_name not in names:
        names.insert(1, column_name)  # A mere number is a poor name to show.
    return Vector(names, table.column_values(column), table, column, table.ids)


def id_vector(table: Table, column_name: str) -> Vector:
    """The column that held the table's own ids. In a table of patients, those are the groups."""
    assert table.ids is not None
    values = table.ids.to_numpy(object) if table.patients is None else table.patients
    return Vector([column_name or "patient", f"{table.name}:{column_name}"], values, table, None, table.ids)


def array_vectors(array: NamedArray, samples: Axis = "rows", coding: Coding | None = None) -> list[Vector]:
    """The vector that the array is, or holds in this coding. With none, each column of a matrix is a target."""
    names = [array.variable, array.name.rsplit("/", 1)[-1], array.name]
    if array.is_vector:
        return [Vector(names, array.values, array)]
    if len(array.shape) > 2 or not array.is_numeric or min(array.shape) > MAX_LABEL_COLUMNS:
        raise InputError(f"{array.name!r} has the shape {array.shape}, and cannot hold one value a sample.")
    matrix = array.with_samples_first(samples)
    matrix = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    if coding == "copies":
        return [Vector(names, matrix[:, 0], array, samples=samples, coding=coding)]
    if coding == "one-hot":  # The classes count from 0.
        classes = np.where((matrix == 1).sum(axis=1) == 1, matrix.argmax(axis=1), np.nan)
        return [Vector(names, classes, array, samples=samples, coding=coding)]
    return [
        Vector([f"{array.variable}:{number}", *names], target, array, samples=samples)
        for number, target in enumerate(matrix.T, 1)
    ]


def distinct_vectors(vectors: list[Vector]) -> list[Vector]:
    distinct: list[Vector] = []
    for vector in vectors:
        if not any(vector.same_as(other) for other in distinct):
            distinct.append(vector)
    return distinct


def refuse_differing(role: str, name: object, copies: list[Vector]) -> None:
    distinct = distinct_vectors(copies)
    if len(distinct) > 1:
        containers = [vector.container for vector in distinct]
        places = [container.origin if isinstance(container, Table) else container.name for container in containers]
        raise InputError(f"The {role} {name!r} differs between {quoted(places)}. Make them agree, or keep one.")


def is_class_like(values: np.ndarray) -> bool:
    """Whether the values are text or integers, of which there are at least two, and which repeat."""
    present = values[~pd.isna(values)]
    if values.dtype.kind == "c":
        return False
    if values.dtype.kind == "f" and not (np.isfinite(present) & (present == present.round())).all():
        return False
    max_classes = max(len(present) / 2, min(len(present) - 1, FEW_CLASSES))
    return 2 <= len(pd.unique(present)) <= max_classes
