"""What one cell of text looks like: a number, a missing value, or neither."""

import re

USUAL_MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "NULL", "null", "<NA>")
MISSING = (
    *USUAL_MISSING,
    # Those of TCGA, cBioPortal and the GDC.
    *("[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Not Reported]", "[Unknown]", "[Discrepancy]"),
    *("[Pending]", "'--"),
)
# Among numbers these are missing values too. Among text they may be categories.
MISSING_AMONG_NUMBERS = (
    *(word.lower() for word in MISSING),
    *("not available", "not applicable", "not evaluated", "not reported"),
    *("na", "n.a.", "n.a", "none", "nil", "missing", "nd", "n.d.", "#na", "#n/a n/a", "#nv", "-nan"),
    *("-", "--", "\u2013", "\u2014", "?", "."),
)
_MISSING_IN_LOWER_CASE = frozenset(MISSING_AMONG_NUMBERS)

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
    return cell.lower() in _MISSING_IN_LOWER_CASE


def is_text(cell: str) -> bool:
    """Whether the cell is neither a number nor a missing value."""
    return not looks_numeric(cell) and not is_missing(cell)
