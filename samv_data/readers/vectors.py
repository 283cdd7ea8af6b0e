"""One value a sample, from a variable, a file or a column: a candidate for the labels, the groups or the split."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd


@dataclass(eq=False)
class Vector:
    names: list[str]  # Each name that an option may call it by, the best first.
    values: np.ndarray
    owner: Any  # The Item or Table that it comes from.
    position: int | None = None  # Its column in a Table.
    ids: pd.Index | None = None
    alone: bool = True  # False for a column among features.

    @cached_property
    def classlike(self) -> bool:
        return is_classlike(self.values)

    def same_as(self, other: "Vector") -> bool:
        """Whether both part the samples in the same way, however they spell it."""
        ours, theirs = self.values, other.values
        if self.ids is not None and other.ids is not None:
            where = other.ids.get_indexer(self.ids)
            ours, theirs = ours[where >= 0], theirs[where[where >= 0]]
        if not (self.classlike or other.classlike or object in (ours.dtype, theirs.dtype)):  # Two quantities.
            return np.array_equal(ours, theirs, equal_nan=True)
        return len(ours) > 0 and np.array_equal(pd.factorize(ours)[0], pd.factorize(theirs)[0])


def is_classlike(values: np.ndarray) -> bool:
    """Text or whole numbers, with at least two values, which repeat."""
    known = values[~pd.isna(values)]
    if values.dtype.kind == "c" or (
        values.dtype.kind == "f" and not (np.isfinite(known) & (known == known.round())).all()
    ):
        return False
    return 2 <= len(pd.unique(known)) <= max(len(known) / 2, min(len(known) - 1, 5))
