"""CSV, TSV and whitespace-separated text. This finds the encoding and the separator, and `delimited` the rest."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import clevercsv

from samv_data.columns.spellings import is_plain_number
from samv_data.errors import InputError
from samv_data.readers import limits
from samv_data.readers.formats.chunks import NotStreamable, TableChunk
from samv_data.readers.reading import Reading
from samv_data.readers.tables.comments import MAX_LEADING_LINES, is_marked
from samv_data.readers.tables.delimited import (
    HEAD_BYTES,
    HEAD_LINES,
    DelimitedParser,
    comment_rows,
    head_lines,
    records,
)
from samv_data.readers.tables.directives import described_samples
from samv_data.readers.tables.layout import NoRows
from samv_data.readers.tables.table import Table

if TYPE_CHECKING:
    from bs4 import UnicodeDammit

SEPARATORS = ",;\t"
SPACES = " "  # As a separator, any run of white space.
BYTE_ORDER_MARK = "\ufeff"
BLOCK_BYTES = 2**20
MAX_STREAMED_LINE_BYTES = 16 * 2**20
WORD = re.compile(rb'"[^"]*"|\S+')
TAB_BETWEEN_CELLS = re.compile(r"[^\s,;]\t[^\s,;]")
# The sniffer is slow, so it sees the first lines of a narrow table, and a few thousand characters of a wide one.
SNIFFED_LINES = 100
SNIFFED_CHARACTERS = 5000
LONG_LINE = 200
EXAMINED_WORDS = 50  # Of each line.


def read(path: Path, name: str, reading: Reading) -> list[Table]:
    content = as_utf8(limits.read_bytes(path), path, reading.encoding)
    if b"\n" not in content[:HEAD_BYTES].strip():  # Old Macs end a line with a carriage return alone.
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    found = separator = _separator(content, path, name, reading)
    if separator == SPACES:
        content, separator = _spaces_to_tabs(content), "\t"
    comments = comment_rows(content, separator)
    try:
        table = DelimitedParser.from_head(content, separator, name, path.name, reading).parse(content, reading)
    except NoRows as error:  # GEO keeps the counts of a sequencing study in another file.
        if samples := described_samples(comments, error.header, name, path.name, reading):
            return [samples]
        raise
    table.layout["separator"] = found
    samples = described_samples(comments, table.column_names, name, path.name, reading) if table.has_header else None
    return [table] if samples is None else [table, samples]


def outline(path: Path, name: str, reading: Reading) -> list[str]:
    return Chunked(path, name, reading).column_names


class Chunked:
    """The file in chunks of rows. Its first lines decide the encoding and the layout."""

    def __init__(self, path: Path, name: str, reading: Reading) -> None:
        self._path = path
        self._encoding = reading.encoding or _encoding_of_start(path)
        self._share_read = 0.0
        head = self._head()
        if b"\0" in head[:HEAD_BYTES] or b"\n" not in head[:HEAD_BYTES].strip():
            raise NotStreamable(f"{path.name} does not start with lines of text")
        if head.startswith(b"!"):
            raise NotStreamable(f"{path.name} has directives, which may describe the samples")
        separator = _separator(head, path, name, reading)
        self._has_spaces = separator == SPACES
        if self._has_spaces:
            head, separator = _spaces_to_tabs(head), "\t"
        self._parser = DelimitedParser.from_head(head, separator, name, path.name, reading)
        self.width = self._parser.layout.width
        self.column_names = self._parser.layout.column_names or [""] * self.width

    def chunks(self, row_count: int) -> Iterator[TableChunk]:
        lines: Iterable[bytes] = self._lines()
        if self._has_spaces:
            lines = (_spaces_to_tabs(line) + b"\n" for line in lines)
        parse = self._parser.for_rows_alone().parse
        rows = []
        for _, row in records(lines, self._parser.layout.skipped_lines):
            rows.append(row)
            if len(rows) == 2 * row_count:
                yield TableChunk(partial(parse, b"".join(rows[:row_count])), False, self._share_read)
                del rows[:row_count]
        yield TableChunk(partial(parse, b"".join(rows)), True, 1.0)

    def _head(self) -> bytes:
        """At least the `head_lines`, even if runs of spaces then become tabs."""
        lines: list[bytes] = []
        size = row_count = 0
        for line in self._lines():
            lines.append(line)
            if row_count or len(lines) > MAX_LEADING_LINES or (line.strip() and not is_marked(line.decode())):
                row_count += 1
                size += len(_spaces_to_tabs(line)) + 1
            if row_count >= HEAD_LINES and size > HEAD_BYTES:
                break
        return b"".join(lines)

    def _lines(self) -> Iterator[bytes]:
        """Each line in UTF-8."""
        unfinished = b""
        for index, text in enumerate(codecs.iterdecode(self._blocks(), self._encoding)):
            block = unfinished + (text if index else text.removeprefix(BYTE_ORDER_MARK)).encode()
            end = block.rfind(b"\n") + 1
            yield from io.BytesIO(block[:end])
            unfinished = block[end:]
            if len(unfinished) > MAX_STREAMED_LINE_BYTES:
                raise NotStreamable(f"{self._path.name} has a very long line")
        if unfinished:
            yield unfinished

    def _blocks(self) -> Iterator[bytes]:
        for block, share_read in limits.read_blocks(self._path, BLOCK_BYTES):
            self._share_read = share_read
            yield block


def _encoding_of_start(path: Path) -> str:
    """If later bytes do not fit this encoding, decoding them fails, and the file is read whole."""
    start, _ = next(limits.read_blocks(path, BLOCK_BYTES))
    if start.isascii():
        return "utf-8"
    if b"\0" not in start:  # It is not UTF-16, and the block may end within a character.
        start = start.rpartition(b"\n")[0]
    return _decoded(start).original_encoding or "utf-8"


def _separator(content: bytes, path: Path, name: str, reading: Reading) -> str:
    """The plan's, or else one of the `SEPARATORS`, or `SPACES`."""
    lines = [line for line in head_lines(content) if line.strip()]
    lines = [line for line in lines if not is_marked(line)] or lines
    if not lines:
        raise InputError(f"{path.name} is empty.")
    column_count = max(lines[-1].count(separator) for separator in SEPARATORS + " ")
    limits.check(path.name, column_count, limits.MAX_TEXT_COLUMNS, "columns")
    plan = reading.planned_table(name)
    if plan and plan.separator:
        return plan.separator
    if ".csv" not in path.suffixes:
        later_lines = lines[len(lines) // 2 :]  # Below any title.
        if len({line.count("\t") for line in later_lines}) == 1 and TAB_BETWEEN_CELLS.search(lines[-1]):
            return "\t"  # Cells such as "chr1;chr1" would mislead the sniffer.
        if all(line.startswith(f"{number} ") and len(line.split()) == 2 for number, line in enumerate(lines, 1)):
            return SPACES  # A numbered list, whose names may hold commas.
    return _sniff_separator(lines) or (SPACES if _spaces_separate_columns(lines, path) else "\t")


def _spaces_to_tabs(content: bytes) -> bytes:
    """NumPy writes a header as "# a b c", where the mark is no cell."""
    lines = (b"#" + line[2:] if line.startswith(b"# ") else line for line in content.splitlines())
    return b"\n".join(b"\t".join(WORD.findall(line)) for line in lines)


def as_utf8(content: bytes, path: Path, encoding: str | None) -> bytes:
    if encoding or not content.isascii():  # ASCII is UTF-8 already, and a large file is spared two copies.
        text = content.decode(encoding) if encoding else _decoded(content).unicode_markup or ""
        content = text.removeprefix(BYTE_ORDER_MARK).encode()
    if b"\0" in content[:HEAD_BYTES]:
        raise InputError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. If it is text, pass --encoding.")
    return content


def _decoded(content: bytes) -> "UnicodeDammit":
    from bs4 import UnicodeDammit  # Slow to import, and most files are ASCII.

    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])


def _sniff_separator(lines: list[str]) -> str | None:
    line_length = len(lines[-1])
    if line_length > LONG_LINE:
        line_count = max(2, SNIFFED_CHARACTERS // line_length)
        sample = lines[-line_count:]
    else:
        sample = lines[:SNIFFED_LINES]
    dialect = clevercsv.Sniffer().sniff("".join(sample), SEPARATORS)
    return dialect.delimiter if dialect else None


def _spaces_separate_columns(lines: list[str], path: Path) -> bool:
    """A column of labels such as "breast cancer" is one column. Rows of numbers, or ids before labels, are several."""
    later_lines = lines[len(lines) // 2 :]  # Below any title.
    rows = [WORD.findall(line.encode()) for line in later_lines]
    word_counts = {len(row) for row in rows}
    if min(word_counts) < 2:
        return False
    first_words_differ = len({row[0] for row in rows}) == len(rows)
    if ".csv" not in path.suffixes and first_words_differ and len(word_counts) == 1:
        return True
    words = [word.decode() for row in rows for word in row[:EXAMINED_WORDS]]
    return sum(map(is_plain_number, words)) > len(words) / 2
