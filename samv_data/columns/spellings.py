"""What one cell of text looks like: a number, a missing value, or neither."""

import re

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "NULL", "null", "<NA>")
# Among numbers these are missing values too. Among text they may be categories.
MISSING_AMONG_NUMBERS = (
    *MISSING,
    *("na", "n.a.", "n.a", "none", "nil", "missing", "nd", "n.d.", "#na", "#n/a n/a", "#nv", "-nan"),
    *("-", "--", "\u2013", "\u2014", "?", "."),
)

PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
DECORATED_NUMBER = re.compile(
    "[(+\u2212$\u20ac\u00a3-]*[.,]?\\d[\\d.,'\u2019\\s]*([eE][+-]?\\d+)?\\s?[%)\u20ac-]?|[+-]?inf", re.IGNORECASE
)


def is_plain_number(cell: str) -> bool:
    """Whether the cell is a number as a program writes it, such as -1.5e3."""
    return bool(PLAIN_NUMBER.fullmatch(cell))


def looks_numeric(cell: str) -> bool:
    """Whether the cell is a number as a person may write it, such as 1.234,5 or $4 or 12%."""
    return bool(DECORATED_NUMBER.fullmatch(cell))


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_AMONG_NUMBERS or cell in MISSING


def is_text(cell: str) -> bool:
    """Whether the cell is neither a number nor a missing value."""
    return not looks_numeric(cell) and not is_missing(cell)
