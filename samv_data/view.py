"""One view: its values as float32, which rows are present, and its column names."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from samv_data.errors import InputError, quoted
from samv_data.labels import encode_labels
from samv_data.ragged import exact_cells, is_ragged, pad_samples

UNSEEN = -1  # The code of a category that the model was not trained on.
TOKEN = "token"  # Tokens are a sequence with one categorical channel of this name.
BLOCK_CELLS = 2**22  # Whole-view passes work on this many cells at a time, to bound their memory.

Categories = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class View:
    """An absent row holds NaN: in every cell if the view is dense, and as its only entry if it is sparse.

    A sequence is (samples, steps, channels), padded with NaN, and an image (samples, height, width, channels). Their
    channels are their columns.
    """

    values: Any  # np.ndarray or scipy.sparse.csr_array
    present: np.ndarray
    columns: tuple[str, ...] | None = None
    categories: Categories = field(default_factory=dict)  # These columns hold codes into their categories.
    exact: np.ndarray | None = None  # The cells of a table that may yet be read as tokens.

    def __len__(self) -> int:
        return len(self.present)

    @property
    def width(self) -> int:
        return self.values.shape[-1]

    @property
    def kind(self) -> str:
        return {2: "table", 3: "tokens" if self.categories else "sequence", 4: "image"}[self.values.ndim]

    @property
    def shape(self) -> tuple[int | None, ...]:
        """Of one sample. A sequence may have any number of steps."""
        return (None, self.width) if self.values.ndim == 3 else self.values.shape[1:]

    @property
    def cells(self) -> int:
        """In one sample, padding included."""
        return math.prod(self.values.shape[1:])

    @property
    def sparse(self) -> bool:
        return scipy.sparse.issparse(self.values)

    @classmethod
    def absent(cls, rows: int, shape: tuple[int, ...]) -> "View":
        if len(shape) > 1:
            values = np.broadcast_to(np.float32("nan"), (rows, *shape))
            return cls(values, np.zeros(rows, bool))
        values = scipy.sparse.csr_array((rows, *shape), dtype="float32")
        return cls(values, np.ones(rows, bool)).hide(np.ones(rows, bool))

    def take(self, rows: np.ndarray | slice) -> "View":
        exact = None if self.exact is None else self.exact[rows]
        return replace(self, values=self.values[rows], present=self.present[rows], exact=exact)

    def hide(self, rows: np.ndarray) -> "View":
        """A copy in which the rows marked True are absent."""
        if not rows.any():
            return self
        if self.sparse:
            values = self.values.copy()
            values.data[np.repeat(rows, np.diff(values.indptr))] = 0
            values.eliminate_zeros()
            marks = (np.full(rows.sum(), np.nan, "float32"), np.zeros(rows.sum(), "int32"), np.r_[0, rows.cumsum()])
            values = values + scipy.sparse.csr_array(marks, shape=values.shape)
        else:
            values = self.values.copy()
            values[rows] = np.nan
        return replace(self, values=values, present=self.present & ~rows)

    def dense(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """These rows as the model takes them."""
        if not self.sparse:
            return self.values[rows]
        block = self.values[rows].toarray()
        block[~self.present[rows]] = np.nan
        return block

    def lengths(self) -> np.ndarray:
        """Of a sequence: each sample's steps that hold a number."""
        return (~np.isnan(self.values)).any(axis=2).sum(axis=1)

    def token_numbers(self) -> np.ndarray | None:
        """The tokens themselves in place of their codes, if all are numbers."""
        numbers = pd.to_numeric(np.array(self.categories[TOKEN], object), errors="coerce").astype("float32")
        codes = np.nan_to_num(self.values, nan=UNSEEN).astype(int)
        return None if np.isnan(numbers).any() else np.append(numbers, np.float32("nan"))[codes]

    def table(self) -> Any:
        """The form that users see. `as_view` reads it back, with nothing lost but a sparse view's column names."""
        if self.kind == "tokens":
            tokens = np.array([*self.categories[TOKEN], "(unknown)"], object)
            return np.fromiter((tokens[row[~np.isnan(row)].astype(int)].tolist() for row in self.values), object)
        if self.columns is None or self.sparse:
            return self.values
        if self.kind == "sequence":
            return np.fromiter((pd.DataFrame(row, columns=list(self.columns)) for row in self.values), object)
        frame = pd.DataFrame(self.values, columns=list(self.columns), copy=False)
        for column, categories in self.categories.items():
            frame[column] = pd.Categorical.from_codes(frame[column].fillna(-1).astype(int), list(categories))
        return frame


def as_view(name: str, table: Any) -> View:
    """Check and convert an array, a DataFrame, a sparse matrix or a list of samples. The input is never changed."""
    if isinstance(table, View):
        return table
    columns, categories = None, dict[str, tuple[str, ...]]()
    if isinstance(table, pd.DataFrame) and table.shape[1] == 1 and is_ragged(table.iloc[:, 0]):
        table = table.iloc[:, 0]
    with np.errstate(over="ignore", invalid="ignore"):
        if is_ragged(table):
            table, columns, tokens = pad_samples(name, table)
            columns, categories = ((TOKEN,), {TOKEN: tokens}) if tokens is not None else (columns, categories)
        elif isinstance(table, pd.Series):
            table = table.to_frame()
        if isinstance(table, pd.DataFrame):
            columns = _column_names(name, table)
            table, categories = _frame_values(name, table.set_axis(list(columns), axis=1))
        values = _sparse_values(name, table) if scipy.sparse.issparse(table) else _dense_values(name, table)
        if 0 in values.shape:
            raise InputError(f"View {name!r} is empty: its shape is {values.shape}.")
        return View(values, _presence(name, values, columns), columns, categories, exact_cells(table))


def _column_names(name: str, frame: pd.DataFrame) -> tuple[str, ...]:
    columns = tuple(str(column) for column in frame.columns)
    if repeated := [column for column, count in Counter(columns).items() if count > 1]:
        raise InputError(f"View {name!r} has several columns named {quoted(repeated)}. Give each its own name.")
    return columns


def _frame_values(name: str, frame: pd.DataFrame) -> tuple[Any, dict[str, tuple[str, ...]]]:
    dtypes = frame.dtypes
    if len(dtypes) and all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        return frame.sparse.to_coo(), {}
    categories = {}
    for column, dtype in dtypes.items():
        if dtype.kind in "mMc":
            raise InputError(f"Column {column!r} of view {name!r} holds {dtype}. Turn it into real numbers first.")
        if dtype.kind not in "biuf":
            frame[column], found = _text_column(name, frame[column])
            if found:
                categories[str(column)] = found
    return frame.to_numpy("float32", na_value=np.nan), categories


def _text_column(name: str, cells: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """Numbers if every cell is one, and otherwise codes into the categories."""
    if is_ragged(cells):
        raise InputError(f"Column {cells.name!r} of view {name!r} holds lists. Make it a view of its own.")
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        numbers = pd.to_numeric(cells, errors="coerce")
        odd = cells[numbers.isna() & cells.notna()]
        if odd.empty:
            return numbers.to_numpy("float64", na_value=np.nan), ()
        if len(odd) < numbers.notna().sum():
            raise InputError(
                f"Column {cells.name!r} of view {name!r} is mostly numbers, but also holds {quoted(odd.unique())}."
                " Correct or empty those cells, or give the column the dtype 'category'."
            )
    codes, categories = encode_labels(cells)
    return np.where(codes < 0, np.nan, codes), tuple(str(category) for category in categories)


def _refuse_complex(name: str, values: Any) -> None:
    if values.dtype.kind in "mMc":
        raise InputError(f"View {name!r} holds {values.dtype}. Turn it into real numbers first.")


def _sparse_values(name: str, table: Any) -> Any:
    _refuse_complex(name, table)
    values = scipy.sparse.csr_array(table.reshape(-1, 1) if table.ndim == 1 else table, dtype="float32")
    if not values.has_canonical_format:
        values = values.copy()
        values.sum_duplicates()
    return values


def _dense_values(name: str, table: Any) -> np.ndarray:
    try:
        array = np.asarray(table)
        values = array.real.astype("float32", copy=False)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"View {name!r} is not a table of numbers ({error}). For text columns, pass a DataFrame."
        ) from None
    _refuse_complex(name, array)
    if np.ma.is_masked(table):
        values = np.where(np.ma.getmaskarray(table), np.float32("nan"), values)
    if not 1 <= values.ndim <= 4:
        raise InputError(
            f"View {name!r} has shape {values.shape}. Expected (samples, columns), (samples, steps, channels) or"
            " (samples, height, width, channels)."
        )
    return values[:, None] if values.ndim == 1 else values


def _presence(name: str, values: Any, columns: tuple[str, ...] | None) -> np.ndarray:
    """Which rows hold a number. Refuses infinity."""
    present = np.ones(values.shape[0], bool)
    sparse = scipy.sparse.issparse(values)
    # A finite sum clears a row without a temporary the size of the view.
    suspects = np.flatnonzero(~np.isfinite(values.sum(axis=1 if sparse else tuple(range(1, values.ndim)))))
    step = len(present) if sparse else max(1, BLOCK_CELLS // values[0].size)
    for start in range(0, len(suspects), step):
        rows = suspects[start : start + step]
        block = values[rows]
        if sparse:
            cells = block.tocoo()
            infinite = np.c_[cells.row, cells.col][np.isinf(cells.data)]
            present[rows] = np.bincount(cells.row[~np.isnan(cells.data)], minlength=len(rows)) > 0
        else:
            infinite = np.argwhere(np.isinf(block))
            present[rows] = ~np.isnan(block.reshape(len(rows), -1)).all(axis=1)
        if len(infinite):
            row, column = rows[infinite[0, 0]], infinite[0, -1]
            raise InputError(
                f"View {name!r} holds an infinite value, or one too large for float32, in row {row + 1}, column"
                f" {repr(columns[column]) if columns else column + 1} (counting from 1). Use NaN for a missing value."
            )
    return present
