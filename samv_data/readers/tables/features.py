"""From the columns that have no other role to a view."""

import re

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted
from samv_data.labels import encode_labels
from samv_data.readers.names import suggests
from samv_data.readers.reading import Reading
from samv_data.readers.tables.cells import is_missing
from samv_data.readers.tables.table import Table
from samv_data.view import View, as_view

NEARLY_ALL = 0.9
FEWEST_TO_JUDGE = 10
NUMBER_WITH_MARK = re.compile(r"[<>~\u2264\u2265]=?\s*[+-]?[\d.,]+|[+-]?\d*[.,]\d+\s*[^\d\s.,]+")  # "<0.5", "1.2 mg"


def table_view(table: Table, reading: Reading) -> View | None:
    """Text columns become categories. None if no column is left."""
    known = reading.known(table.name)
    wanted = set(known.columns or ()) if known else set()
    categorical = {*reading.categorical, *(known.categories if known else ())}
    left_out = {
        at for at in table.text if table.names[at] not in wanted | categorical and _would_leak(table, at, reading)
    }
    table = table.without(left_out | {at for at, name in enumerate(table.names) if name in reading.ignore})
    if not table.names:
        return None
    names = table.names if table.has_header else [str(at) for at in range(len(table.names))]
    numbers, categories = table.numbers, {}
    for at, name in enumerate(names):
        if table.names[at] in categorical or not table.numeric[at]:
            if table.names[at] not in categorical:
                _refuse_odd_cells(table, at)
            codes, found = encode_labels(table.written(at))
            numbers[:, at], categories[name] = np.where(codes < 0, np.nan, codes), tuple(map(str, found))
    missing = sorted(wanted - set(names)) if table.has_header else []
    if missing and reading.impute_missing:
        reading.note(f"{table.origin} lacks the column {quoted(missing)}, which is imputed.")
        names, numbers = [*names, *missing], np.pad(numbers, ((0, 0), (0, len(missing))), constant_values=np.nan)
    elif missing:
        raise InputError(f"{table.origin} lacks the column {quoted(missing)}. Add it, or pass --impute-missing.")
    view = as_view(table.name, pd.DataFrame(numbers, columns=names, copy=False))
    return View(view.values, view.present, view.columns if table.has_header or categories else None, categories)


def _would_leak(table: Table, at: int, reading: Reading) -> bool:
    """Names and record numbers: a model would store them in its vocabulary, and learn them by heart."""
    name, cells = table.names[at], pd.Series(table.text[at]).dropna()
    named_as_id = suggests("id", name) and name.lower().endswith("id") and not (table.numbers[:, at] % 1 > 0).any()
    all_different = len(cells) >= FEWEST_TO_JUDGE and cells.nunique() >= NEARLY_ALL * len(cells)
    text = not table.numeric[at] and not _mostly_numbers(table, at)
    if named_as_id:
        why = "is named as an id"
    elif text and all_different:
        why = "holds text that is nearly all different"
    elif text and table.has_header and reading.known(table.name):
        why = "is not in the model"
    else:
        return False
    reading.note(f"Column {name!r} of {table.origin} {why}, and is left out. --categorical would keep it.")
    return True


def _odd_cells(table: Table, at: int) -> pd.Series:
    return pd.Series(table.text[at])[np.isnan(table.numbers[:, at])].dropna()


def _mostly_numbers(table: Table, at: int) -> bool:
    odd = _odd_cells(table, at)
    marked = sum(bool(NUMBER_WITH_MARK.fullmatch(cell)) for cell in odd)
    return int((~np.isnan(table.numbers[:, at])).sum()) + marked >= len(odd) - marked


def _refuse_odd_cells(table: Table, at: int) -> None:
    if _mostly_numbers(table, at):
        odd = _odd_cells(table, at)
        odd = odd[~odd.map(is_missing)]
        cells = [
            f"{cell} (row {row + 1})" if table.ids is None else f"{cell} ({table.ids[row]})"
            for row, cell in odd.items()
        ]
        raise InputError(
            f"Column {table.names[at]!r} of {table.origin} is mostly numbers, but also holds {quoted(cells)}. Correct"
            " or empty those cells, or name the column with --categorical or --ignore."
        )
