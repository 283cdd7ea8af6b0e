"""Excel workbooks, one table a sheet."""

import csv
import io
import re
import zipfile
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from samv_data.readers import limits
from samv_data.readers.reading import Reading
from samv_data.readers.tables.delimited import DelimitedParser
from samv_data.readers.tables.table import Table

SHEET_FILE = re.compile(r"xl/worksheets/[^/]+\.xml")
ROW_NUMBER = re.compile(rb'<(?:\w+:)?row [^>]*?r="(\d+)"')
COLUMN_LETTERS = re.compile(rb' r="([A-Z]+)\d+"[^>/]*>')  # Of a cell that has content.
ERROR_CELL = b' t="e"'
DECIMAL_COMMA = re.compile(r"\W*[\d. ]+,(\d\d?|\d{4,})\W*|\W*0,\d+\W*")


def read(path: Path, name: str, reading: Reading) -> list[Table]:
    error_count = _check_sheets(path)
    if error_count:
        reading.note(f"{path.name} has {error_count} error cells, such as #DIV/0!. They are taken as missing values.")
    tables = []
    with CalamineWorkbook.from_path(path) as workbook:
        for sheet in workbook.sheets_metadata:
            reading.found_names.add(sheet.name)
            if sheet.name in reading.ignored_names or (reading.planned and sheet.name not in reading.planned):
                continue
            if sheet.visible != SheetVisibleEnum.Visible and not reading.wants_member(sheet.name):
                reading.note(f"The hidden sheet {sheet.name!r} is left out. Name it in --views to use it.")
                continue
            rows = workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            if rows:
                origin = f"sheet {sheet.name!r} of {path.name}"
                content = _as_tsv(rows, reading.decimal or _decimal_mark_of_text(rows))
                table = DelimitedParser.from_head(content, "\t", sheet.name, origin, reading).parse(content, reading)
                del table.layout["separator"]  # A sheet has none to plan.
                tables.append(table)
    return tables


def _decimal_mark_of_text(rows: Sequence[Sequence[object]]) -> str:
    """The comma, if a number that was typed as text shows it."""
    has_comma = any(isinstance(cell, str) and DECIMAL_COMMA.fullmatch(cell) for row in rows for cell in row)
    return "," if has_comma else "."


def _as_tsv(rows: Sequence[Sequence[object]], decimal: str) -> bytes:
    """As text, a sheet gets the same search for titles and headers as any other table."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t")
    for row in rows:
        writer.writerow([_spelling(cell, decimal) for cell in row])
    return text.getvalue().encode()


def _spelling(cell: object, decimal: str) -> object:
    """A number gets the decimal mark of the sheet's text, in a form that cannot be read as thousands."""
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if not isinstance(cell, float):
        return cell
    if cell.is_integer():
        return int(cell)  # Excel keeps the id 17 as 17.0.
    return cell if decimal == "." else re.sub(r",\d{3}$", r"\g<0>0", str(cell).replace(".", ","))


def _check_sheets(path: Path) -> int:
    """A sheet is read as one block, so a lone cell in a far corner would fill the memory. Returns its error cells."""
    error_count = 0
    with zipfile.ZipFile(path) as archive:
        unpacked_size = sum(member.file_size for member in archive.infolist())
        limits.check(f"{path.name}, unpacked,", unpacked_size, limits.MAX_WORKBOOK_BYTES, "bytes")
        for member in archive.namelist():
            if SHEET_FILE.fullmatch(member):
                xml = archive.read(member)
                last_row = max(map(int, ROW_NUMBER.findall(xml)), default=0)
                last_column = max(map(_column_number, set(COLUMN_LETTERS.findall(xml))), default=0)
                limits.check(f"A sheet of {path.name}", last_row * last_column, limits.MAX_SHEET_CELLS, "cells")
                error_count += xml.count(ERROR_CELL)
    return error_count


def _column_number(letters: bytes) -> int:
    """Column A is 1, Z is 26 and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
