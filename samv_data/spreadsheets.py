"""CSV files that open safely in a spreadsheet."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import pandas as pd

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[+-]")
LINE_END = "\r\n"

Cell = TypeVar("Cell")


def as_text(cell: Cell) -> Cell | str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula. "-1" is a number, and stays."""
    if isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def from_text(cell: str) -> str:
    """The inverse of `as_text`."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Writes the table without its index. No cell or column name can run as a formula."""
    escaped = table.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biuf":
            escaped.isetitem(position, table.iloc[:, position].astype(object).map(as_text))
    escaped.rename(columns=as_text).to_csv(path, index=False, lineterminator=LINE_END)


def append_csv(table: pd.DataFrame, path: Path) -> None:
    """As `write_csv`, for a long table: it adds the rows to the file, and starts a new file with the header.

    Polars writes numbers many times as fast as pandas, but a short table would not repay its import.
    """
    import polars as pl

    def text_column(cells: Iterable[object]) -> pl.Series:
        # Polars would quote empty text, to tell it from a missing value.
        return pl.Series([str(as_text(cell)) or None for cell in cells], dtype=pl.String)

    header = {}
    columns = {}
    for position, (name, column) in enumerate(table.items()):
        key = str(position)  # The table's names may repeat.
        header[key] = text_column([name])
        if column.dtype.kind in "iuf":
            columns[key] = pl.Series(column.to_numpy(), nan_to_null=True)
        else:
            columns[key] = text_column(column.to_numpy(object, na_value=""))
    with path.open("ab") as file:
        parts = [columns] if file.tell() else [header, columns]
        for part in parts:
            # By way of Python's file, whose errors say when the disk is full.
            file.write(pl.DataFrame(part).write_csv(include_header=False, line_terminator=LINE_END).encode())
