"""CSV files that open safely in a spreadsheet."""

import re
from pathlib import Path
from typing import TypeVar

import pandas as pd

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[+-]")

Cell = TypeVar("Cell")


def as_text(cell: Cell) -> Cell | str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula. "-1" is a number, and stays."""
    if isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Writes the table without its index. No cell or column name can run as a formula."""
    escaped = table.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biuf":
            escaped.isetitem(position, table.iloc[:, position].astype(object).map(as_text))
    escaped.rename(columns=as_text).to_csv(path, index=False, lineterminator="\r\n")
