"""Blank rows in tables without ids, where the row order is all that joins the views."""

import numpy as np

from samv_data.readers.execution.samples import sample_rows
from samv_data.readers.inference.draft import Draft
from samv_data.readers.tables.table import Table


def plan_blank_rows(draft: Draft) -> None:
    """A blank row is a gap to drop, or a sample that lacks this view. The lengths of the other data show which."""
    tables = {plan: draft.contents.arranged(plan) for plan in draft.tables}
    without_ids = {plan: table for plan, table in tables.items() if table.ids is None}
    if not without_ids:
        return
    other_sizes = [{len(table)} for table in tables.values() if table.ids is not None]
    other_sizes += [set(entry.shape) for entry in draft.entries.values() if not isinstance(entry, Table)]
    sample_count = _likeliest_sample_count(list(without_ids.values()), other_sizes)
    for plan, table in without_ids.items():
        if not np.array_equal(sample_rows(table, sample_count), sample_rows(table, None)):
            plan.rows = sample_count


def _likeliest_sample_count(tables: list[Table], other_sizes: list[set[int]]) -> int:
    """Of the tables' lengths with and without their blank rows, the one that the most tables and arrays can have."""

    def support(sample_count: int) -> tuple[int, int]:
        fitting_others = sum(sample_count in sizes for sizes in other_sizes)
        fitting_tables = sum(sample_rows(table, sample_count).sum() == sample_count for table in tables)
        # In a tie, blank rows in different places are absent views, and blank rows in the same places are gaps.
        blanks_differ = len({table.is_blank[:sample_count].tobytes() for table in tables}) > 1
        tie_breaker = sample_count if blanks_differ else -sample_count
        return fitting_others + fitting_tables, tie_breaker

    candidates = {length for table in tables for length in (len(table), table.filled_row_count)}
    return max(candidates, key=support)
