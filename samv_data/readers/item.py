"""One array found in a file, before anything is known of its meaning."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from samv_data.readers import limits


@dataclass(eq=False)
class Item:
    name: str  # A path such as "x1", "X{2}" or "views/rna"; in a folder, the file's stem.
    values: Any  # np.ndarray or scipy.sparse
    cell: str | None = None  # The cell array or stack that it is a member of.
    title: str | None = None  # The name that the file gives to this view.
    own_file: bool = False

    @property
    def is_vector(self) -> bool:
        return self.values.ndim == 1

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind in "biufc"


def flatten(name: str, value: Any, cell: str | None = None, depth: int = 0) -> Iterator[Item]:
    """The arrays within nested dicts and lists. Scalars and empty arrays say nothing, and are passed over."""
    limits.check(f"The variable {name!r}", depth, limits.MOST_NESTING, "levels of nesting")
    if isinstance(value, dict):
        for key, member in value.items():
            yield from flatten(f"{name}/{key}" if name else str(key), member, None, depth + 1)
    elif isinstance(value, list) and all(_is_scalar(member) for member in value):
        yield from flatten(name, _cell_vector(value), cell, depth)
    elif isinstance(value, list):
        for number, member in enumerate(value, 1):
            yield from flatten(f"{name}{{{number}}}", member, name, depth + 1)
    elif scipy.sparse.issparse(value):
        limits.check_shape(f"The matrix {name!r}", value.shape, value.nnz)
        yield Item(name, value.toarray().ravel() if 1 in value.shape else scipy.sparse.csr_array(value), cell)
    elif isinstance(value, np.ndarray) and value.size > 1 and value.dtype.kind != "V":
        value = value.ravel() if value.size in value.shape else value
        yield Item(name, _text(value) if value.dtype.kind in "SU" else value, cell)


def _is_scalar(value: Any) -> bool:
    return value is None or np.isscalar(value) or (isinstance(value, np.ndarray) and value.size <= 1)


def _cell_vector(members: list[Any]) -> np.ndarray:
    plain = [
        (member.item() if member.size else None) if isinstance(member, np.ndarray) else member for member in members
    ]
    if any(isinstance(member, str) for member in plain):
        return np.array([None if member is None else str(member).strip() or None for member in plain], object)
    return np.array(plain, float)


def _text(values: np.ndarray) -> np.ndarray:
    """MATLAB pads the rows of a character matrix with spaces."""
    text = np.char.decode(values, "utf-8", "replace") if values.dtype.kind == "S" else values
    text = np.char.strip(text).astype(object)
    return np.where(text == "", np.array(None), text)
