"""Stratified splits and folds that keep every group on one side."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from samv_data.errors import InputError, quoted, warn


def split_rows(
    strata: np.ndarray, names: Sequence[object], groups: np.ndarray | None, fractions: Sequence[float], seed: int | None
) -> list[np.ndarray]:
    """The row numbers of each part. `strata` holds codes into `names`, and the first part is for training."""
    shares = _checked(fractions)
    random = np.random.default_rng(seed)
    units = np.arange(len(strata)) if groups is None else pd.factorize(groups)[0]
    spread = _spread(strata, units, len(names))
    rare = (spread > 0) & (spread < len(shares))
    if rare.any():
        warn(
            f"Too rare to split, so kept in training: class {quoted(np.array(names, object)[rare])}."
            f" A class needs {len(shares)} {'samples' if groups is None else 'groups'} to reach every part."
        )
    if groups is None:
        part = _deal_rows(strata, rare, shares, random)
    else:
        part = _deal_groups(strata, units, rare, shares, random)
    parts = [np.flatnonzero(part == index) for index in range(len(shares))]
    if not all(len(rows) for rows in parts):
        count = f"{len(strata)} samples" if groups is None else f"{units.max() + 1} groups"
        raise InputError(f"{count} in {(spread > 0).sum()} classes are too few to split into {len(shares)} parts.")
    return parts


def fold_rows(
    strata: np.ndarray, groups: np.ndarray | None, folds: int, seed: int | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The training and held-out row numbers of each stratified fold."""
    if folds > most_folds(strata, groups):
        kind = "samples" if groups is None else "groups"
        raise InputError(f"No class has the {folds} {kind} that {folds} folds need. Ask for fewer folds.")
    units, free = _free_rows(strata, groups)
    splitter = (StratifiedKFold if groups is None else StratifiedGroupKFold)(
        folds, shuffle=True, random_state=seed and seed % 2**32
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # It is missing from some folds, which is fine.
        held = [free[rows] for _, rows in splitter.split(free, strata[free], None if groups is None else units[free])]
    return [(np.setdiff1d(np.arange(len(strata)), rows), rows) for rows in held if len(rows)]


def most_folds(strata: np.ndarray, groups: np.ndarray | None) -> int:
    units, free = _free_rows(strata, groups)
    return int(_spread(strata[free], units[free], strata.max() + 1).max(initial=1))


def _free_rows(strata: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's sample or group, and the rows that may be held out: a class of just one stays in training."""
    units = np.arange(len(strata)) if groups is None else pd.factorize(groups)[0]
    alone = _spread(strata, units, strata.max() + 1)[strata] < 2
    return units, np.flatnonzero(~np.isin(units, units[alone]))


def _spread(strata: np.ndarray, units: np.ndarray, count: int) -> np.ndarray:
    """How many samples or groups hold each stratum."""
    return np.bincount(np.unique(units * count + strata) % count, minlength=count)


def _checked(fractions: Sequence[float]) -> np.ndarray:
    shares = np.asarray(fractions, float)
    if shares.ndim != 1 or len(shares) < 2 or not (shares > 0).all() or not np.isclose(shares.sum(), 1):
        raise InputError(f"Expected positive fractions that sum to 1, such as (0.6, 0.2, 0.2), not {fractions}.")
    return shares


def _deal_rows(strata: np.ndarray, rare: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
    part = np.zeros(len(strata), int)
    order = random.permutation(len(strata))
    by_stratum = np.split(order[np.argsort(strata[order], kind="stable")], np.bincount(strata).cumsum()[:-1])
    owed = np.zeros(len(shares))  # Rounding is carried from class to class, so the totals are right as well.
    for rows in by_stratum:
        if not len(rows) or rare[strata[rows[0]]]:
            continue
        wanted = shares * len(rows)
        counts = np.floor(wanted + 1e-9).astype(int)
        counts[0] = max(counts[0], 1)
        counts[np.argsort(counts - wanted - owed, kind="stable")[: len(rows) - counts.sum()]] += 1
        owed += wanted - counts
        part[rows] = np.repeat(np.arange(len(shares)), counts)
    return part


def _deal_groups(
    strata: np.ndarray, units: np.ndarray, rare: np.ndarray, shares: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Each group in turn goes to the part that is furthest from its share of that group's classes."""
    counts = np.zeros((units.max() + 1, len(rare)))
    np.add.at(counts, (units, strata), 1)
    counts /= np.maximum(counts.sum(axis=0), 1)
    pinned = counts[:, rare].any(axis=1)
    filled = np.zeros((len(shares), len(rare)))
    filled[0] = counts[pinned].sum(axis=0)
    part = np.zeros(len(counts), int)
    order = random.permutation(np.flatnonzero(~pinned))
    # Only groups large enough to upset the shares go first; the rest stay in random order.
    bulk = np.floor(counts[order].max(axis=1) / shares.min())
    for unit in order[np.argsort(-bulk, kind="stable")]:
        if filled[0, counts[unit] > 0].all():
            part[unit] = np.argmin(((filled + counts[unit] / 4) / shares[:, None]) @ counts[unit])
        filled[part[unit]] += counts[unit]
    return part[units]
