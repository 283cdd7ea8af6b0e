"""Blank rows in tables without ids, where the row order is all that joins the views."""

import numpy as np

from samv_data.readers.named_array import NamedArray
from samv_data.readers.tables.table import Table


def drop_gaps(tables: list[Table], arrays: list[NamedArray]) -> list[Table]:
    """A blank row is a gap to drop, or a sample that lacks this view. The lengths of the other data show which."""
    tables_without_ids = [table for table in tables if table.ids is None]
    if not tables_without_ids:
        return tables
    other_sizes = [{len(table)} for table in tables if table.ids is not None] + [set(array.shape) for array in arrays]
    sample_count = _likeliest_sample_count(tables_without_ids, other_sizes)
    return [table.take_rows(_sample_rows(table, sample_count)) if table.ids is None else table for table in tables]


def _likeliest_sample_count(tables: list[Table], other_sizes: list[set[int]]) -> int:
    """Of the tables' lengths with and without their blank rows, the one that the most tables and arrays can have."""

    def support(sample_count: int) -> tuple[int, int]:
        fitting_others = sum(sample_count in sizes for sizes in other_sizes)
        fitting_tables = sum(_sample_rows(table, sample_count).sum() == sample_count for table in tables)
        # In a tie, blank rows in different places are absent views, and blank rows in the same places are gaps.
        blanks_differ = len({table.is_blank[:sample_count].tobytes() for table in tables}) > 1
        tie_breaker = sample_count if blanks_differ else -sample_count
        return fitting_others + fitting_tables, tie_breaker

    candidates = {length for table in tables for length in (len(table), table.filled_row_count)}
    return max(candidates, key=support)


def _sample_rows(table: Table, sample_count: int) -> np.ndarray:
    """A mask of the rows that are samples, if there are `sample_count` samples."""
    positions = np.arange(len(table))
    blank_rows_fill_the_count = table.filled_row_count < sample_count <= len(table)
    if blank_rows_fill_the_count and table.is_blank[sample_count:].all():
        return positions < sample_count
    has_one_row_too_many = table.filled_row_count == sample_count + 1
    if has_one_row_too_many and table.width == 1 and not table.has_header and table.numbers[0, 0] == 0:
        return ~table.is_blank & (positions > 0)  # pandas heads an unnamed Series with 0.
    return ~table.is_blank
