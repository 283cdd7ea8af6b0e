"""CSV, TSV and whitespace-separated text."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import clevercsv
import numpy as np
import polars as pl
from bs4 import UnicodeDammit

from samv_data.errors import InputError
from samv_data.readers import limits
from samv_data.readers.reading import Reading
from samv_data.readers.tables.cells import MISSING, plainly_numeric
from samv_data.readers.tables.header import Layout, find_layout
from samv_data.readers.tables.table import Table, make_table, text_positions

HEAD_BYTES = 50_000
HEAD_LINES = 25
# For each separator, the marks that may be decimal or not in a number such as 1,234 or 1.234.
DOUBTFUL_MARKS = {",": "", "\t": ",", ";": ".,"}
QUOTED = re.compile(rb'"[^"]*"')
WORD = re.compile(rb'"[^"]*"|\S+')


def read_text(path: Path, name: str, reading: Reading) -> list[Table]:
    content = _as_utf8(limits.read_bytes(path), path, reading.encoding)
    if b"\n" not in content[:HEAD_BYTES].strip():
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    head = [line for line in _head(content) if line.strip()]
    if not head:
        raise InputError(f"{path.name} is empty.")
    limits.check(path.name, max(map(head[-1].count, ",;\t ")), limits.MOST_TEXT_COLUMNS, "columns")
    sample = head[-max(2, HEAD_BYTES // 10 // len(head[-1])) :] if len(head[-1]) > 200 else head[:100]
    dialect = clevercsv.Sniffer().sniff("".join(sample), ",;\t")
    separator = dialect and dialect.delimiter
    if not separator and _has_columns_of_words(head, path):
        content = b"\n".join(b"\t".join(WORD.findall(line)) for line in content.splitlines())
    return [parse_text(content, separator or "\t", name, path.name, reading)]


def _as_utf8(content: bytes, path: Path, encoding: str | None) -> bytes:
    if encoding or not content.isascii():  # ASCII is UTF-8 already, and a large file is spared two copies.
        text = (
            content.decode(encoding)
            if encoding
            else UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup
        )
        content = (text or "").removeprefix("\ufeff").encode()
    if b"\0" in content[:HEAD_BYTES]:
        raise InputError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. If it is text, pass --encoding.")
    return content


def _head(content: bytes) -> list[str]:
    """Whole lines from the top: enough to see past a title, and in a narrow file to see labels repeat."""
    stream, lines = io.BytesIO(content), list[str]()
    while (len(lines) < HEAD_LINES or stream.tell() < HEAD_BYTES) and (line := stream.readline()):
        lines.append(line.decode())
    return lines


def _has_columns_of_words(head: list[str], path: Path) -> bool:
    """A column of labels such as "breast cancer" is one column. Rows of numbers, or ids before labels, are several."""
    rows = [WORD.findall(line.encode()) for line in head[len(head) // 2 :]]
    if min(map(len, rows)) < 2:
        return False
    numbers = sum(plainly_numeric(word.decode()) for row in rows for word in row[:50])
    ids = ".csv" not in path.suffixes and len({row[0] for row in rows}) == len(rows) and len(set(map(len, rows))) == 1
    return ids or numbers > sum(len(row[:50]) for row in rows) / 2


def parse_text(content: bytes, separator: str, name: str, origin: str, reading: Reading) -> Table:
    reader = csv.reader(_head(content), delimiter=separator, skipinitialspace=True)
    head = [(reader.line_num, [cell.strip() for cell in record]) for record in reader]
    layout = find_layout(head, origin, reading.for_view("header", name), reading)
    names = layout.names or [""] * layout.width
    kept_as_text = text_positions(names, reading) | set(range(min(layout.used) + 1)) | {max(layout.used)}
    typed = (
        layout.numeric - kept_as_text if reading.decimal != "," and (separator != ";" or layout.has_points) else set()
    )
    if re.search(rb' "', content[:HEAD_BYTES]):
        content = re.sub(rb"(?m)(^|%s) +\"" % separator.encode(), rb'\1"', content)
    try:
        cells = _parse(content, separator, layout, typed, ragged=False)
        # Polars fills a short row in silence, which can only leave the last column empty.
        must_check = cells[:, max(layout.used)].null_count() > 0
    except pl.exceptions.PolarsError:  # A number that is not plainly written, or a row that is too long.
        cells, must_check = None, True
    blank = _blank_rows(content, separator, layout, origin) if must_check else None
    cells = _parse(content, separator, layout, set(), ragged=True) if cells is None else cells
    blank = np.zeros(len(cells), bool) if blank is None else np.resize(blank, len(cells))
    filled = [at for at in range(layout.width) if at in layout.used or cells[:, at].str.contains(r"\S").any()]
    named = layout.names and [names[at] for at in filled]
    return make_table(name, origin, named, cells[:, filled], blank, DOUBTFUL_MARKS[separator], reading)


def _parse(content: bytes, separator: str, layout: Layout, typed: set[int], ragged: bool) -> pl.DataFrame:
    skipped = layout.skipped_lines
    if ragged:  # Polars takes the width from the first row, so it gets one that is right.
        body = content.split(b"\n", skipped)[-1]
        content, skipped = separator.encode() * (layout.width - 1) + b"x\n" + body, 0
    cells = pl.read_csv(
        content,
        has_header=False,
        separator=separator,
        skip_lines=skipped,
        schema={str(at): pl.Float32 if at in typed else pl.String for at in range(layout.width)},
        null_values=list(MISSING),
        truncate_ragged_lines=ragged,
    )
    return cells[1:] if ragged else cells


def _blank_rows(content: bytes, separator: str, layout: Layout, origin: str) -> np.ndarray:
    """Which rows hold nothing at all. Refuses a row with too few or too many cells."""
    mark, blank = separator.encode(), []
    for number, record in _records(content, layout.skipped_lines):
        record = QUOTED.sub(lambda quoted: b"x" * (len(quoted[0]) > 2), record) if b'"' in record else record
        filled = record.rstrip(mark + b" \r\n")
        blank.append(not filled)
        cells = record.count(mark) + 1
        if filled and (cells <= max(layout.used) or (cells > layout.width and filled.count(mark) >= layout.width)):
            raise InputError(
                f"Line {number} of {origin} has {cells} cells, and the table has {max(layout.used) + 1} columns."
                " Correct the line, or delete it if it is a note."
            )
    return np.array(blank, bool)


def _records(content: bytes, skipped_lines: int) -> Iterator[tuple[int, bytes]]:
    lines = itertools.islice(enumerate(io.BytesIO(content), 1), skipped_lines, None)
    for number, line in lines:
        pieces, quotes = [line], line.count(b'"')
        while quotes % 2 and (following := next(lines, None)):  # A line break within quotes.
            pieces.append(following[1])
            quotes += following[1].count(b'"')
        yield number, b"".join(pieces)
