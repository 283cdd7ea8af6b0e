"""Parses columns of numbers as people write them: with decimal commas, thousands separators, units and signs."""

import numpy as np
import polars as pl

from samv_data.columns.spellings import MISSING_AMONG_NUMBERS
from samv_data.errors import InputError

WITH_DECIMAL_POINT = r"(?i)^[+-]?(((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf(inity)?)$"
WITH_DECIMAL_COMMA = r"(?i)^[+-]?(((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?|,\d+)(e[+-]?\d+)?|inf(inity)?)$"
THOUSANDS_SPACER = "[ \u00a0\u202f\u2009'\u2019]"  # Spaces of several widths, and apostrophes.
WITH_SPACED_THOUSANDS = rf"^[+-]?\d{{1,3}}({THOUSANDS_SPACER}\d{{3}})+([.,]\d+)?$"
CURRENCY_SIGN = "\\s*[$\u20ac\u00a3\u00a5]\\s*"

# A column's decimal mark.
POINT, UNDECIDED, COMMA = -1, 0, 1


def parse_numbers(
    cells: pl.DataFrame, decimal: str | None, ambiguous_marks: str, origin: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Parses columns of text. Each column shows its decimal mark, or takes the one that all other columns show.

    Args:
        cells: Columns of text.
        decimal: The decimal mark, if the user has named it.
        ambiguous_marks: Where nothing shows the decimal mark, as in 1,234, it is the point. But a number with one of
            these marks is then an error, since this kind of file is written both ways.
        origin: The file or sheet, for messages.

    Returns:
        The numbers, with NaN where there is none, and a mask of the cells that hold something other than a number or
        a missing value. Both are (rows, columns). Then whether each column's decimal mark is the comma.
    """
    # All columns are joined end to end, so that each step is one call however wide the table is.
    shape = (cells.width, cells.height)
    text = pl.concat(cells.get_columns(), rechunk=True).str.strip_chars().fill_null("")
    missing_words = [word.lower() for word in MISSING_AMONG_NUMBERS]
    is_missing = text.str.to_lowercase().is_in(missing_words).to_numpy().reshape(shape)
    text, factors = _strip_decorations(text)
    fits_point = text.str.contains(WITH_DECIMAL_POINT).to_numpy().reshape(shape)
    fits_comma = text.str.contains(WITH_DECIMAL_COMMA).to_numpy().reshape(shape)
    is_numeric_column = (fits_point | fits_comma | is_missing).all(axis=1)

    if decimal:
        marks = np.full(cells.width, COMMA if decimal == "," else POINT)
    else:
        marks = _infer_decimal_marks(fits_point, fits_comma, is_numeric_column)
        if ambiguous_marks:
            is_undecided = is_numeric_column & (marks == UNDECIDED)
            _refuse_ambiguous(text, is_undecided[:, None] & ~is_missing, ambiguous_marks, origin)

    uses_comma = marks == COMMA
    plain_text = _with_decimal_point(text, pl.Series(np.repeat(uses_comma, cells.height)))
    numbers = (plain_text.cast(pl.Float64, strict=False).to_numpy() * factors).reshape(shape)
    is_number = np.where(uses_comma[:, None], fits_comma, fits_point)
    return np.where(is_number, numbers, np.nan).T, (~is_number & ~is_missing).T, uses_comma


def _strip_decorations(text: pl.Series) -> tuple[pl.Series, np.ndarray | float]:
    """Rewrites "12%", "(3.5)", "$4", "1 000" and "TRUE" as digits. Also returns the factor that each cell needs."""
    if not text.str.contains(r"[^0-9.,eE+-]").any():
        return text, 1.0
    factors = np.where(text.str.ends_with("%").to_numpy(), 0.01, 1.0)
    text = text.str.replace_all(CURRENCY_SIGN, "").str.replace(r"\s*%$", "")
    text = text.str.replace("\u2212", "-", literal=True)  # The typographic minus.
    text = text.str.replace(r"^\((.*)\)$", "-$1")  # An accountant's negative number.
    text = text.str.replace("(?i)^true$", "1").str.replace("(?i)^false$", "0")
    without_spacers = text.str.replace_all(THOUSANDS_SPACER, "")
    return without_spacers.zip_with(text.str.contains(WITH_SPACED_THOUSANDS), text), factors


def _infer_decimal_marks(fits_point: np.ndarray, fits_comma: np.ndarray, is_numeric_column: np.ndarray) -> np.ndarray:
    """Each column's mark, by a vote of its cells that fit only one. The masks are (columns, rows)."""
    votes_for_comma = (fits_comma & ~fits_point).sum(axis=1)
    votes_for_point = (fits_point & ~fits_comma).sum(axis=1)
    marks = np.sign(votes_for_comma - votes_for_point)
    marks_in_table = set(marks[is_numeric_column]) - {UNDECIDED}
    if len(marks_in_table) == 1:
        marks[marks == UNDECIDED] = marks_in_table.pop()
    return marks


def _refuse_ambiguous(text: pl.Series, is_undecided_cell: np.ndarray, ambiguous_marks: str, origin: str) -> None:
    has_mark = text.str.contains(f"[{ambiguous_marks}]").to_numpy()
    positions = np.flatnonzero(has_mark & is_undecided_cell.ravel())
    if len(positions):
        raise InputError(
            f"In {origin}, the mark in {text[int(positions[0])]!r} may set off decimals or thousands, and no other"
            " number shows which. Pass --decimal , or --decimal . to name the decimal mark."
        )


def _with_decimal_point(text: pl.Series, uses_comma: pl.Series) -> pl.Series:
    """Each cell without its thousands separators, and with a point as its decimal mark."""
    from_point_form = text.str.replace_all(",", "", literal=True)
    if not uses_comma.any():
        return from_point_form
    from_comma_form = text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    return from_comma_form.zip_with(uses_comma, from_point_form)
