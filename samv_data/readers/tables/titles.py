"""How many rows at the top of a text table are a title or comments."""

from samv_data.columns.spellings import is_text, looks_numeric
from samv_data.names import suggests_role
from samv_data.readers.tables.header import (
    EXAMINED_ROWS,
    Row,
    examined_columns,
    has_text_above_numbers,
    is_named_for_role,
)

MAX_TITLE_ROWS = 10

NumberedRow = tuple[int, Row]  # A row after the number of its last line.


def count_title_rows(rows: list[NumberedRow]) -> int:
    """`rows` are the first rows that are not empty."""
    return _count_rows_above_gap(rows) or _count_short_rows([row for _, row in rows])


def _count_rows_above_gap(rows: list[NumberedRow]) -> int:
    """However many cells they fill, a few rows are a title if an empty line and then a plain header follow them."""
    for index in range(1, min(len(rows) - 1, MAX_TITLE_ROWS)):
        previous_line, _ = rows[index - 1]
        line, row = rows[index]
        if line > previous_line + 1:
            body = [lower_row for _, lower_row in rows[index + 1 :]]
            if any(map(is_named_for_role, examined_columns(row, body))) or has_text_above_numbers(row, body):
                return index
    return 0


def _count_short_rows(rows: list[Row]) -> int:
    """A title fills few of the table's columns, or stands above a row that is plainly the header."""
    typical_rows = rows[len(rows) // 2 :][:EXAMINED_ROWS]
    used_columns = sorted({column for row in typical_rows for column in _filled_columns(row)})
    for index, row in enumerate(rows[:-1]):
        if not _is_title(row, rows[index + 1 :], typical_rows, used_columns):
            return index
    return 0


def _filled_columns(row: Row) -> list[int]:
    return [column for column, cell in enumerate(row) if cell]


def _is_title(row: Row, rows_below: list[Row], typical_rows: list[Row], used_columns: list[int]) -> bool:
    filled_columns = _filled_columns(row)
    next_row = rows_below[0]
    is_above_header = len(rows_below) > 1 and has_text_above_numbers(next_row, rows_below[1:])
    if len(used_columns) == 1:
        return is_above_header or (suggests_role("".join(next_row)) and next_row not in typical_rows)
    if row[0].startswith("#") and len(filled_columns) < len(used_columns) - 1:
        return True
    if filled_columns == used_columns[1:] and len(used_columns) > 2:
        return False  # A header with an empty corner.
    if is_above_header:
        is_shorter_than_header = len(filled_columns) == 1 or len(filled_columns) < len(_filled_columns(next_row))
        return len(filled_columns) < len(used_columns) and is_shorter_than_header
    return _reads_as_title(row, next_row, used_columns)


def _reads_as_title(row: Row, next_row: Row, used_columns: list[int]) -> bool:
    """With no plain header below, tells a title from a header that is one cell short, and from values with gaps."""
    filled_columns = _filled_columns(row)
    first_cell = row[filled_columns[0]]
    names_second_of_two_columns = len(used_columns) == 2 and suggests_role(first_cell)
    is_lone_cell = len(filled_columns) == 1 and filled_columns[0] <= used_columns[0] and not names_second_of_two_columns
    is_prose = len(filled_columns) <= len(used_columns) / 2 and all(is_text(row[column]) for column in filled_columns)
    if not is_lone_cell and not is_prose:
        return False
    next_row_has_text = any(not looks_numeric(cell) for cell in next_row[used_columns[0] + 1 :] if cell)
    is_short_or_a_phrase = len(row) < len(used_columns) or " " in first_cell
    return next_row_has_text or (is_short_or_a_phrase and not looks_numeric(first_cell))
