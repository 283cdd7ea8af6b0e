"""One view: its values as float32, which rows are present, and its column names."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import scipy.sparse

from samv_data.columns import IDENTIFIER, ColumnTypes
from samv_data.columns.categories import UNSEEN
from samv_data.columns.inference import infer_type, may_name_identifier
from samv_data.columns.numbers import as_numbers, precise_columns
from samv_data.errors import InputError
from samv_data.frames import as_pandas, column_names, encode_frame, is_categorical
from samv_data.ragged import exact_cells, is_ragged, pad_samples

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
        categories: The spellings in each column that does not hold plain numbers. It holds codes into them.
        exact: A table's cells as they were given, if it may yet be read as tokens and float32 would merge some.
        types: The type of each column that has `categories` or is no number. It changes none of the values.
        precise: By position, the float64 values of each column with large numbers that float32 has rounded.
    """

    values: Any  # Dense and sparse arrays have no common type, and `sparse` tells them apart.
    present: np.ndarray
    columns: tuple[str, ...] | None = None
    categories: Categories = field(default_factory=dict)
    exact: np.ndarray | None = None
    types: ColumnTypes = field(default_factory=dict)
    precise: Mapping[int, np.ndarray] = field(default_factory=dict)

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
        precise = {position: column[rows] for position, column in self.precise.items()}
        return replace(self, values=self.values[rows], present=self.present[rows], exact=exact, precise=precise)

    def take_columns(self, positions: Sequence[int]) -> "View":
        """The view of these named columns alone. A row that had values only in the others is absent."""
        assert self.columns is not None
        columns = tuple(self.columns[position] for position in positions)
        kept = set(columns)
        values = self.values[:, list(positions)] if self.sparse else self.values[..., list(positions)]
        view = View(
            values,
            self.present if self.sparse else ~np.isnan(values).all(axis=tuple(range(1, values.ndim))),
            columns,
            {column: spellings for column, spellings in self.categories.items() if column in kept},
            types={column: type_name for column, type_name in self.types.items() if column in kept},
            precise={new: self.precise[old] for new, old in enumerate(positions) if old in self.precise},
        )
        return view.hide(~view.present) if self.sparse else view

    def features(self) -> "View":
        """The view without its identifiers."""
        if IDENTIFIER not in self.types.values():
            return self
        return self.take_columns([i for i, name in enumerate(self.columns or ()) if self.types.get(name) != IDENTIFIER])

    def name_of(self, position: int) -> str:
        """A column's name, or else its position as text."""
        return self.columns[position] if self.columns else str(position)

    def title_of(self, position: int) -> str:
        """A column as a message names it: by its name, or else by its number from 1."""
        return self.columns[position] if self.columns else str(position + 1)

    def type_of(self, column: str) -> str:
        """Without a type, as in data for an old model, any column of text is categories."""
        return self.types.get(column, "category" if column in self.categories else "number")

    def column(self, position: int) -> pd.Series:
        """A table's column, as the `cells` of `samv_data.columns`."""
        name = self.name_of(position)
        values = self.values[:, [position]].toarray()[:, 0] if self.sparse else self.values[:, position]
        if name in self.categories:
            codes = np.nan_to_num(values, nan=-1).astype(int)
            return pd.Series(pd.Categorical.from_codes(codes, list(self.categories[name])), name=name)
        is_hidden = np.isnan(values) | (~self.present & self.sparse)
        return pd.Series(np.where(is_hidden, np.float32("nan"), self.precise.get(position, values)), name=name)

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
        """The form that users see, which `as_view` reads back."""
        if self.kind == "tokens":
            return self._token_lists()
        if self.columns is None or self.sparse:
            return self._precise_values()
        if self.kind == "sequence":
            frames = (pd.DataFrame(sample, columns=list(self.columns)) for sample in self.values)
            return np.fromiter(frames, object)
        frame = pd.DataFrame(self.values, columns=list(self.columns), copy=False)
        for position, name in enumerate(self.columns):
            if name in self.categories or name in self.types or position in self.precise:
                cells, type_name = self.column(position), self.types.get(name)
                if type_name == "number":
                    frame[name] = as_numbers(cells)
                else:
                    frame[name] = cells.astype("category") if type_name == "category" else cells
        return frame

    def _precise_values(self) -> np.ndarray | scipy.sparse.csr_array:
        if not self.precise:
            return self.values
        values = self.values.astype("float64")
        for position in self.precise:
            values[:, position] = self.column(position)
        return values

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


def as_view(name: str, table: Any, types: ColumnTypes | None = None) -> View:
    """Checks and converts an array, a DataFrame, a sparse matrix or a list of samples. The input is never changed.

    `types` declares the types of some columns of a DataFrame. The others are inferred.
    """
    if isinstance(table, View):
        return with_types(table, types) if types and table.columns else table
    table = as_pandas(table)
    if isinstance(table, pd.DataFrame) and table.shape[1] == 1 and is_ragged(table.iloc[:, 0]):
        table = table.iloc[:, 0]
    # A number too large for float32 becomes infinite, and `_present_rows` then names its cell.
    with np.errstate(over="ignore", invalid="ignore"):
        if is_ragged(table):
            values, columns, vocabulary = pad_samples(name, table)
            if vocabulary is None:
                return checked_view(name, values, columns)
            return replace(checked_view(name, values, (TOKEN,)), categories={TOKEN: vocabulary})
        if isinstance(table, pd.Series | pd.DataFrame):
            return _frame_view(name, table.to_frame() if isinstance(table, pd.Series) else table, types or {})
        view = checked_view(name, table, None)
        precise = {} if view.sparse else precise_columns(np.asarray(table).reshape(view.values.shape))
        return replace(view, exact=exact_cells(table), precise=precise)


def _frame_view(name: str, frame: pd.DataFrame, declared_types: ColumnTypes) -> View:
    columns, dtypes = column_names(name, frame), frame.dtypes
    if len(dtypes) and all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        return checked_view(name, frame.sparse.to_coo(), columns)
    values, categories, precise = encode_frame(name, frame.set_axis(list(columns), axis=1))
    view = replace(checked_view(name, values, columns), categories=categories, precise=precise)
    categorical = [column for column, dtype in zip(columns, dtypes, strict=True) if is_categorical(dtype)]
    return with_types(view, inferred_types(view, categorical) | dict(declared_types))


def inferred_types(view: View, categorical: Sequence[str] = ()) -> dict[str, str]:
    """The `types` of a table. The columns that are `categorical` were given with that dtype."""
    types = {}
    for position, name in enumerate(view.columns or ()):
        if name in view.categories or may_name_identifier(name):
            types[name] = infer_type(view.column(position), name in categorical)
    return types


def with_types(view: View, types: ColumnTypes) -> View:
    """The table with these types for those of its columns that they name. An identifier makes no row present."""
    all_types = {**view.types, **types}
    needed = {
        name: all_types[name]
        for name in view.columns or ()
        if name in all_types and (all_types[name] != "number" or name in view.categories)
    }
    view = replace(view, types=needed)
    return replace(view, present=view.features().present) if len(needed) and view.features().width else view


def checked_view(name: str, table: Any, columns: tuple[str, ...] | None) -> View:
    """The view of a dense or sparse array of numbers."""
    values = _sparse_values(name, table) if scipy.sparse.issparse(table) else _dense_values(name, table)
    if 0 in values.shape:
        raise InputError(f"View {name!r} is empty: its shape is {values.shape}.")
    return View(values, _present_rows(name, values, columns), columns)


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
