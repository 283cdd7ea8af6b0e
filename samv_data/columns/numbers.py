"""Numbers. Nearly all go into a model as they are. Those with more digits than float32 holds lose an offset first."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from samv_data.columns.base import Encoding, by_code, distinct_spellings, is_spelled
from samv_data.errors import InputError, quoted

LARGE = 1e5  # From here on, float32 no longer holds two decimals.
MAX_RELATIVE_SPREAD = 1e-3  # With a wider spread, float32 still tells 10,000 steps apart within it.
MAX_PRECISE_COLUMNS = 256  # A table with more columns of large numbers holds measurements, which need no more digits.
MIN_SHARE_NEAR_OFFSET = 0.95


@dataclass(frozen=True)
class NumberEncoding(Encoding):
    """The number less `offset`, which is 0 unless float32 would blur the column, as it does an hour of timestamps."""

    offset: float = 0.0

    type = "number"

    @classmethod
    def fit(cls, cells: pd.Series, variant: str | None) -> Self:
        numbers = as_numbers(cells)
        numbers = numbers[~np.isnan(numbers)]
        if not len(numbers) or cells.dtype == "float32":
            return cls()
        low, median, high = np.quantile(numbers, [0.25, 0.5, 0.75])
        is_narrow = abs(median) >= LARGE and high - low < MAX_RELATIVE_SPREAD * abs(median)
        if not is_narrow or np.mean(_is_raw(numbers, median)) < MIN_SHARE_NEAR_OFFSET:
            return cls()
        return cls(float(np.float32(median)))

    def encode(self, cells: pd.Series) -> np.ndarray:
        numbers = as_numbers(cells)
        if self.offset:
            numbers = np.where(_is_raw(numbers, self.offset), numbers - self.offset, numbers)
        return numbers[:, None]


def _is_raw(numbers: np.ndarray, offset: float) -> np.ndarray:
    """A number nearer to zero has lost the offset already. The model's scaling layer applies the same rule."""
    return numbers / offset > 0.5


def as_numbers(cells: pd.Series) -> np.ndarray:
    """As float64. Text is read as in a file, and an InputError names any cell that is no number."""
    if not is_spelled(cells):
        return cells.to_numpy("float64")
    codes, spellings = distinct_spellings(cells)
    numbers, is_other_text = parse_spellings(spellings)
    if is_other_text.any():
        raise InputError(
            f"Column {cells.name!r} is mostly numbers, but also holds {quoted(spellings[is_other_text])}. Correct or"
            " empty those cells. To train on it as categories, give it the dtype or the type 'category'."
        )
    return by_code(numbers, codes)[:, 0]


def non_numbers(cells: pd.Series) -> pd.Series:
    _, spellings = distinct_spellings(cells)
    return spellings[parse_spellings(spellings)[1]]


def parse_spellings(spellings: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each one's number or NaN, and whether it is other text than a number or a missing value."""
    if spellings.empty:
        return np.zeros(0), np.zeros(0, bool)
    import polars as pl  # Slow to import, and arrays of numbers never need it.

    from samv_data.columns.number_parsing import parse_numbers

    numbers, is_other_text, _ = parse_numbers(pl.DataFrame({"cells": spellings.tolist()}), None, "", "")
    return numbers[:, 0], is_other_text[:, 0] | (np.abs(numbers[:, 0]) > np.finfo("float32").max)


def precise_columns(table: np.ndarray) -> dict[int, np.ndarray]:
    """Copies in float64 of those columns of a table that hold large numbers, which float32 would round."""
    if table.ndim != 2 or table.dtype.kind not in "iuf" or np.can_cast(table.dtype, "float32") or not len(table):
        return {}
    large = np.flatnonzero((np.fmax.reduce(table) >= LARGE) | (np.fmin.reduce(table) <= -LARGE))
    if len(large) > MAX_PRECISE_COLUMNS:
        return {}
    columns = {int(position): table[:, position].astype("float64") for position in large}
    with np.errstate(over="ignore"):
        return {
            position: column
            for position, column in columns.items()
            if not np.array_equal(column, column.astype("float32"), equal_nan=True)
        }
