"""CSV, TSV and whitespace-separated text. This finds the encoding and the separator, and `parse_delimited` the rest."""

import re
from pathlib import Path

import clevercsv

from samv_data.errors import InputError
from samv_data.readers import limits
from samv_data.readers.reading import Reading
from samv_data.readers.tables.cells import is_plain_number
from samv_data.readers.tables.delimited import HEAD_BYTES, head_lines, parse_delimited
from samv_data.readers.tables.table import Table

SEPARATORS = ",;\t"
WORD = re.compile(rb'"[^"]*"|\S+')
# The sniffer is slow, so it sees the first lines of a narrow table, and a few thousand characters of a wide one.
SNIFFED_LINES = 100
SNIFFED_CHARACTERS = 5000
LONG_LINE = 200
EXAMINED_WORDS = 50  # Of each line.


def read(path: Path, name: str, reading: Reading) -> list[Table]:
    content = _as_utf8(limits.read_bytes(path), path, reading.encoding)
    if b"\n" not in content[:HEAD_BYTES].strip():  # Old Macs end a line with a carriage return alone.
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = [line for line in head_lines(content) if line.strip()]
    if not lines:
        raise InputError(f"{path.name} is empty.")
    column_count = max(lines[-1].count(separator) for separator in SEPARATORS + " ")
    limits.check(path.name, column_count, limits.MAX_TEXT_COLUMNS, "columns")

    separator = _sniff_separator(lines)
    if not separator and _spaces_separate_columns(lines, path):
        content = b"\n".join(b"\t".join(WORD.findall(line)) for line in content.splitlines())
    return [parse_delimited(content, separator or "\t", name, path.name, reading)]


def _as_utf8(content: bytes, path: Path, encoding: str | None) -> bytes:
    if encoding or not content.isascii():  # ASCII is UTF-8 already, and a large file is spared two copies.
        content = _decode(content, encoding).removeprefix("\ufeff").encode()
    if b"\0" in content[:HEAD_BYTES]:
        raise InputError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. If it is text, pass --encoding.")
    return content


def _decode(content: bytes, encoding: str | None) -> str:
    if encoding:
        return content.decode(encoding)
    from bs4 import UnicodeDammit  # Slow to import, and most files are ASCII.

    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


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
