"""Where a text table starts: below which comments and title, and with which header."""

from samv_data.columns.spellings import is_text, looks_numeric
from samv_data.errors import InputError
from samv_data.names import suggests_role
from samv_data.readers.inference.header import (
    examined_columns,
    has_text_above_numbers,
    header_among_comments,
    is_header,
    is_named_for_role,
    refuse_second_header,
)
from samv_data.readers.reading import Reading
from samv_data.readers.tables.comments import is_comment, is_marked
from samv_data.readers.tables.layout import EXAMINED_ROWS, NumberedRow, Row, Start

MAX_TITLE_ROWS = 10


def find_start(head: list[NumberedRow], comment_lines: int, header: int | None, origin: str, reading: Reading) -> Start:
    """`head` holds the first rows, of which `comment_lines` are marked. `header` is the user's, if there is one."""
    if reading.missing_words:
        head = [(line, ["NA" if cell.lower() in reading.missing_words else cell for cell in row]) for line, row in head]
    comments = [(line, row) for line, row in head[:comment_lines] if any(row)]
    rows = [(line, row) for line, row in head[comment_lines:] if any(row)]
    if not rows:
        raise InputError(f"{origin} is empty.")
    has_comments = not _marks_are_data([row for line, row in rows if line >= (header or 0)])
    if has_comments:
        width = max(len(row) for _, row in rows)
        rows = [(line, row) for line, row in rows if not is_comment(row, width)] or rows
    if header:
        return Start(header, 0, has_comments)

    plain_rows = [row for _, row in rows]
    if comments and header is None:
        index = header_among_comments([row for _, row in comments], plain_rows, origin, reading)
        if index is not None:
            return Start(comments[index][0], 0, has_comments)
    title_count = _count_rows_above_gap(rows) or _count_short_rows(plain_rows)
    if title_count or comments:
        reading.note(
            f"The first {title_count + len(comments)} lines with text in {origin} are taken as a title or comments."
            " --header names the header's line."
        )
    first_line, first_row = rows[title_count]
    body = plain_rows[title_count + 1 :]
    if header is None and is_header(first_row, body, origin, reading):
        if body:
            refuse_second_header(body, origin, reading)
        return Start(first_line, 0, has_comments)
    # With no header, a row of nothing but separators may be an absent sample, so it is not skipped.
    last_title_line = rows[title_count - 1][0] if title_count else comment_lines
    first_whole_line = next(line for line, row in head if line > last_title_line and len(row) == len(first_row))
    return Start(0, first_whole_line - 1, has_comments)


def _marks_are_data(rows: list[Row]) -> bool:
    """Whether cells such as "#12" or "#hashtag" start every row below the header, or some among the others."""
    marks = "".join("#" if is_marked(row[0]) else "." for row in rows[1:] if any(row[1:]) or len(rows[0]) == 1)
    return "#" in marks.strip("#") or (len(marks) > 1 and "." not in marks)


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
    if filled_columns == used_columns[1:]:  # A header with an empty corner, unless a plainer one follows.
        is_above_names = any(map(is_named_for_role, examined_columns(next_row, rows_below[1:])))
        if len(used_columns) > 2 or not (is_above_header or is_above_names):
            return False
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
