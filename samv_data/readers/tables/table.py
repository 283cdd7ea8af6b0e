"""A table from a file, before anything is known of what its columns mean."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TypedDict

import numpy as np
import pandas as pd

from samv_data.columns import IDENTIFIER
from samv_data.columns.inference import infer_type
from samv_data.columns.spellings import is_missing
from samv_data.errors import quoted, unknown_name
from samv_data.names import numbered_repeats, suggests
from samv_data.readers.plan import Place
from samv_data.readers.reading import Reading

NARROW_WIDTH = 12  # In a table of no more columns, any column may describe the samples.
MIN_UNIQUE_SHARE = 0.8  # Names with fewer different values than this are categories, not ids with a few repeats.
MAX_SUGGESTED_COLUMNS = 1000
# Text that would not survive as a float32: a leading zero, too many digits, or a boolean.
LOSSY_AS_NUMBER = r"0\d+|\d{8,}|(?i:true|false)"


class TextLayout(TypedDict, total=False):
    """How a table of text was parsed, as the fields of a `TablePlan`."""

    separator: str
    header: int
    skip: int | None
    comments: bool


@dataclass(eq=False)
class Table:
    """The cells of one table. Columns are addressed by position.

    Attributes:
        name: The name that it would have as a view.
        origin: The file or sheet, for messages.
        column_names: From the header, or else "1", "2", ...
        has_header: Whether the file names the columns.
        numbers: (rows, columns), with NaN where a cell holds no number.
        is_numeric: (columns,), True if every cell of the column holds a number or nothing.
        text: The cells as written, for each column that is not numeric or that may have a role.
        is_blank: (rows,), True if the row holds nothing at all.
        ids: The samples' ids, once they have been taken out of the columns.
        precise: As in `View`.
        starts_with_index: Whether the file says that the first column is an index, as Parquet from pandas can.
        is_metadata: Whether the format says that it describes the samples, as AnnData does of `obs`.
        patients: Each row's own id, if that is a patient's and the rows have been repeated for the samples.
        layout: How it was parsed, if it is text.
        place: Where it is stored.
    """

    name: str
    origin: str
    column_names: list[str]
    has_header: bool
    numbers: np.ndarray
    is_numeric: np.ndarray
    text: dict[int, np.ndarray]
    is_blank: np.ndarray
    ids: pd.Index | None = None
    precise: dict[int, np.ndarray] = field(default_factory=dict)
    starts_with_index: bool = False
    is_metadata: bool = False
    patients: np.ndarray | None = None
    layout: TextLayout = field(default_factory=TextLayout)
    place: Place = field(default_factory=Place)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    @property
    def width(self) -> int:
        return len(self.column_names)

    @property
    def filled_row_count(self) -> int:
        return int((~self.is_blank).sum())

    def position_of(self, column_name: str) -> int:
        """The position of a column that a plan names."""
        if column_name not in self.column_names:
            raise unknown_name(f"column of {self.origin},", column_name, self.column_names[:MAX_SUGGESTED_COLUMNS])
        return self.column_names.index(column_name)

    def column_text(self, column: int) -> np.ndarray:
        """A column as text, with None for a missing value. `007` stays `007`."""
        if column in self.text:
            return self.text[column]
        numbers = self.precise.get(column, self.numbers[:, column])
        return np.array([None if np.isnan(x) else np.format_float_positional(x, trim="-") for x in numbers], object)

    def column_values(self, column: int) -> np.ndarray:
        """A column as labels or groups: as numbers if it is numeric and they lose nothing, and else as text."""
        if column not in self.text:
            return self.numbers[:, column]
        spellings = pd.Series(pd.unique(self.text[column]), dtype="str").dropna()
        if self.is_numeric[column] and not spellings.str.fullmatch(LOSSY_AS_NUMBER).any():
            return self.numbers[:, column]
        return self.text[column]

    def column_type(self, column: int) -> str:
        """The type that a column of text would have as a feature."""
        return infer_type(pd.Series(self.column_text(column), dtype="category", name=self.column_names[column]))

    def is_text(self, column_name: str) -> bool:
        return column_name in self.column_names and self.column_values(self.position_of(column_name)).dtype == object

    def is_plain(self) -> bool:
        """Whether it holds nothing but numbers and identifiers."""
        return all(self.column_type(column) == IDENTIFIER for column in self.text if not self.is_numeric[column])

    def odd_cells(self, column: int) -> dict[int, str]:
        """By row, the cells that hold neither a number nor a missing value."""
        if self.is_numeric[column]:
            return {}
        cells = pd.Series(self.text[column])[np.isnan(self.numbers[:, column])].dropna()
        return {row: cell for row, cell in cells.items() if not is_missing(cell)}

    def names_ids(self, column: int) -> bool:
        """Whether the column is named as ids are, or as patients are."""
        return suggests("id", self.column_names[column]) or suggests("group", self.column_names[column])

    def could_name_rows(self, column: int) -> bool:
        """Whether a column holds integers that are all different, or text that nearly is."""
        is_numeric = self.is_numeric[column]
        if is_numeric and (np.nan_to_num(self.numbers[:, column]) % 1).any():
            return False
        cells = self.column_text(column)[~self.is_blank]
        min_unique_share = 1 if is_numeric else MIN_UNIQUE_SHARE
        return pd.Series(cells).nunique() >= min_unique_share * len(cells)

    def take_rows(self, rows: np.ndarray) -> "Table":
        """`rows` is a mask, or positions."""
        if rows.dtype == bool and rows.all():
            return self
        return replace(
            self,
            numbers=self.numbers[rows],
            text={column: cells[rows] for column, cells in self.text.items()},
            is_blank=self.is_blank[rows],
            ids=None if self.ids is None else self.ids[rows],
            precise={column: numbers[rows] for column, numbers in self.precise.items()},
            patients=None if self.patients is None else self.patients[rows],
        )

    def without_cells(self, is_dropped: np.ndarray) -> "Table":
        """A copy with missing values where the (rows, columns) mask is True."""
        return replace(
            self,
            numbers=np.where(is_dropped, np.float32("nan"), self.numbers),
            text={
                column: np.where(is_dropped[:, column], np.array(None), cells) for column, cells in self.text.items()
            },
            precise={column: np.where(is_dropped[:, column], np.nan, cells) for column, cells in self.precise.items()},
        )

    def take_columns(self, columns: Sequence[int]) -> "Table":
        """The table of these columns. Its numbers may share memory with this table's."""
        columns = list(columns)
        if columns and columns == list(range(columns[0], columns[-1] + 1)):
            numbers = self.numbers[:, columns[0] : columns[-1] + 1]  # A slice spares a large table its copy.
        else:
            numbers = self.numbers[:, columns]
        return replace(
            self,
            column_names=[self.column_names[column] for column in columns],
            numbers=numbers,
            is_numeric=self.is_numeric[columns],
            text={new: self.text[old] for new, old in enumerate(columns) if old in self.text},
            precise={new: self.precise[old] for new, old in enumerate(columns) if old in self.precise},
        )

    def drop_columns(self, columns: Collection[int]) -> "Table":
        if not columns:
            return self
        return self.take_columns([column for column in range(self.width) if column not in columns])


def unique_column_names(names: list[str], origin: str, reading: Reading) -> list[str]:
    """The names, with #2, #3, ... after those that repeat an earlier one."""
    if len(set(names)) == len(names):
        return names
    unique_names = numbered_repeats(names)
    repeated = dict.fromkeys(name for name, unique in zip(names, unique_names, strict=True) if name not in (unique, ""))
    if repeated:
        reading.note(f"In {origin}, several columns are named {quoted(repeated)}. The later ones end in #2, #3, ...")
    return unique_names
