"""One value a sample, from a variable, a file or a column: a candidate for the labels, the groups or the split."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from samv_data.names import suggests
from samv_data.readers.named_array import NamedArray
from samv_data.readers.tables.table import Table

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
    """

    names: list[str]
    values: np.ndarray
    container: NamedArray | Table
    column: int | None = None
    ids: pd.Index | None = None
    stands_apart: bool = True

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


def is_class_like(values: np.ndarray) -> bool:
    """Whether the values are text or integers, of which there are at least two, and which repeat."""
    present = values[~pd.isna(values)]
    if values.dtype.kind == "c":
        return False
    if values.dtype.kind == "f" and not (np.isfinite(present) & (present == present.round())).all():
        return False
    max_classes = max(len(present) / 2, min(len(present) - 1, FEW_CLASSES))
    return 2 <= len(pd.unique(present)) <= max_classes
