"""A long table, which has a row for each value, with one row a sample."""

from dataclasses import replace

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted
from samv_data.readers import limits
from samv_data.readers.plan import TablePlan
from samv_data.readers.tables.table import Table


def pivoted(table: Table, plan: TablePlan, id_column: int, annotation: set[int]) -> Table:
    """Samples and features keep the order in which they first occur. A pair that no row gives is a missing value."""
    for column_name, cell in plan.where.items():
        table = table.take_rows(table.column_text(table.position_of(column_name)) == cell)
        if not len(table):
            raise InputError(f"No row of {table.origin} has {cell!r} in the column {column_name!r}.")
    sample_of_row, samples = pd.factorize(table.column_text(id_column))
    if plan.feature is None or plan.value is None:
        columns = table.drop_columns({id_column, *annotation})
        return replace(_one_row_each(columns, sample_of_row), ids=pd.Index(samples), is_metadata=True)

    feature_of_row, features = pd.factorize(table.column_text(table.position_of(plan.feature)))
    if (feature_of_row < 0).any():
        raise InputError(f"In {table.origin}, some rows have no {plan.feature!r}. Fill it in, or delete those rows.")
    limits.check_shape(f"{table.origin}, with one row a sample,", (len(samples), len(features)))
    is_repeat = pd.Index(sample_of_row * len(features) + feature_of_row).duplicated()
    if is_repeat.any():
        row = is_repeat.argmax()
        raise InputError(
            f"{table.origin} is taken as a long table, but has several values of {features[feature_of_row[row]]!r} for"
            f" {samples[sample_of_row[row]]!r}. Keep one, or pass --samples rows if each row is a sample."
        )
    numbers = np.full((len(samples), len(features)), np.nan, "float32")
    numbers[sample_of_row, feature_of_row] = _values(table, table.position_of(plan.value))
    is_numeric, is_blank = np.ones(len(features), bool), np.zeros(len(samples), bool)
    return Table(table.name, table.origin, list(features), True, numbers, is_numeric, {}, is_blank, pd.Index(samples))


def _one_row_each(table: Table, sample_of_row: np.ndarray) -> Table:
    """Each sample's first cell that is filled, in every column."""

    def first_cells(cells: np.ndarray) -> np.ndarray:
        return pd.DataFrame(cells, dtype=cells.dtype).groupby(sample_of_row).first().to_numpy(cells.dtype, copy=True)

    numbers = first_cells(table.numbers)
    return replace(
        table,
        numbers=numbers,
        text={column: first_cells(cells)[:, 0] for column, cells in table.text.items()},
        precise={column: first_cells(cells)[:, 0] for column, cells in table.precise.items()},
        is_blank=np.zeros(len(numbers), bool),
    )


def _values(table: Table, column: int) -> np.ndarray:
    if odd_cells := table.odd_cells(column):
        raise InputError(
            f"The values of {table.origin} must be numbers, but {table.column_names[column]!r} also holds"
            f" {quoted(dict.fromkeys(odd_cells.values()))}. Correct those cells, or name them with --missing."
        )
    return table.numbers[:, column]
