"""Rows that are copies of one another. A copy of a training row among the test rows makes the scores too good."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from samv_data.splits import unit_codes
from samv_data.view import BLOCK_CELLS, View

MAX_EXPECTED_COPIES = 0.01  # Chance explains a row's copies if it would bring more than this about.
MAX_COPY_SHARE = 0.05  # A row that is commoner than this is a usual case, and cannot be kept on one side.
MIN_COPY_LIMIT = 10
EXAMINED_COLUMNS = 200


def hash_rows(view: View) -> np.ndarray:
    """A weighted sum of the cells' bits, to which a zero adds nothing. Runs store it, so it must never change."""
    weights = pd.util.hash_array(np.arange(1, view.cells + 1)) | np.uint64(1)
    if view.sparse:
        values = view.values
        return type(values)((_bits(values.data), values.indices, values.indptr), values.shape) @ weights
    block_size = max(1, BLOCK_CELLS // view.cells)
    hashes = []
    for start in range(0, len(view), block_size):
        block = view.values[start : start + block_size].reshape(-1, view.cells)
        if view.kind != "table":
            block = np.nan_to_num(block)  # So that padding adds nothing either.
        hashes.append(_bits(block) @ weights)
    return np.concatenate(hashes)


def _bits(values: np.ndarray) -> np.ndarray:
    """Zero stays zero, and every NaN and both zeros are alike."""
    return np.where(np.isnan(values), np.float32("inf"), values + np.float32(0)).view("uint32").astype("uint64")


def first_copies(views: Mapping[str, View]) -> np.ndarray:
    """For each row, the number of the first row that has the same features. Identifiers do not count."""
    features = _features(views)
    hashes = np.zeros(len(next(iter(views.values()))), "uint64")
    for view in features:
        for part in (np.where(view.present, hash_rows(view), 0), *(view.column(i).to_numpy() for i in view.precise)):
            hashes = pd.util.hash_array(hashes, categorize=False) + pd.util.hash_array(part, categorize=False)
    _, first_rows, codes = np.unique(hashes, return_index=True, return_inverse=True)
    return first_rows[codes]


def unexplained_copies(views: Mapping[str, View], first_copy: np.ndarray) -> np.ndarray:
    """As `first_copies`, but a row whose copies chance could explain is its own first.

    Chance draws each column by itself, with the frequencies that its values have among the distinct rows.
    """
    rows = np.arange(len(first_copy))
    counts = np.bincount(first_copy, minlength=len(rows))
    distinct = np.flatnonzero(counts)
    if len(distinct) == len(rows):
        return rows
    log_probability = np.zeros(len(distinct))
    for view in _features(views):
        for column in _examined_columns(view.take(distinct)):
            codes, _ = pd.factorize(column, use_na_sentinel=False)
            log_probability += np.log(np.bincount(codes)[codes] / len(distinct))
    is_unexplained = np.zeros(len(rows), bool)
    is_unexplained[distinct] = log_probability + 2 * np.log(len(rows)) < np.log(MAX_EXPECTED_COPIES)
    is_unexplained &= counts <= max(MIN_COPY_LIMIT, MAX_COPY_SHARE * len(rows))
    return np.where(is_unexplained[first_copy], first_copy, rows)


def with_duplicates_grouped(views: Mapping[str, View], groups: np.ndarray | None) -> np.ndarray | None:
    """Groups in which each row is with its unexplained copies. Without any, they are the given groups."""
    first_copy = unexplained_copies(views, first_copies(views))
    units = unit_codes(len(first_copy), groups)
    if np.array_equal(units, units[first_copy]):
        return groups
    if groups is None:
        return first_copy
    import scipy.sparse.csgraph  # Slow to import, and seldom needed.

    links = scipy.sparse.coo_array((np.ones(len(units)), (units, units[first_copy])), shape=(units.max() + 1,) * 2)
    joined = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    # Copies that chain most groups together would leave nothing to split.
    return joined[units] if joined.max() + 1 > len(joined) / 2 else groups


class Originals:
    """The first row of each set of copies. Splitting these is far quicker than splitting as many groups."""

    def __init__(self, first_copy: np.ndarray) -> None:
        _, self.rows, self._original_of_row = np.unique(first_copy, return_index=True, return_inverse=True)

    def with_copies(self, originals: np.ndarray) -> np.ndarray:
        """All the rows that belong to these positions in `rows`."""
        return np.flatnonzero(np.isin(self._original_of_row, originals))


def _features(views: Mapping[str, View]) -> list[View]:
    return [features for view in views.values() if (features := view.features()).width]


def _examined_columns(view: View) -> np.ndarray:
    """(columns, rows). Of a sparse view the fullest columns, and of a dense one some from all over it."""
    if view.sparse:
        fullest = np.argsort(-np.bincount(view.values.indices, minlength=view.width), kind="stable")
        return view.values[:, fullest[:EXAMINED_COLUMNS]].toarray().T
    cells = view.values.reshape(len(view), -1)
    return cells[:, :: max(1, cells.shape[1] // EXAMINED_COLUMNS)].T
