"""The layout of a text table whose start is known: its header, and which of its columns hold numbers."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from samv_data.columns.spellings import USUAL_MISSING, is_plain_number, looks_numeric
from samv_data.errors import InputError
from samv_data.readers.reading import Reading
from samv_data.readers.tables.comments import is_comment

EXAMINED_ROWS = 25
# A point that cannot set off thousands: three digits do not follow it, or a lone zero precedes it.
DECIMAL_POINT = re.compile(r"\d*\.(\d{1,2}|\d{4,})(e.*)?$|0\.\d", re.IGNORECASE)
LARGE_NUMBER = re.compile(r"[+-]?(\d{6}|[\d.]+[eE]\+?(0?[5-9]|\d\d)$)")


Row = list[str]
NumberedRow = tuple[int, Row]  # A row after the number of its last line.


class Start(NamedTuple):
    """Where a table starts. The fields are those of a `TablePlan`."""

    header: int
    skip: int
    comments: bool


class NoRows(InputError):
    """A table has nothing but its header."""

    def __init__(self, origin: str, header: Row) -> None:
        super().__init__(f"{origin} has a header, but no rows.")
        self.header = header


@dataclass(frozen=True)
class Layout:
    """What the first rows of a text table show.

    Attributes:
        column_names: The header, or None if there is none.
        skipped_lines: The number of lines above the first row of values.
        width: The number of columns, empty ones included.
        used_columns: The columns that are not empty near the top.
        numeric_columns: Those that hold nothing but plain numbers and missing values there.
        large_columns: Those of them that hold a number with more digits than float32 has.
        has_decimal_points: Whether one of those has a point that cannot be for thousands.
        missing_words: The spellings of a missing value that are usual, or that occur there.
    """

    column_names: list[str] | None
    skipped_lines: int
    width: int
    used_columns: set[int]
    numeric_columns: set[int]
    large_columns: set[int]
    has_decimal_points: bool
    missing_words: list[str]

    @cached_property
    def last_used_column(self) -> int:
        return max(self.used_columns)


def layout_from(head: list[NumberedRow], start: Start, origin: str, reading: Reading) -> Layout:
    """`head` holds the first rows."""
    rows = [(line, row) for line, row in head if any(row) and line >= (start.header or start.skip + 1)]
    if not rows:
        raise InputError(f"{origin} is empty from line {start.header or start.skip + 1} on.")
    if not start.header:
        return _layout_of(None, [row for _, row in rows], start.skip, reading)
    skipped_lines, header = rows.pop(0)
    while start.comments and rows and is_comment(rows[0][1], len(header)):
        skipped_lines, _ = rows.pop(0)
    body = [row for _, row in rows]
    while start.comments and body and is_comment(body[-1], len(header), may_be_directive=False):
        body.pop()
    if not body:
        raise NoRows(origin, header)
    return _layout_of(["", *header] if is_one_cell_short(header, body) else header, body, skipped_lines, reading)


def is_one_cell_short(row: Row, body: list[Row]) -> bool:
    """Whether the rows below have one cell more. R's write.table names no column for the row names."""
    usual_length, _ = Counter(map(_length_to_last_value, body)).most_common(1)[0]
    return len(row) + 1 == usual_length


def _length_to_last_value(row: Row) -> int:
    length = len(row)
    while length and not row[length - 1]:
        length -= 1
    return length


def _layout_of(header: Row | None, body: list[Row], skipped_lines: int, reading: Reading) -> Layout:
    usual_length, _ = Counter(len(row) for row in body).most_common(1)[0]
    width = max(len(header or body[0]), usual_length)
    column_names = _fit_to_width(header, width) if header else None
    columns = list(zip(*(_fit_to_width(row, width) for row in body[:EXAMINED_ROWS]), strict=True))

    used_columns = {
        column for column, cells in enumerate(columns) if any(cells) or (column_names and column_names[column])
    }
    other_text = {cell for cells in columns for cell in cells if not is_plain_number(cell)} - set(USUAL_MISSING)
    # Polars compares each cell with every word, so it gets the rarer ones only where they occur.
    rare_missing = {
        cell for cell in other_text if cell in reading.missing_spellings or cell.lower() in reading.missing_words
    }
    other_text -= rare_missing
    if any("," in cell and looks_numeric(cell) for cell in other_text):
        numeric_columns = set()  # Beside a decimal comma, the points in other columns may be for thousands.
    else:
        numeric_columns = {column for column in used_columns if other_text.isdisjoint(columns[column])}
    has_decimal_points = any(
        DECIMAL_POINT.match(cell.lstrip("+-")) for column in numeric_columns for cell in columns[column]
    )
    large_columns = {column for column in numeric_columns if any(map(LARGE_NUMBER.match, columns[column]))}
    missing_words = [*USUAL_MISSING, *sorted(rare_missing)]
    return Layout(
        column_names,
        skipped_lines,
        width,
        used_columns,
        numeric_columns,
        large_columns,
        has_decimal_points,
        missing_words,
    )


def _fit_to_width(row: Row, width: int) -> Row:
    return row[:width] + [""] * (width - len(row))
