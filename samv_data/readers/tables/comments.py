"""Comment and directive lines, which start with # or !."""

import io
import re
from collections.abc import Sequence

from samv_data.columns.spellings import looks_numeric

# A spreadsheet's error cells start with # too.
MARK = re.compile(r'"?[#!](?!N/A|NA\b|NV\b|DIV/0|VALUE!|REF!|NAME\?|NUM!)')
MAX_LEADING_LINES = 10_000


def is_marked(text: str) -> bool:
    return bool(MARK.match(text))


def is_comment(row: Sequence[str], width: int) -> bool:
    """Below the header, a whole row with numbers in it is a sample, even if its id is "#12"."""
    if not is_marked(row[0]):
        return False
    return len(row) < width or row[0][1:2] in (" ", "#") or not any(map(looks_numeric, row[1:]))


def leading_comments(content: bytes) -> list[bytes]:
    """The marked lines at the top, with the blank ones among them. If all lines are marked, they are rows."""
    lines: list[bytes] = []
    marked_count = 0
    for line in io.BytesIO(content):
        if is_marked(line[:16].decode(errors="replace")):
            marked_count = len(lines) + 1
        elif line.strip(b" \t,;\r\n"):
            return lines[:marked_count]
        if len(lines) == MAX_LEADING_LINES:
            break
        lines.append(line)
    return []


def end_of_rows(content: bytes, separator: str, width: int) -> int:
    """Where the comments at the end begin, or else the content's length."""
    end = line_end = len(content)
    while line_end > 0:
        start = content.rfind(b"\n", 0, line_end - 1) + 1
        line = content[start:line_end].decode(errors="replace").rstrip("\r\n")
        if line.strip(f" {separator}"):
            if not is_marked(line) or not is_comment([cell.strip('" ') for cell in line.split(separator)], width):
                break
            end = start
        line_end = start
    return end
