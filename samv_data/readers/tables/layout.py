"""The layout of a text table, from its first rows: where it starts, its header, and which columns hold numbers."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from samv_data.columns.spellings import MISSING, is_plain_number, looks_numeric
from samv_data.errors import InputError
from samv_data.readers.reading import Reading
from samv_data.readers.tables.header import EXAMINED_ROWS, Row, is_header, is_one_cell_short, refuse_second_header
from samv_data.readers.tables.titles import NumberedRow, count_title_rows

# A point that cannot set off thousands: three digits do not follow it, or a lone zero precedes it.
DECIMAL_POINT = re.compile(r"\d*\.(\d{1,2}|\d{4,})(e.*)?$|0\.\d", re.IGNORECASE)
LARGE_NUMBER = re.compile(r"[+-]?(\d{6}|[\d.]+[eE]\+?(0?[5-9]|\d\d)$)")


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
    """

    column_names: list[str] | None
    skipped_lines: int
    width: int
    used_columns: set[int]
    numeric_columns: set[int]
    large_columns: set[int]
    has_decimal_points: bool

    @cached_property
    def last_used_column(self) -> int:
        return max(self.used_columns)


def find_layout(head: list[NumberedRow], origin: str, header_line: int | None, reading: Reading) -> Layout:
    """Finds the layout from `head`, the first rows. `header_line` is the user's: from 1, 0 for none, or None."""
    rows = [(line, row) for line, row in head if any(row) and line >= (header_line or 0)]
    if not rows:
        raise InputError(f"{origin} is empty{f' from line {header_line} on' if header_line else ''}.")
    title_count = 0 if header_line else count_title_rows(rows)
    if title_count:
        reading.note(
            f"The first {title_count} lines with text in {origin} are taken as a title. --header names the header's"
            " line."
        )
    first_line, first_row = rows[title_count]
    later_rows = [row for _, row in rows[title_count + 1 :]]

    has_header = is_header(first_row, later_rows, origin, reading) if header_line is None else header_line > 0
    if not has_header:
        last_title_line = rows[title_count - 1][0] if title_count else 0
        return _layout_of(None, [first_row, *later_rows], _lines_above_values(head, last_title_line, len(first_row)))
    if not later_rows:
        raise InputError(f"{origin} has a header, but no rows.")
    if header_line is None:
        refuse_second_header(later_rows, origin, reading)
    header = ["", *first_row] if is_one_cell_short(first_row, later_rows) else first_row
    return _layout_of(header, later_rows, skipped_lines=first_line)


def _lines_above_values(head: list[NumberedRow], last_title_line: int, width: int) -> int:
    """In a table with no header, a row of nothing but separators may be an absent sample, so it is not skipped."""
    for line, row in head:
        if line > last_title_line and len(row) == width:
            return line - 1
    return last_title_line


def _layout_of(header: Row | None, body: list[Row], skipped_lines: int) -> Layout:
    usual_length, _ = Counter(len(row) for row in body).most_common(1)[0]
    width = max(len(header or body[0]), usual_length)
    column_names = _fit_to_width(header, width) if header else None
    columns = list(zip(*(_fit_to_width(row, width) for row in body[:EXAMINED_ROWS]), strict=True))

    used_columns = {
        column for column, cells in enumerate(columns) if any(cells) or (column_names and column_names[column])
    }
    other_text = {cell for cells in columns for cell in cells if not is_plain_number(cell)} - set(MISSING)
    if any("," in cell and looks_numeric(cell) for cell in other_text):
        numeric_columns = set()  # Beside a decimal comma, the points in other columns may be for thousands.
    else:
        numeric_columns = {column for column in used_columns if other_text.isdisjoint(columns[column])}
    has_decimal_points = any(
        DECIMAL_POINT.match(cell.lstrip("+-")) for column in numeric_columns for cell in columns[column]
    )
    large_columns = {column for column in numeric_columns if any(map(LARGE_NUMBER.match, columns[column]))}
    return Layout(column_names, skipped_lines, width, used_columns, numeric_columns, large_columns, has_decimal_points)


def _fit_to_width(row: Row, width: int) -> Row:
    return row[:width] + [""] * (width - len(row))
