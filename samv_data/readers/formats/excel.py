"""Excel workbooks, one table a sheet."""

import csv
import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from samv_data.readers import limits
from samv_data.readers.reading import Reading
from samv_data.readers.tables.delimited import DelimitedParser
from samv_data.readers.tables.table import Table

SHEET_FILE = re.compile(r"xl/worksheets/[^/]+\.xml")
ROW_NUMBER = re.compile(rb'<(?:\w+:)?row [^>]*?r="(\d+)"')
COLUMN_LETTERS = re.compile(rb' r="([A-Z]+)\d+"[^>/]*>')  # Of a cell that has content.


def read(path: Path, name: str, reading: Reading) -> list[Table]:
    _check_size(path)
    tables = []
    with CalamineWorkbook.from_path(path) as workbook:
        for sheet in workbook.sheets_metadata:
            if sheet.name in reading.ignore:
                continue
            if sheet.visible != SheetVisibleEnum.Visible and not reading.lists_view(sheet.name):
                reading.note(f"The hidden sheet {sheet.name!r} is left out. Name it in --views to use it.")
                continue
            rows = workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            if rows:
                origin = f"sheet {sheet.name!r} of {path.name}"
                content = _as_tsv(rows)
                parser = DelimitedParser.from_head(content, "\t", sheet.name, origin, reading)
                tables.append(parser.parse(content, reading))
    return tables


def _as_tsv(rows: Sequence[Sequence[object]]) -> bytes:
    """As text, a sheet gets the same search for titles and headers as any other table."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t")
    for row in rows:
        # Excel keeps the id 17 as 17.0.
        writer.writerow([int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row])
    return text.getvalue().encode()


def _check_size(path: Path) -> None:
    """A sheet is read as one block, so a lone cell in a far corner would fill the memory."""
    with zipfile.ZipFile(path) as archive:
        unpacked_size = sum(member.file_size for member in archive.infolist())
        limits.check(f"{path.name}, unpacked,", unpacked_size, limits.MAX_WORKBOOK_BYTES, "bytes")
        for member in archive.namelist():
            if SHEET_FILE.fullmatch(member):
                xml = archive.read(member)
                last_row = max(map(int, ROW_NUMBER.findall(xml)), default=0)
                last_column = max(map(_column_number, set(COLUMN_LETTERS.findall(xml))), default=0)
                limits.check(f"A sheet of {path.name}", last_row * last_column, limits.MAX_SHEET_CELLS, "cells")


def _column_number(letters: bytes) -> int:
    """Column A is 1, Z is 26 and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
