"""Where a table starts, and whether its first row names the columns."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass

from samv_data.errors import InputError
from samv_data.readers.names import suggests, suggests_role
from samv_data.readers.reading import Reading
from samv_data.readers.tables.cells import MISSING, is_missing, looks_numeric, plainly_numeric

EXAMINED_COLUMNS = 100  # At each end of a wide table.
MOST_TITLES = 10
POINT = re.compile(r"\d*\.(\d{1,2}|\d{4,})(e.*)?$|0\.\d", re.IGNORECASE)

Row = list[str]


@dataclass(frozen=True)
class Layout:
    names: list[str] | None
    skipped_lines: int
    width: int
    used: set[int]  # The columns that are not empty near the top.
    numeric: set[int]  # Those that hold plain numbers there.
    has_points: bool  # Whether one of those has a point that cannot be for thousands.


def find_layout(head: list[tuple[int, Row]], origin: str, header: int | None, reading: Reading) -> Layout:
    """`head` holds the first rows, each with its last line's number. `header` is a line's number, or 0 for none."""
    rows = [(line, row) for line, row in head if any(row) and line >= (header or 0)]
    if not rows:
        raise InputError(f"{origin} is empty{f' from line {header} on' if header else ''}.")
    start = 0 if header else _titles_above_gap(rows) or _count_titles([row for _, row in rows])
    if start:
        reading.note(
            f"The first {start} lines with text in {origin} are taken as a title. --header names the header's line."
        )
    (line, first), body = rows[start], [row for _, row in rows[start + 1 :]]
    named = _is_header(first, body, origin, reading) if header is None else header > 0
    if named and not body:
        raise InputError(f"{origin} has a header, but no rows.")
    labels_below = body and (suggests_role(body[0][0]) or body[0][0] == reading.label)  # In a turned table.
    if (
        named
        and header is None
        and len(body) > 2
        and not labels_below
        and _names_numbers(body[0], body[1:], every=True)
    ):
        raise InputError(
            f"{origin} seems to have two header rows. Delete one, or name the last one's line with --header."
        )
    if not named:
        # Rows of bare separators at the top may be absent samples, so only a title is skipped.
        body, line = [first, *body], rows[start - 1][0] if start else 0
        line = next((number - 1 for number, row in head if number > line and len(row) == len(first)), line)
    elif len(first) + 1 == Counter(map(_extent, body)).most_common(1)[0][0]:
        first = ["", *first]  # R's write.table names no column for the row names.
    width = max(len(first), Counter(map(len, body)).most_common(1)[0][0])
    columns = list(zip(*(row[:width] + [""] * (width - len(row)) for row in body[:25]), strict=True))
    names = first + [""] * (width - len(first)) if named else None
    used = {at for at, column in enumerate(columns) if any(column) or (names and names[at])}
    odd = {cell for column in columns for cell in column if not plainly_numeric(cell)} - set(MISSING)
    numeric = {at for at in used if odd.isdisjoint(columns[at])}
    if any("," in cell and looks_numeric(cell) for cell in odd):
        numeric = set()  # Points in the other columns may then be for thousands.
    has_points = any(POINT.match(cell.lstrip("+-")) for at in numeric for cell in columns[at])
    return Layout(names, line, width, used, numeric, has_points)


def _extent(row: Row) -> int:
    return next((at + 1 for at in reversed(range(len(row))) if row[at]), 0)


def _titles_above_gap(rows: list[tuple[int, Row]]) -> int:
    """However many cells they fill, a few lines are a title if an empty line and then a plain header follow them."""
    for index in range(1, min(len(rows) - 1, MOST_TITLES)):
        first, body = rows[index][1], [row for _, row in rows[index + 1 :]]
        named = any(
            suggests_role(cell) and not re.search(r"\d", cell) and cell not in below
            for cell, below in _examined(first, body)
        )
        if rows[index][0] > rows[index - 1][0] + 1 and (named or _names_numbers(first, body)):
            return index
    return 0


def _count_titles(rows: list[Row]) -> int:
    """A title fills few of the table's columns, or stands above a row that is plainly the header."""
    later = rows[len(rows) // 2 :][:25]
    used = sorted({at for row in later for at, cell in enumerate(row) if cell})
    for index, row in enumerate(rows[:-1]):
        filled = [at for at, cell in enumerate(row) if cell]
        above_header = len(rows) > index + 2 and _names_numbers(rows[index + 1], rows[index + 2 :])
        if len(used) == 1:
            is_title = above_header or (suggests_role("".join(rows[index + 1])) and rows[index + 1] not in later)
        elif row[0].startswith("#") and len(filled) < len(used) - 1:
            is_title = True
        elif filled == used[1:] and len(used) > 2:
            is_title = False  # A header with an empty corner.
        elif above_header:
            is_title = len(filled) < len(used) and len(filled) < sum(map(bool, rows[index + 1])) + (len(filled) == 1)
        else:
            # Not a header with no name for the row names, and not a row of values with gaps.
            lone = len(filled) == 1 and filled[0] <= used[0] and not (len(used) == 2 and suggests_role(row[filled[0]]))
            prose = len(filled) <= len(used) / 2 and not any(
                looks_numeric(row[at]) or is_missing(row[at]) for at in filled
            )
            heads_more = any(not looks_numeric(cell) for cell in rows[index + 1][used[0] + 1 :] if cell)
            is_title = (lone or prose) and (
                heads_more or ((len(row) < len(used) or " " in row[filled[0]]) and not looks_numeric(row[filled[0]]))
            )
        if not is_title:
            return index
    return 0


def _examined(first: Row, body: list[Row]) -> list[tuple[str, Row]]:
    """Each cell of the first row with the values below it, counted from the right in case the row is one short."""
    shift = int(len(first) + 1 == Counter(map(_extent, body[:25])).most_common(1)[0][0]) if body else 0
    positions = sorted({*range(min(len(first), EXAMINED_COLUMNS)), *range(len(first))[-EXAMINED_COLUMNS:]})
    return [
        (first[at], [row[at + shift] for row in body if len(row) > at + shift and not is_missing(row[at + shift])])
        for at in positions
    ]


def _over_numbers(first: Row, body: list[Row]) -> Row:
    """The first row's cells above columns of numbers."""
    return [top for top, below in _examined(first, body[:25]) if 2 * sum(map(looks_numeric, below)) > len(below)]


def _names_numbers(first: Row, body: list[Row], every: bool = False) -> bool:
    """Whether the row holds text above numbers: above most of them, or with `every` above all, and several."""
    tops = [top for top in _over_numbers(first, body) if top]
    text = sum(not looks_numeric(top) and not is_missing(top) for top in tops)
    return text == len(tops) > 1 if every else 2 * text >= len(tops) > 0


def _is_header(first: Row, body: list[Row], origin: str, reading: Reading) -> bool:
    cells = [cell for cell in first if cell]
    if not body:
        return 2 * sum(not looks_numeric(cell) and not is_missing(cell) for cell in cells) > len(cells)
    columns = [(top, below) for top, below in _examined(first, body) if top or below]
    if _names_numbers(first, body) or any(
        suggests_role(top) and not re.search(r"\d", top) and top not in below
        for top, below in columns[:1] + columns[-1:]
    ):
        return True
    corner, under_corner = columns[0]
    if not corner and len(set(under_corner)) == len(body) and not any("." in cell for cell in under_corner):
        return True  # pandas and R leave the corner empty.
    if numbers := [top for top in _over_numbers(first, body) if top]:
        named = _are_numbered_columns(numbers, [below for top, below in columns if top in numbers])
        named = named or (suggests("feature", corner) and not re.search(r"\d", corner))
        if named:
            reading.note(f"The first row of {origin} holds numbers, and is taken as its header. Else pass --header 0.")
        return named
    # All text. A header's words do not come again in columns whose values repeat.
    repeating = [(top, below) for top, below in columns if len(set(below)) < len(below)]
    return bool(repeating) and all(top not in below for top, below in repeating)


def _are_numbered_columns(tops: Row, columns: list[Row]) -> bool:
    """Numbers that name columns: 0, 1, 2, ..., wavelengths, or whole-numbered ids above measurements."""
    if not all(map(plainly_numeric, tops)) or len(tops) < 2:
        return False
    values = [float(top) for top in tops]
    rows = [[float(cell) for cell in row if plainly_numeric(cell)] for row in list(zip(*columns, strict=False))[:25]]
    whole = all(top.isdigit() for top in tops)
    measured = 2 * sum(not cell.lstrip("+-").isdigit() for column in columns for cell in column[:25]) > sum(
        len(column[:25]) for column in columns
    )
    counted = values[:EXAMINED_COLUMNS][: max(2, len(values) - 1)]  # The last may name a column of labels.
    if whole and counted[0] in (0, 1) and counted == [counted[0] + step for step in range(len(counted))]:
        return measured or (len(counted) >= 4 and values not in rows)
    if len(set(values)) < len(values):
        return False
    steps = {round(b - a, 6) for a, b in itertools.pairwise(values[:EXAMINED_COLUMNS])}
    ordered = values in (sorted(values), sorted(values, reverse=True))
    alone_in_order = ordered and not any(row in (sorted(row), sorted(row, reverse=True)) for row in rows)
    return (len(values) >= 5 and whole and measured) or (len(values) >= 10 and (alone_in_order or len(steps) == 1))
