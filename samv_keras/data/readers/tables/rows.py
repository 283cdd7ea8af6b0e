"""Empty rows in tables without ids, where the row order is all that joins the views."""

import numpy as np

from samv_keras.data.readers.item import Item
from samv_keras.data.readers.tables.table import Table


def settle_rows(tables: list[Table], items: list[Item]) -> list[Table]:
    """An empty row is a gap to skip, or a sample that lacks this view. The other tables' lengths show which."""
    if not tables:
        return tables
    bare = [table for table in tables if table.ids is None]
    filled = {int((~table.blank).sum()) for table in bare}
    whole = [len(table) for table in tables if not table.blank.any()] + [len(i.values) for i in items if i.is_vector]
    in_step = len({len(table) for table in bare}) == 1 and len({table.blank.tobytes() for table in bare}) > 1
    wide = [len(table) for table in tables if len(table.names) > 1 and not table.blank.any()]
    samples = next(iter(wide + whole), len(bare[0]) if in_step else max(filled, default=0))
    return [table if table.ids is not None else table.rows(_kept(table, samples)) for table in tables]


def _kept(table: Table, samples: int) -> np.ndarray:
    rows, filled = np.arange(len(table)), ~table.blank
    if filled.sum() < samples <= len(table) and not filled[samples:].any():
        return rows < samples
    if filled.sum() == samples + 1 and len(table.names) == 1 and not table.has_header and table.numbers[0, 0] == 0:
        return filled & (rows > 0)  # pandas heads an unnamed Series with 0.
    return filled
