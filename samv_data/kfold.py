"""Stratified k-fold on row numbers, with every group in one fold."""

import warnings

import numpy as np

from samv_data.errors import InputError
from samv_data.splits import stratum_shares, unit_codes, units_per_stratum

TIE_BREAK_WEIGHT = 1e-6


def kfold_rows(
    strata: np.ndarray, groups: np.ndarray | None, n_folds: int, seed: int, legacy: bool = False
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The training rows and the held-out rows of each fold. A class of one sample or group always trains.

    Args:
        legacy: Draw the folds of a stored format that did not record them. With groups, those are scikit-learn's
            StratifiedGroupKFold, which shuffles only groups of equal size and so repeats itself from seed to seed.
    """
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold  # Slow to import.

    if n_folds > max_folds(strata, groups):
        unit = "samples" if groups is None else "groups"
        raise InputError(f"No class has the {n_folds} {unit} that {n_folds} folds need. Ask for fewer folds.")
    units = unit_codes(len(strata), groups)
    rows = _rows_that_may_be_held_out(strata, units)
    if groups is None:
        held_out = _sklearn_folds(StratifiedKFold, strata[rows], None, n_folds, seed)
    elif legacy:
        held_out = _sklearn_folds(StratifiedGroupKFold, strata[rows], units[rows], n_folds, seed)
    else:
        held_out = _group_folds(strata[rows], unit_codes(len(rows), units[rows]), n_folds, seed)
    all_rows = np.arange(len(strata))
    return [(np.setdiff1d(all_rows, rows[fold]), rows[fold]) for fold in held_out if len(fold)]


def max_folds(strata: np.ndarray, groups: np.ndarray | None) -> int:
    """The number of samples, or groups, of the class that has the most."""
    units = unit_codes(len(strata), groups)
    rows = _rows_that_may_be_held_out(strata, units)
    return int(units_per_stratum(strata[rows], units[rows], strata.max() + 1).max(initial=1))


def _rows_that_may_be_held_out(strata: np.ndarray, units: np.ndarray) -> np.ndarray:
    is_sole_unit = units_per_stratum(strata, units, strata.max() + 1)[strata] < 2
    return np.flatnonzero(~np.isin(units, units[is_sole_unit]))


def _sklearn_folds(
    splitter_class: type, strata: np.ndarray, groups: np.ndarray | None, n_folds: int, seed: int
) -> list[np.ndarray]:
    splitter = splitter_class(n_folds, shuffle=True, random_state=seed % 2**32)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # It is missing from some folds, which is fine.
        return [held_out for _, held_out in splitter.split(strata, strata, groups)]


def _group_folds(strata: np.ndarray, groups: np.ndarray, n_folds: int, seed: int) -> list[np.ndarray]:
    """Each group in turn goes to the fold that has the least of its strata so far, or else the fewest rows.

    Taking the largest groups first balances the folds best, but gives the same folds for every seed. The order is
    therefore by each group's size times a random number.
    """
    rng = np.random.default_rng(seed)
    group_shares = stratum_shares(strata, groups, strata.max() + 1)
    priority = group_shares.max(axis=1) * rng.random(len(group_shares))
    filled = np.zeros((n_folds, group_shares.shape[1]))
    fold_of_group = np.zeros(len(group_shares), int)
    for group in np.argsort(-priority):
        weights = group_shares[group] / group_shares[group].sum() + TIE_BREAK_WEIGHT
        fold_of_group[group] = np.argmin(filled @ weights)
        filled[fold_of_group[group]] += group_shares[group]
    return [np.flatnonzero(fold_of_group[groups] == fold) for fold in range(n_folds)]
