"""Excel workbooks, one table a sheet."""

import csv
import io
import re
import zipfile
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from samv_data.readers import limits
from samv_data.readers.formats.text import parse_text
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table


def read_excel(path: Path, name: str, reading: Reading) -> list[Table]:
    _check_size(path)
    tables = []
    with CalamineWorkbook.from_path(path) as workbook:
        for sheet in workbook.sheets_metadata:
            if sheet.name in reading.ignore:
                continue
            if sheet.visible != SheetVisibleEnum.Visible and sheet.name not in (reading.views or ()):
                reading.note(f"The hidden sheet {sheet.name!r} is left out. Name it in --views to use it.")
            elif rows := workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False):
                # As text, a sheet gets the same search for titles and headers as any other table.
                text = io.StringIO()
                csv.writer(text, delimiter="\t").writerows([_plain(cell) for cell in row] for row in rows)
                origin = f"sheet {sheet.name!r} of {path.name}"
                tables.append(parse_text(text.getvalue().encode(), "\t", sheet.name, origin, reading))
    return tables


def _plain(cell: Any) -> Any:
    """Excel keeps the id 17 as 17.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _check_size(path: Path) -> None:
    """A sheet is read as one block, so a lone cell in a far corner would fill the memory."""
    with zipfile.ZipFile(path) as archive:
        limits.check(f"{path.name}, unpacked,", sum(info.file_size for info in archive.infolist()), 2**31, "bytes")
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                content = archive.read(member)
                rows = max(map(int, re.findall(rb'<(?:\w+:)?row [^>]*?r="(\d+)"', content)), default=0)
                letters = set(re.findall(rb' r="([A-Z]+)\d+"[^>/]*>', content))
                columns = max(
                    (sum((c - 64) * 26**i for i, c in enumerate(reversed(word))) for word in letters), default=0
                )
                limits.check(f"A sheet of {path.name}", rows * columns, limits.MOST_SHEET_CELLS, "cells")
