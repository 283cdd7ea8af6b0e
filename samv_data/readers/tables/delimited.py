"""Parses UTF-8 text with a known separator into a `Table`."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from samv_data.columns.numbers import MAX_PRECISE_COLUMNS
from samv_data.errors import InputError
from samv_data.readers.inference.titles import find_start
from samv_data.readers.reading import Reading
from samv_data.readers.tables.building import columns_kept_as_text, make_table
from samv_data.readers.tables.comments import end_of_rows, leading_comments
from samv_data.readers.tables.layout import Layout, Row, Start, layout_from
from samv_data.readers.tables.table import Table, TextLayout

if TYPE_CHECKING:
    from _csv import Reader

HEAD_BYTES = 50_000
HEAD_LINES = 25
# For each separator, the marks that may set off either decimals or thousands in a number such as 1,234 or 1.234.
AMBIGUOUS_MARKS = {",": "", "\t": ",", ";": ".,"}
QUOTED_CELL = re.compile(rb'"[^"]*"')


FloatTypes = dict[int, type[pl.DataType]]  # By column.


def head_lines(content: bytes) -> list[str]:
    """The lines below the leading comments: enough to see past a title, and in a narrow file to see labels repeat."""
    stream = io.BytesIO(content)
    start = stream.seek(sum(map(len, leading_comments(content))))
    lines: list[str] = []
    while len(lines) < HEAD_LINES or stream.tell() < start + HEAD_BYTES:
        line = stream.readline()
        if not line:
            break
        lines.append(line.decode())
    return lines


def comment_rows(content: bytes, separator: str) -> list[Row]:
    """The cells of each leading comment. A quote that one leaves open does not reach into the next line."""
    lines = [line.decode().strip("\r\n").replace("\r", " ") for line in leading_comments(content)]
    rows = [line.split(separator) if line.count('"') % 2 else next(_rows([line], separator), []) for line in lines]
    return [[cell.strip() for cell in row] or [""] for row in rows]


def _rows(lines: list[str], separator: str) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


@dataclass(frozen=True)
class DelimitedParser:
    """Parses a table's rows by the layout that its first lines show.

    Attributes:
        name: The name that the table would have as a view.
        origin: The file, for messages.
        has_spaces_before_quotes: Polars takes a quote as one only at the very start of a cell, so these are stripped.
    """

    name: str
    origin: str
    separator: str
    start: Start
    layout: Layout
    has_spaces_before_quotes: bool

    @classmethod
    def from_head(cls, content: bytes, separator: str, name: str, origin: str, reading: Reading) -> Self:
        """`content` is the file, or at least its `head_lines`."""
        comments, lines = comment_rows(content, separator), head_lines(content)
        reader = _rows(lines, separator)
        head = list(enumerate(comments, 1))
        head += [(len(comments) + reader.line_num, [cell.strip() for cell in record]) for record in reader]
        plan = reading.planned_table(name)
        if plan and plan.header is not None:
            start = Start(plan.header, plan.skip or 0, plan.comments)
        else:
            start = find_start(head, len(comments), reading.header_line(name), origin, reading)
        layout = layout_from(head, start, origin, reading)
        return cls(name, origin, separator, start, layout, any(' "' in line for line in lines))

    def for_rows_alone(self) -> Self:
        """The parser for content that has no title and no header."""
        return replace(self, layout=replace(self.layout, skipped_lines=0))

    def parse(self, content: bytes, reading: Reading) -> Table:
        """Empty columns are left out."""
        layout, separator = self.layout, self.separator
        if self.has_spaces_before_quotes:
            content = re.sub(rb"(?m)(^|%s) +\"" % re.escape(separator.encode()), rb'\1"', content)
        if self.start.comments and not reading.has_more_rows:
            end = end_of_rows(content, separator, layout.width)
            if content[end:].startswith((b"#", b'"#')):
                reading.note(f"The last lines of {self.origin} start with #, and are taken as comments.")
            content = content[:end]
        float_columns = _float_columns(layout, separator, reading)
        cells, is_blank = _parse_body(content, separator, layout, float_columns, self.origin)
        columns = [
            column
            for column in range(layout.width)
            if column in layout.used_columns or cells[:, column].str.contains(r"\S").any()
        ]
        names = [layout.column_names[column] for column in columns] if layout.column_names else None
        marks = AMBIGUOUS_MARKS.get(separator, "")
        table = make_table(
            self.name, self.origin, names, cells[:, columns], reading, is_blank=is_blank, ambiguous_marks=marks
        )
        header, skip, comments = self.start
        table.layout = TextLayout(separator=separator, header=header, skip=skip or None, comments=comments)
        return table


def _float_columns(layout: Layout, separator: str, reading: Reading) -> FloatTypes:
    """The columns that Polars may parse as numbers itself, which is far quicker than `parse_numbers`."""
    may_use_decimal_comma = reading.decimal == "," or (separator == ";" and not layout.has_decimal_points)
    if may_use_decimal_comma:
        return {}
    # Ids and labels tend to stand at either end.
    outer_columns = {*range(min(layout.used_columns) + 1), layout.last_used_column}
    columns = layout.numeric_columns - outer_columns - columns_kept_as_text(layout.column_names or [], reading)
    large_columns = layout.large_columns if len(layout.large_columns) <= MAX_PRECISE_COLUMNS else set()
    return {column: pl.Float64 if column in large_columns else pl.Float32 for column in columns}


def _parse_body(
    content: bytes, separator: str, layout: Layout, float_columns: FloatTypes, origin: str
) -> tuple[pl.DataFrame, np.ndarray]:
    """The cells below the header, and which rows are blank. Rows are checked one by one only if they may be uneven."""
    try:
        cells = _read_csv(content, separator, layout, layout.skipped_lines, float_columns)
    except pl.exceptions.PolarsError:  # A number that is not plainly written, or a row that is too long.
        is_blank = _check_rows(content, separator, layout, origin)
        cells = _read_uneven_csv(content, separator, layout)
    else:
        # Polars fills a short row in silence, which can only leave the last column empty.
        if cells[:, layout.last_used_column].null_count() == 0:
            return cells, np.zeros(len(cells), bool)
        is_blank = _check_rows(content, separator, layout, origin)
    return cells, np.resize(is_blank, len(cells))


def _read_csv(
    content: bytes,
    separator: str,
    layout: Layout,
    skipped_lines: int,
    float_columns: FloatTypes,
    truncate: bool = False,
) -> pl.DataFrame:
    return pl.read_csv(
        content,
        has_header=False,
        separator=separator,
        skip_lines=skipped_lines,
        schema={str(column): float_columns.get(column, pl.String) for column in range(layout.width)},
        null_values=layout.missing_words,
        truncate_ragged_lines=truncate,
    )


def _read_uneven_csv(content: bytes, separator: str, layout: Layout) -> pl.DataFrame:
    """Every column as text, with long rows cut. Polars takes the width from the first row, so it gets a dummy one."""
    dummy_row = separator.encode() * (layout.width - 1) + b"x\n"
    body = content.split(b"\n", layout.skipped_lines)[-1]
    cells = _read_csv(dummy_row + body, separator, layout, skipped_lines=0, float_columns={}, truncate=True)
    return cells[1:]


def _check_rows(content: bytes, separator: str, layout: Layout, origin: str) -> np.ndarray:
    """Refuses a row with too few or too many cells, and returns which rows hold nothing at all."""
    separator_byte = separator.encode()
    is_blank = []
    for line_number, record in records(io.BytesIO(content), layout.skipped_lines):
        if b'"' in record:  # A separator within quotes does not count.
            record = QUOTED_CELL.sub(lambda cell: b"" if cell[0] == b'""' else b"x", record)
        trimmed = record.rstrip(separator_byte + b" \r\n")
        is_blank.append(not trimmed)
        cell_count = record.count(separator_byte) + 1
        is_short = cell_count <= layout.last_used_column
        is_long = cell_count > layout.width and trimmed.count(separator_byte) >= layout.width
        if trimmed and (is_short or is_long):
            raise InputError(
                f"Line {line_number} of {origin} has {cell_count} cells, and the table has"
                f" {layout.last_used_column + 1} columns. Correct the line, or delete it if it is a note."
            )
    return np.array(is_blank, bool)


def records(file_lines: Iterable[bytes], skipped_lines: int) -> Iterator[tuple[int, bytes]]:
    """Each row with the number of its first line. A line break within quotes does not end a row."""
    lines = itertools.islice(enumerate(file_lines, 1), skipped_lines, None)
    for line_number, line in lines:
        record_lines = [line]
        quote_count = line.count(b'"')
        while quote_count % 2 and (numbered_line := next(lines, None)):
            _, next_line = numbered_line
            record_lines.append(next_line)
            quote_count += next_line.count(b'"')
        yield line_number, b"".join(record_lines)
