"""Column statistics of a view, gathered block by block."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse

from samv_data.view import BLOCK_CELLS, View


@dataclass(frozen=True)
class Moments:
    """The statistics of one block of rows, with one entry a column. NaN cells are left out."""

    count: np.ndarray
    nonzero: np.ndarray
    mean: np.ndarray
    squared_deviations: np.ndarray  # Their sum.


class ColumnStatistics:
    """Counts, means and standard deviations of each column, over the cells that hold a number.

    Args:
        width: The number of columns.
        roots: Whether to gather the attributes `roots` and `negative` too.

    Attributes:
        rows: How many rows have been added. Each step or pixel is one.
        count: How many cells of each column hold a number.
        nonzero: How many of those are not zero.
        mean: Each column's mean.
        roots: The same statistics of each cell's signed square root.
        negative: Whether any cell is negative.
    """

    def __init__(self, width: int, roots: bool = False) -> None:
        self.roots = ColumnStatistics(width) if roots else None
        self.negative = False
        self.rows = 0
        self.count = np.zeros(width)
        self.nonzero = np.zeros(width)
        self.mean = np.zeros(width)
        self._squared_deviations = np.zeros(width)

    @property
    def deviation(self) -> np.ndarray:
        """Each column's standard deviation."""
        return np.sqrt(self._squared_deviations / np.maximum(self.count, 1))

    @property
    def density(self) -> float:
        """The share of cells that are not zero."""
        return float(self.nonzero.sum() / max(self.count.sum(), 1))

    def update(self, view: View, transform: Callable[[np.ndarray], np.ndarray] | None = None) -> Self:
        """Adds the view's present rows, or what `transform` makes of each dense block of them."""
        is_sparse = view.sparse and not transform
        stored_cells = view.values.nnz if is_sparse else len(view) * view.cells
        rows_per_block = max(1, len(view) * BLOCK_CELLS // max(stored_cells, 1))
        moments_of = _sparse_moments if is_sparse else _dense_moments
        for start in range(0, len(view), rows_per_block):
            block = view.take(slice(start, start + rows_per_block))
            rows = np.flatnonzero(block.present)
            # A copy, so the roots can overwrite it.
            values: Any = transform(block.dense(rows)) if transform else block.values[rows]
            self.rows += math.prod(values.shape[:-1])
            self._merge(moments_of(values))
            if self.roots:
                cells = values.data if is_sparse else values
                self.negative |= bool((cells < 0).any())
                np.copysign(np.sqrt(np.abs(cells)), cells, out=cells)
                self.roots._merge(moments_of(values))
        return self

    def _merge(self, block: Moments) -> None:
        """Chan's update, which stays exact where a column's mean is far larger than its deviation."""
        block_share = block.count / np.maximum(self.count + block.count, 1)
        mean_shift = block.mean - self.mean
        self._squared_deviations += block.squared_deviations + mean_shift**2 * self.count * block_share
        self.mean += mean_shift * block_share
        self.count += block.count
        self.nonzero += block.nonzero


def _dense_moments(values: np.ndarray) -> Moments:
    values = values.reshape(-1, values.shape[-1]).astype("float64")
    is_number = ~np.isnan(values)
    count = is_number.sum(axis=0)
    nonzero = ((values != 0) & is_number).sum(axis=0)
    mean = values.sum(axis=0, where=is_number) / np.maximum(count, 1)
    squared_deviations = np.square(values - mean).sum(axis=0, where=is_number)
    return Moments(count, nonzero, mean, squared_deviations)


def _sparse_moments(values: scipy.sparse.csr_array) -> Moments:
    row_count, width = values.shape
    is_number = ~np.isnan(values.data)
    numbers = values.data[is_number].astype("float64")
    columns = values.indices[is_number]

    count = row_count - np.bincount(values.indices[~is_number], minlength=width)
    nonzero = np.bincount(columns[numbers != 0], minlength=width)
    mean = np.bincount(columns, weights=numbers, minlength=width) / np.maximum(count, 1)
    stored_deviations = np.bincount(columns, weights=np.square(numbers - mean[columns]), minlength=width)
    unstored_zeros = count - np.bincount(columns, minlength=width)
    return Moments(count, nonzero, mean, stored_deviations + unstored_zeros * mean**2)
