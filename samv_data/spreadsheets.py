"""CSV files that open safely in a spreadsheet."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[+-]")


def as_text(cell: Any) -> Any:
    """A leading apostrophe for text that a spreadsheet would run as a formula. "-1" is a number, and stays."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell) else cell


def write_csv(table: pd.DataFrame, path: Path) -> None:
    safe = table.copy(deep=False)
    for at in (at for at, dtype in enumerate(table.dtypes) if dtype.kind not in "biuf"):
        safe.isetitem(at, table.iloc[:, at].astype(object).map(as_text))
    safe.rename(columns=as_text).to_csv(path, index=False, lineterminator="\r\n")
