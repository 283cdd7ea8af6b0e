"""Column statistics of a view, gathered block by block."""

from typing import Any

import numpy as np

from samv_data.view import BLOCK_CELLS, View


class ColumnStatistics:
    """Counts, means and deviations of each column, over the cells that hold a number.

    With `roots`, the attribute of that name holds the same for each cell's signed square root.
    """

    def __init__(self, width: int, roots: bool = False) -> None:
        self.roots = ColumnStatistics(width) if roots else None
        self.negative = False
        self.count = np.zeros(width)
        self.nonzero = np.zeros(width)
        self.mean = np.zeros(width)
        self._squares = np.zeros(width)

    @property
    def deviation(self) -> np.ndarray:
        return np.sqrt(self._squares / np.maximum(self.count, 1))

    @property
    def density(self) -> float:
        """The share of cells that are not zero."""
        return float(self.nonzero.sum() / max(self.count.sum(), 1))

    def update(self, view: View) -> "ColumnStatistics":
        size = view.values.nnz if view.sparse else view.values.size
        step = max(1, len(view) * BLOCK_CELLS // max(size, 1))
        for start in range(0, len(view), step):
            block = view.take(slice(start, start + step))
            values = block.values[np.flatnonzero(block.present)]
            moments = _sparse_moments if view.sparse else _dense_moments
            self._merge(*moments(values))
            if self.roots:
                cells = values.data if view.sparse else values  # A copy, made by the selection above.
                self.negative |= bool((cells < 0).any())
                np.copysign(np.sqrt(np.abs(cells)), cells, out=cells)
                self.roots._merge(*moments(values))
        return self

    def _merge(self, count: np.ndarray, nonzero: np.ndarray, mean: np.ndarray, squares: np.ndarray) -> None:
        """Chan's update, which stays exact where a column's mean dwarfs its deviation."""
        share = count / np.maximum(self.count + count, 1)
        shift = mean - self.mean
        self._squares += squares + shift**2 * self.count * share
        self.mean += shift * share
        self.count += count
        self.nonzero += nonzero


def _dense_moments(values: np.ndarray) -> tuple[np.ndarray, ...]:
    values = values.reshape(-1, values.shape[-1]).astype("float64")
    filled = ~np.isnan(values)
    count = filled.sum(axis=0)
    mean = values.sum(axis=0, where=filled) / np.maximum(count, 1)
    return count, ((values != 0) & filled).sum(axis=0), mean, np.square(values - mean).sum(axis=0, where=filled)


def _sparse_moments(values: Any) -> tuple[np.ndarray, ...]:
    rows, width = values.shape
    filled = ~np.isnan(values.data)
    cells, columns = values.data[filled].astype("float64"), values.indices[filled]
    count = rows - np.bincount(values.indices[~filled], minlength=width)
    mean = np.bincount(columns, cells, width) / np.maximum(count, 1)
    zeros = count - np.bincount(columns, minlength=width)
    squares = np.bincount(columns, np.square(cells - mean[columns]), width) + zeros * mean**2
    return count, np.bincount(columns[cells != 0], minlength=width), mean, squares
