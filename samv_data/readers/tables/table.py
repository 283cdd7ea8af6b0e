"""A table from a file, before anything is known of what its columns mean."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import polars as pl

from samv_data.errors import InputError, quoted
from samv_data.readers.names import suggests_role
from samv_data.readers.reading import Reading
from samv_data.readers.tables.cells import MISSING, parse_numbers

NARROW = 12  # In a table of no more columns, any may describe the samples.


@dataclass(eq=False)
class Table:
    name: str
    origin: str  # The file or sheet, for messages.
    names: list[str]  # With no header, "1", "2", ...
    has_header: bool
    numbers: np.ndarray  # (rows, columns), NaN where a cell holds no number.
    numeric: np.ndarray  # (columns,), True if every cell holds a number or nothing.
    text: dict[int, np.ndarray]  # The cells as written, for columns that are not numeric or may have a role.
    blank: np.ndarray  # (rows,), True if the row holds nothing at all.
    ids: pd.Index | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    def written(self, at: int) -> np.ndarray:
        """A column as text, with None for a missing value. `007` stays `007`."""
        if at in self.text:
            return self.text[at]
        return np.array([None if np.isnan(x) else np.format_float_positional(x, trim="-") for x in self.numbers[:, at]])

    def values(self, at: int) -> np.ndarray:
        """A column as labels or groups: numbers, unless that would lose a leading zero or a digit."""
        numbers = self.numbers[:, at]
        if at not in self.text:
            return numbers
        spellings = pd.Series(pd.unique(self.text[at]), dtype="str").dropna()
        lossy = spellings.str.fullmatch(r"0\d+|\d{8,}|(?i:true|false)").any()
        return numbers if self.numeric[at] and not lossy else self.text[at]

    def rows(self, kept: np.ndarray) -> "Table":
        if kept.all():
            return self
        text = {at: cells[kept] for at, cells in self.text.items()}
        ids = None if self.ids is None else self.ids[kept]
        return replace(self, numbers=self.numbers[kept], text=text, blank=self.blank[kept], ids=ids)

    def columns(self, kept: Sequence[int]) -> "Table":
        kept = list(kept)
        run = bool(kept) and kept == list(range(kept[0], kept[-1] + 1))  # A slice spares a large table its copy.
        numbers = self.numbers[:, slice(kept[0], kept[-1] + 1) if run else kept]
        text = {new: self.text[old] for new, old in enumerate(kept) if old in self.text}
        return replace(
            self, names=[self.names[at] for at in kept], numbers=numbers, numeric=self.numeric[kept], text=text
        )

    def without(self, dropped: set[int]) -> "Table":
        return self.columns([at for at in range(len(self.names)) if at not in dropped])

    def transposed(self, reading: Reading) -> "Table":
        """Samples as rows. Columns of pure text name or describe the features: the first gives their names."""
        table = self.rows(~self.blank)
        described = [at for at in table.text if not table.numeric[at] and np.isnan(table.numbers[:, at]).all()]
        if not described and table.has_header and (not table.names[0] or has_keys(table, 0)):
            described = [0]
        names = [cell or "" for cell in table.written(described[0])] if described else None
        table = table.without(set(described))
        if table.numeric.all():
            cells = pl.from_numpy(table.numbers, orient="col")
        else:  # A row of text, such as the labels.
            rows = zip(*(table.written(at) for at in range(len(table.names))), strict=True)
            cells = pl.DataFrame([pl.Series(str(at), row, pl.String) for at, row in enumerate(rows)])
        result = make_table(self.name, self.origin, names, cells, np.zeros(len(cells), bool), "", reading)
        return replace(result, ids=pd.Index(table.names)) if self.has_header else result


def has_keys(table: Table, at: int) -> bool:
    """Whether a column could name the rows: text or whole numbers, nearly all different."""
    if table.numeric[at] and (np.nan_to_num(table.numbers[:, at]) % 1).any():
        return False
    cells = table.written(at)[~table.blank]
    return pd.Series(cells).nunique() >= (1 if table.numeric[at] else 0.8) * len(cells)


def text_positions(names: Sequence[str], reading: Reading) -> set[int]:
    """The columns whose spelling may matter."""
    wanted = {*reading.role_names(), *reading.categorical}
    wanted |= {column for view in (reading.schema.views if reading.schema else ()) for column in view.categories}
    marked = {
        at for at, name in enumerate(names) if name in wanted or (not name[-1:].isdigit() and suggests_role(name))
    }
    return marked | {0}


def make_table(
    name: str,
    origin: str,
    names: list[str] | None,
    cells: pl.DataFrame,
    blank: np.ndarray,
    doubtful: str,
    reading: Reading,
) -> Table:
    """`cells` has columns of Float32, which are taken as they are, and columns of text."""
    if not cells.height or not cells.width:
        raise InputError(f"{origin} has no rows.")
    textual = [at for at, dtype in enumerate(cells.dtypes) if dtype == pl.String]
    numeric, text = np.ones(cells.width, bool), {}
    numbers = _typed_numbers(cells, set(textual))
    if textual:
        numbers[:, textual], odd = parse_numbers(cells[:, textual], reading.decimal, doubtful, origin)
        numeric[textual] = ~odd.any(axis=0)
        kept = text_positions(names or [""], reading)
        for at in textual:
            if at in kept or not numeric[at] or cells.width <= NARROW:
                column = cells[:, at].str.strip_chars()
                text[at] = np.where(column.is_in(MISSING).fill_null(True), np.array(None), column.to_numpy())
    unique = unique_names(names, origin, reading) if names else [str(at + 1) for at in range(cells.width)]
    return Table(name, origin, unique, bool(names), numbers, numeric, text, blank)


def _typed_numbers(cells: pl.DataFrame, textual: set[int]) -> np.ndarray:
    """Row-major, so that a batch of rows is gathered quickly."""
    empty = pl.repeat(None, cells.height, dtype=pl.Float32, eager=True)
    columns = [empty.alias(column.name) if at in textual else column for at, column in enumerate(cells)]
    return pl.DataFrame(columns).to_numpy(order="c", writable=True)


def unique_names(names: list[str], origin: str, reading: Reading) -> list[str]:
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    if repeated := [name for name, count in seen.items() if count > 1 and name]:
        reading.note(f"In {origin}, several columns are named {quoted(repeated)}. The later ones end in #2, #3, ...")
    return unique
