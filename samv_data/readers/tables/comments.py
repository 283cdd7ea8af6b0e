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


def is_comment(row: Sequence[str], width: int, may_be_directive: bool = True) -> bool:
    """A whole row is a sample, even if it starts with "#12". A directive such as "#q2:types" is not."""
    if not is_marked(row[0]):
        return False
    if len(row) < width or row[0][1:2] in (" ", "#") or (width > 1 and not any(row[1:])):
        return True
    return may_be_directive and width > 1 and " " not in row[0] and not any(map(looks_numeric, row[1:]))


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
            cells = [cell.strip('" ') for cell in line.split(separator)] if is_marked(line) else [""]
            if not is_comment(cells, width, may_be_directive=False):
                break
            end = start
        line_end = start
    return end
