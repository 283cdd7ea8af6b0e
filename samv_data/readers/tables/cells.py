"""Numbers as people write them."""

import re

import numpy as np
import polars as pl

from samv_data.errors import InputError

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "NULL", "null", "<NA>")
# Among numbers these are missing values too. Among text they may be categories.
NO_NUMBER = (
    *MISSING,
    "na",
    "n.a.",
    "n.a",
    "none",
    "nil",
    "missing",
    "nd",
    "n.d.",
    "-",
    "--",
    "\u2013",
    "\u2014",
    "?",
    ".",
    "#na",
    "#n/a n/a",
    "#nv",
    "-nan",
)

# Spaces and apostrophes between thousands, and currency signs.
GROUPED = "^[+-]?\\d{1,3}([ \u00a0\u202f\u2009'\u2019]\\d{3})+([.,]\\d+)?$"
CURRENCY = "\\s*[$\u20ac\u00a3\u00a5]\\s*"
PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
LOOSE = re.compile(
    "[(+\u2212$\u20ac\u00a3-]*[.,]?\\d[\\d.,'\u2019\\s]*([eE][+-]?\\d+)?\\s?[%)\u20ac-]?|[+-]?inf", re.IGNORECASE
)


def plainly_numeric(cell: str) -> bool:
    return bool(PLAIN.fullmatch(cell))


def looks_numeric(cell: str) -> bool:
    return bool(LOOSE.fullmatch(cell))


def is_missing(cell: str) -> bool:
    return cell.lower() in NO_NUMBER or cell in MISSING


POINT_FORM = r"(?i)^[+-]?(((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf(inity)?)$"
COMMA_FORM = r"(?i)^[+-]?(((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?|,\d+)(e[+-]?\d+)?|inf(inity)?)$"


def parse_numbers(
    cells: pl.DataFrame, decimal: str | None, doubtful: str, origin: str
) -> tuple[np.ndarray, np.ndarray]:
    """The numbers in columns of text, and which cells hold something else. Both are (rows, columns).

    Unless `decimal` is given, each column shows its own mark or takes the table's. Where nothing shows one, as in
    1,234, it is the point, but a mark that is `doubtful` in this kind of file is an error.
    """
    shape = (cells.width, cells.height)
    text = pl.concat(cells.get_columns(), rechunk=True).str.strip_chars().fill_null("")
    missing = text.str.to_lowercase().is_in([word.lower() for word in NO_NUMBER]).to_numpy().reshape(shape)
    text, scale = _undecorated(text)
    as_point, as_comma = (text.str.contains(form).to_numpy().reshape(shape) for form in (POINT_FORM, COMMA_FORM))
    numeric = (as_point | as_comma | missing).all(axis=1)
    lead = (as_comma & ~as_point).sum(axis=1) - (as_point & ~as_comma).sum(axis=1)
    shown = set(np.sign(lead[numeric])) - {0}
    if decimal:
        lead[:] = 1 if decimal == "," else -1
    elif len(shown) == 1:
        lead[lead == 0] = shown.pop()
    elif doubtful:
        marked = text.str.contains(f"[{doubtful}]").to_numpy().reshape(shape)
        for position in np.flatnonzero(marked & ~missing & (numeric & (lead == 0))[:, None])[:1]:
            raise InputError(
                f"In {origin}, the mark in {text[int(position)]!r} may set off decimals or thousands, and no other"
                " number shows which. Pass --decimal , or --decimal . to name the decimal mark."
            )
    by_comma = pl.Series(np.repeat(lead > 0, cells.height))
    swapped = (
        text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True) if by_comma.any() else text
    )
    plain = swapped.zip_with(by_comma, text.str.replace_all(",", "", literal=True))
    valid = np.where((lead > 0)[:, None], as_comma, as_point)
    with np.errstate(over="ignore"):
        numbers = (plain.cast(pl.Float64, strict=False).to_numpy() * scale).reshape(shape).astype("float32")
    return np.where(valid, numbers, np.float32("nan")).T, (~valid & ~missing).T


def _undecorated(text: pl.Series) -> tuple[pl.Series, np.ndarray | float]:
    """Bare numbers for "12%", "(3.5)", "$4", "1 000" and "TRUE", and the factor that each then needs."""
    if not text.str.contains(r"[^0-9.,eE+-]").any():
        return text, 1.0
    percent = text.str.ends_with("%")
    text = text.str.replace_all(CURRENCY, "").str.replace(r"\s*%$", "").str.replace("\u2212", "-", literal=True)
    text = text.str.replace(r"^\((.*)\)$", "-$1").str.replace("(?i)^true$", "1").str.replace("(?i)^false$", "0")
    ungrouped = text.str.replace_all("[ \u00a0\u202f\u2009'\u2019]", "")
    return ungrouped.zip_with(text.str.contains(GROUPED), text), np.where(percent.to_numpy(), 0.01, 1.0)
