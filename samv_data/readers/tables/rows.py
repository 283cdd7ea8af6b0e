"""Empty rows in tables without ids, where the row order is all that joins the views."""

import numpy as np

from samv_data.readers.item import Item
from samv_data.readers.tables.table import Table


def settle_rows(tables: list[Table], items: list[Item]) -> list[Table]:
    """An empty row is a gap to skip, or a sample that lacks this view. The other tables' lengths show which."""
    bare = [table for table in tables if table.ids is None]
    if not bare:
        return tables
    fixed = [{len(table)} for table in tables if table not in bare] + [set(item.values.shape) for item in items]

    def support(samples: int) -> tuple[int, int]:
        fits = sum(samples in sizes for sizes in fixed) + sum(_kept(table, samples).sum() == samples for table in bare)
        # Where both readings fit, empty rows in different places are absent views, and in the same places, gaps.
        scattered = len({table.blank[:samples].tobytes() for table in bare}) > 1
        return fits, samples if scattered else -samples

    samples = max({size for table in bare for size in (len(table), int((~table.blank).sum()))}, key=support)
    return [table.rows(_kept(table, samples)) if table in bare else table for table in tables]


def _kept(table: Table, samples: int) -> np.ndarray:
    rows, filled = np.arange(len(table)), ~table.blank
    if filled.sum() < samples <= len(table) and not filled[samples:].any():
        return rows < samples
    if filled.sum() == samples + 1 and len(table.names) == 1 and not table.has_header and table.numbers[0, 0] == 0:
        return filled & (rows > 0)  # pandas heads an unnamed Series with 0.
    return filled
