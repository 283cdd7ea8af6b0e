"""Splits and folds that keep overlapping sets of rows in proportion, such as the samples that have each label.

It is the iterative stratification of Sechidis, Tsoumakas and Vlahavas (2011), with whole groups in place of rows.
"""

import numpy as np
import scipy.sparse

from samv_data.errors import InputError
from samv_data.splits import unit_codes


def balanced_parts(
    memberships: np.ndarray, groups: np.ndarray | None, shares: np.ndarray, seed: int | None
) -> list[np.ndarray]:
    """The row numbers of each part. `memberships` is boolean (samples, sets).

    The members of rare sets go first, each to the part that is furthest below its share of that member's sets.
    """
    rng, n_rows = np.random.default_rng(seed), len(memberships)
    units = unit_codes(n_rows, groups)
    n_units = units.max() + 1
    if n_units < len(shares):
        unit = "samples" if groups is None else "groups"
        raise InputError(f"{n_units} {unit} are too few to split into {len(shares)} parts or folds.")
    rows_of_unit = scipy.sparse.csr_array((np.ones(n_rows), (units, np.arange(n_rows))))
    counts = rows_of_unit @ scipy.sparse.csr_array(np.column_stack([memberships, np.ones(n_rows, bool)]))
    unit_shares = counts.multiply(1 / counts.sum(axis=0).clip(1)).tocsr()
    # The random factor makes the repeats of a cross-validation differ.
    priority = unit_shares.max(axis=1).toarray().ravel() * rng.uniform(0.25, 1, n_units)

    filled = np.zeros((len(shares), counts.shape[1]))  # The share of each set that each part has so far.
    part_of_unit = np.zeros(n_units, int)
    for position, unit in enumerate(np.argsort(-priority)):
        cells = slice(*unit_shares.indptr[unit : unit + 2])
        sets, added = unit_shares.indices[cells], unit_shares.data[cells]
        fullness = (filled[:, sets] + added / 2) @ np.sqrt(added) / shares
        is_empty = filled[:, -1] == 0
        must_fill = is_empty.sum() == n_units - position
        part_of_unit[unit] = np.argmin(np.where(must_fill & ~is_empty, np.inf, fullness))
        filled[part_of_unit[unit], sets] += added
    return [np.flatnonzero(part_of_unit[units] == part) for part in range(len(shares))]
