"""One view: its values as float32, which rows are present, and its column names."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import scipy.sparse

from samv_data.errors import InputError, quoted
from samv_data.labels import encode_categories
from samv_data.ragged import exact_cells, is_ragged, pad_samples

UNSEEN = -1  # The code of a category that the model was not trained on.
TOKEN = "token"  # Tokens are a sequence with one categorical channel of this name.
BLOCK_CELLS = 2**22  # A pass over a view works on this many cells at a time, to bound its memory.

Categories = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class View:
    """One view of all samples. `as_view` makes one.

    Attributes:
        values: A float32 np.ndarray or scipy.sparse.csr_array. A table is (samples, columns), a sequence is
            (samples, steps, channels) and padded with NaN, and an image is (samples, height, width, channels).
            An absent row holds NaN: in every cell if the view is dense, and as its only entry if it is sparse.
        present: (samples,), True where the sample has this view.
        columns: The names of the columns or channels, if they have any.
        categories: The categories of each categorical column. Such a column holds codes into them.
        exact: A table's cells as they were given, if it may yet be read as tokens and float32 would merge some.
    """

    values: Any  # Dense and sparse arrays have no common type, and `sparse` tells them apart.
    present: np.ndarray
    columns: tuple[str, ...] | None = None
    categories: Categories = field(default_factory=dict)
    exact: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.present)

    @property
    def width(self) -> int:
        """The number of columns or channels."""
        return self.values.shape[-1]

    @property
    def kind(self) -> str:
        """One of "table", "sequence", "tokens" and "image"."""
        if self.values.ndim == 3:
            return "tokens" if self.categories else "sequence"
        return "table" if self.values.ndim == 2 else "image"

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The shape of one sample. A sequence may have any number of steps."""
        return (None, self.width) if self.values.ndim == 3 else self.values.shape[1:]

    @property
    def cells(self) -> int:
        """The number of cells in one sample, padding included."""
        return math.prod(self.values.shape[1:])

    @property
    def sparse(self) -> bool:
        return scipy.sparse.issparse(self.values)

    @classmethod
    def absent(cls, rows: int, shape: tuple[int, ...]) -> "View":
        """A view that none of `rows` samples has. It takes next to no memory."""
        if len(shape) > 1:
            return cls(np.broadcast_to(np.float32("nan"), (rows, *shape)), present=np.zeros(rows, bool))
        zeros = cls(scipy.sparse.csr_array((rows, *shape), dtype="float32"), present=np.ones(rows, bool))
        return zeros.hide(np.ones(rows, bool))

    def take(self, rows: np.ndarray | slice) -> "View":
        """The view of these samples alone."""
        exact = None if self.exact is None else self.exact[rows]
        return replace(self, values=self.values[rows], present=self.present[rows], exact=exact)

    def hide(self, rows: np.ndarray) -> "View":
        """A copy in which the rows marked True are absent."""
        if not rows.any():
            return self
        if self.sparse:
            values = _hide_sparse_rows(self.values, rows)
        else:
            values = self.values.copy()
            values[rows] = np.nan
        return replace(self, values=values, present=self.present & ~rows)

    def dense(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """These rows as the model takes them: dense, with NaN in every cell of an absent row."""
        if not self.sparse:
            return self.values[rows]
        block = self.values[rows].toarray()
        block[~self.present[rows]] = np.nan
        return block

    def lengths(self) -> np.ndarray:
        """For a sequence, how many steps of each sample hold a number."""
        return (~np.isnan(self.values)).any(axis=2).sum(axis=1)

    def token_numbers(self) -> np.ndarray | None:
        """The tokens themselves in place of their codes, or None unless all tokens are numbers."""
        numbers = pd.to_numeric(np.array(self.categories[TOKEN], object), errors="coerce").astype("float32")
        if np.isnan(numbers).any():
            return None
        codes = np.nan_to_num(self.values, nan=UNSEEN).astype(int)
        return np.append(numbers, np.float32("nan"))[codes]  # The code -1 picks the NaN.

    def table(self) -> np.ndarray | pd.DataFrame | scipy.sparse.csr_array:
        """The form that users see. `as_view` reads it back, with nothing lost but a sparse view's column names."""
        if self.kind == "tokens":
            return self._token_lists()
        if self.columns is None or self.sparse:
            return self.values
        if self.kind == "sequence":
            frames = (pd.DataFrame(sample, columns=list(self.columns)) for sample in self.values)
            return np.fromiter(frames, object)
        frame = pd.DataFrame(self.values, columns=list(self.columns), copy=False)
        for column, categories in self.categories.items():
            frame[column] = pd.Categorical.from_codes(frame[column].fillna(-1).astype(int), list(categories))
        return frame

    def _token_lists(self) -> np.ndarray:
        vocabulary = np.array([*self.categories[TOKEN], "(unknown)"], object)  # UNSEEN picks the last entry.
        unpadded_codes = (sample[~np.isnan(sample)].astype(int) for sample in self.values)
        return np.fromiter((vocabulary[codes].tolist() for codes in unpadded_codes), object)


def _hide_sparse_rows(values: scipy.sparse.csr_array, hidden: np.ndarray) -> scipy.sparse.csr_array:
    """A copy in which each hidden row stores one NaN, in its first column, and nothing else."""
    cleared = values.copy()
    entries_per_row = np.diff(cleared.indptr)
    cleared.data[np.repeat(hidden, entries_per_row)] = 0
    cleared.eliminate_zeros()

    nans = np.full(hidden.sum(), np.nan, "float32")
    first_column = np.zeros(hidden.sum(), "int32")
    row_starts = np.r_[0, hidden.cumsum()]
    return cleared + scipy.sparse.csr_array((nans, first_column, row_starts), shape=values.shape)


def as_view(name: str, table: Any) -> View:
    """Checks and converts an array, a DataFrame, a sparse matrix or a list of samples. The input is never changed."""
    if isinstance(table, View):
        return table
    if isinstance(table, pd.DataFrame) and table.shape[1] == 1 and is_ragged(table.iloc[:, 0]):
        table = table.iloc[:, 0]
    columns: tuple[str, ...] | None = None
    categories: Categories = {}
    # A number too large for float32 becomes infinite, and `_present_rows` then names its cell.
    with np.errstate(over="ignore", invalid="ignore"):
        if is_ragged(table):
            table, columns, vocabulary = pad_samples(name, table)
            if vocabulary is not None:
                columns = (TOKEN,)
                categories = {TOKEN: vocabulary}
        elif isinstance(table, pd.Series | pd.DataFrame):
            frame = table.to_frame() if isinstance(table, pd.Series) else table
            columns = _column_names(name, frame)
            table, categories = _encode_frame(name, frame.set_axis(list(columns), axis=1))
        values = _sparse_values(name, table) if scipy.sparse.issparse(table) else _dense_values(name, table)
        if 0 in values.shape:
            raise InputError(f"View {name!r} is empty: its shape is {values.shape}.")
        return View(values, _present_rows(name, values, columns), columns, categories, exact_cells(table))


def _column_names(name: str, frame: pd.DataFrame) -> tuple[str, ...]:
    columns = tuple(str(column) for column in frame.columns)
    repeated = [column for column, count in Counter(columns).items() if count > 1]
    if repeated:
        raise InputError(f"View {name!r} has several columns named {quoted(repeated)}. Give each its own name.")
    return columns


def _encode_frame(name: str, frame: pd.DataFrame) -> tuple[np.ndarray | scipy.sparse.coo_matrix, Categories]:
    """The frame's numbers, with codes in place of its text, and the categories of each column that has codes."""
    dtypes = frame.dtypes
    if len(dtypes) and all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        return frame.sparse.to_coo(), {}
    categories = {}
    for column, dtype in dtypes.items():
        _refuse_unless_real(f"Column {column!r} of view {name!r}", dtype)
        if dtype.kind not in "biuf":
            frame[column], column_categories = _encode_text_column(name, frame[column])
            if column_categories:
                categories[str(column)] = column_categories
    return frame.to_numpy("float32", na_value=np.nan), categories


def _encode_text_column(name: str, cells: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """Numbers and no categories if every cell is a number, and otherwise codes and their categories."""
    if is_ragged(cells):
        raise InputError(f"Column {cells.name!r} of view {name!r} holds lists. Make it a view of its own.")
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        numbers = pd.to_numeric(cells, errors="coerce")
        non_numbers = cells[numbers.isna() & cells.notna()]
        if non_numbers.empty:
            return numbers.to_numpy("float64", na_value=np.nan), ()
        if len(non_numbers) < numbers.notna().sum():
            raise InputError(
                f"Column {cells.name!r} of view {name!r} is mostly numbers, but also holds"
                f" {quoted(non_numbers.unique())}. Correct or empty those cells, or give the column the dtype"
                " 'category'."
            )
    return encode_categories(cells)


def _refuse_unless_real(what: str, dtype: np.dtype) -> None:
    """Refuses dates, durations and complex numbers."""
    if dtype.kind in "mMc":
        raise InputError(f"{what} holds {dtype}. Turn it into real numbers first.")


def _sparse_values(name: str, matrix: scipy.sparse.sparray) -> scipy.sparse.csr_array:
    _refuse_unless_real(f"View {name!r}", matrix.dtype)
    if matrix.ndim == 1:
        matrix = matrix.reshape(-1, 1)
    values = scipy.sparse.csr_array(matrix, dtype="float32")
    if not values.has_canonical_format:
        values = values.copy()
        values.sum_duplicates()
    return values


def _dense_values(name: str, table: npt.ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(table)
        values = array.real.astype("float32", copy=False)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"View {name!r} is not a table of numbers ({error}). For text columns, pass a DataFrame."
        ) from None
    _refuse_unless_real(f"View {name!r}", array.dtype)
    if np.ma.is_masked(table):
        values = np.where(np.ma.getmaskarray(np.asanyarray(table)), np.float32("nan"), values)
    if not 1 <= values.ndim <= 4:
        raise InputError(
            f"View {name!r} has shape {values.shape}. Expected (samples, columns), (samples, steps, channels) or"
            " (samples, height, width, channels)."
        )
    return values[:, None] if values.ndim == 1 else values


def _present_rows(
    name: str, values: np.ndarray | scipy.sparse.csr_array, columns: tuple[str, ...] | None
) -> np.ndarray:
    """Which rows hold a number. Refuses infinity."""
    present = np.ones(values.shape[0], bool)
    if scipy.sparse.issparse(values):
        row_sums = values.sum(axis=1)
        rows_per_block = len(present)
        scan = _scan_sparse_rows
    else:
        row_sums = values.sum(axis=tuple(range(1, values.ndim)))
        rows_per_block = max(1, BLOCK_CELLS // values[0].size)
        scan = _scan_dense_rows
    # A row with a finite sum has no NaN and no infinity. Summing needs no temporary array the size of the view.
    rows_to_scan = np.flatnonzero(~np.isfinite(row_sums))
    for start in range(0, len(rows_to_scan), rows_per_block):
        rows = rows_to_scan[start : start + rows_per_block]
        present[rows], infinite_cells = scan(values[rows])
        if len(infinite_cells):
            row = rows[infinite_cells[0, 0]]
            column = infinite_cells[0, -1]
            column_name = repr(columns[column]) if columns else column + 1
            raise InputError(
                f"View {name!r} holds an infinite value, or one too large for float32, in row {row + 1}, column"
                f" {column_name} (counting from 1). Use NaN for a missing value."
            )
    return present


def _scan_dense_rows(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row holds a number, and the indices of the infinite cells."""
    has_number = ~np.isnan(block.reshape(len(block), -1)).all(axis=1)
    return has_number, np.argwhere(np.isinf(block))


def _scan_sparse_rows(block: scipy.sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row stores a number, and the indices of the infinite cells."""
    entries = block.tocoo()
    has_number = np.bincount(entries.row[~np.isnan(entries.data)], minlength=block.shape[0]) > 0
    return has_number, np.c_[entries.row, entries.col][np.isinf(entries.data)]
