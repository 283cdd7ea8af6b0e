"""A table from a file, before anything is known of what its columns mean."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from samv_data.columns.inference import infer_type
from samv_data.errors import quoted
from samv_data.readers.reading import Reading

NARROW_WIDTH = 12  # In a table of no more columns, any column may describe the samples.
MIN_UNIQUE_SHARE = 0.8  # Names with fewer different values than this are categories, not ids with a few repeats.
# Text that would not survive as a float32: a leading zero, too many digits, or a boolean.
LOSSY_AS_NUMBER = r"0\d+|\d{8,}|(?i:true|false)"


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

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def width(self) -> int:
        return len(self.column_names)

    @property
    def filled_row_count(self) -> int:
        return int((~self.is_blank).sum())

    def column_text(self, column: int) -> np.ndarray:
        """A column as text, with None for a missing value. `007` stays `007`."""
        if column in self.text:
            return self.text[column]
        numbers = self.precise.get(column, self.numbers[:, column])
        return np.array([None if np.isnan(x) else np.format_float_positional(x, trim="-") for x in numbers])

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

    def could_name_rows(self, column: int) -> bool:
        """Whether a column holds integers that are all different, or text that nearly is."""
        is_numeric = self.is_numeric[column]
        if is_numeric and (np.nan_to_num(self.numbers[:, column]) % 1).any():
            return False
        cells = self.column_text(column)[~self.is_blank]
        min_unique_share = 1 if is_numeric else MIN_UNIQUE_SHARE
        return pd.Series(cells).nunique() >= min_unique_share * len(cells)

    def take_rows(self, is_kept: np.ndarray) -> "Table":
        if is_kept.all():
            return self
        return replace(
            self,
            numbers=self.numbers[is_kept],
            text={column: cells[is_kept] for column, cells in self.text.items()},
            is_blank=self.is_blank[is_kept],
            ids=None if self.ids is None else self.ids[is_kept],
            precise={column: numbers[is_kept] for column, numbers in self.precise.items()},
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
        return self.take_columns([column for column in range(self.width) if column not in columns])


def unique_column_names(names: list[str], origin: str, reading: Reading) -> list[str]:
    """The names, with #2, #3, ... after those that repeat an earlier one."""
    counts: Counter[str] = Counter()
    unique_names = []
    for name in names:
        counts[name] += 1
        unique_names.append(name if counts[name] == 1 else f"{name}#{counts[name]}")
    repeated = [name for name, count in counts.items() if count > 1 and name]
    if repeated:
        reading.note(f"In {origin}, several columns are named {quoted(repeated)}. The later ones end in #2, #3, ...")
    return unique_names
