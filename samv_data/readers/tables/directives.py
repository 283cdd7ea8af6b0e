"""What the directives above a table say about its columns, as GEO's `!Sample_characteristics` lines do."""

from collections.abc import Sequence

import polars as pl

from samv_data.readers.reading import Reading
from samv_data.readers.tables.building import make_table
from samv_data.readers.tables.table import Table

NAME = "characteristics"
ID_COLUMN = "sample"


def described_samples(
    comments: Sequence[Sequence[str]], header: Sequence[str], name: str, origin: str, reading: Reading
) -> Table | None:
    """One row for each column of the header but the first, from the lines that have a cell above each.

    Cells such as "disease: flu" give a column for each key. Any other line gives a column if its cells all differ, and
    so may be ids, or if an option names it.
    """
    samples = header[1:]
    columns: dict[str, list[str | None]] = {}
    for first_cell, *cells in comments:
        if not first_cell.startswith("!") or len(cells) != len(samples):
            continue
        directive = first_cell.removeprefix("!")
        pairs = [cell.partition(":") for cell in cells]
        if NAME in directive.lower() and all(colon or not key for key, colon, _ in pairs):
            for row, (key, _, value) in enumerate(pairs):
                if key:  # Samples need not list the same keys on the same line.
                    columns.setdefault(key.strip(), [None] * len(samples))[row] = value.strip()
        elif NAME in directive.lower() or directive in reading.names_with_roles() or len(set(cells)) == len(cells):
            columns.setdefault(directive, list(cells))
    if not columns or not samples:
        return None
    all_columns = [samples, *columns.values()]
    frame = pl.DataFrame([pl.Series(str(index), cells, pl.String) for index, cells in enumerate(all_columns)])
    table = make_table(f"{name}/{NAME}", f"the directives of {origin}", [ID_COLUMN, *columns], frame, reading)
    table.is_metadata = True
    return table
