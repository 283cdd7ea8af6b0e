"""Which rows train, select and are scored. Groups stay whole, and a given split stays as it is."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from samv_data.dataset import PARTS, MultiViewData, has_label, labelled, split_positions
from samv_data.errors import InputError
from samv_data.splits import fold_rows

SHARES = {"train": 0.6, "validation": 0.2, "test": 0.2}
INNER_SHARES = (0.8, 0.2)
MOST_FITS = 10_000


@dataclass(frozen=True, eq=False)
class Fold:
    """Row numbers. `seed` is for the model that is trained in it."""

    repeat: int
    seed: int
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    def parts(self, data: MultiViewData) -> list[MultiViewData]:
        return [data[self.train], data[self.validation], data[self.test]]


def given_parts(data: MultiViewData) -> np.ndarray:
    """Each row's part in the data's own split, or else "train". A row with no label is in none."""
    data.task.check_learnable(np.asarray(labelled(data).y))
    given = np.full(len(data), "train") if data.parts is None else data.parts
    part = np.where(has_label(data), given, "unlabelled").astype(object)
    if not (part == "train").any():
        raise InputError("The given split has no labelled training row. Correct it, or pass --split none.")
    return part


def assign_parts(data: MultiViewData, seed: int | None) -> np.ndarray:
    """Each row's part. What a given split lacks is drawn from its training rows."""
    part = given_parts(data)
    pool = np.flatnonzero(part == "train")
    drawn = ["train", *(name for name in PARTS[1:] if not (part == name).any())]
    if len(drawn) > 1:
        shares = np.array([SHARES[name] for name in drawn])
        for name, rows in zip(drawn, split_positions(data[pool], list(shares / shares.sum()), seed), strict=True):
            part[pool[rows]] = name
    return part


def read_cv(cv: Any, fewest_folds: int = 2) -> tuple[int, int]:
    """The folds and the repeats, from "5x10", (5, 10) or 5."""
    text = "x".join(map(str, cv)) if isinstance(cv, tuple | list) else str(cv)
    found = re.fullmatch(r"([0-9]{1,9})(?:[xX]([0-9]{1,9}))?", text.strip())
    folds, repeats = (int(found[1]), int(found[2] or 1)) if found else (0, 0)
    if folds < fewest_folds or not 2 <= folds * repeats <= MOST_FITS:
        raise InputError(
            f"Expected FOLDSxREPEATS for cv, such as 5x10, with {fewest_folds} or more folds and 2 to {MOST_FITS:,} in"
            f" all, but received {cv!r}."
        )
    return folds, repeats


def draw_folds(data: MultiViewData, folds: int, repeats: int, seed: int) -> list[Fold]:
    """Stratified folds of the training rows. With one fold, each repeat is the split that `train` would draw."""
    if folds == 1:
        parts = (assign_parts(data, seed + repeat) for repeat in range(repeats))
        return [Fold(at, seed + at, *(np.flatnonzero(part == name) for name in PARTS)) for at, part in enumerate(parts)]
    part, drawn = given_parts(data), list[Fold]()
    pool, given = (np.flatnonzero(part == name) for name in PARTS[:2])
    strata = data.task.strata(np.asarray(data.y)[pool])[0]
    for repeat in range(repeats):
        for kept, held in fold_rows(strata, None if data.groups is None else data.groups[pool], folds, seed + repeat):
            train, validation, own = pool[kept], given, seed + len(drawn)
            if not len(given):
                train, validation = (train[rows] for rows in split_positions(data[train], INNER_SHARES, own))
            drawn.append(Fold(repeat, own, train, validation, pool[held]))
    return drawn


def held_ratio(folds: list[Fold]) -> float:
    """Scored rows over all others, which says how much two folds' models have in common."""
    return float(np.mean([len(fold.test) / (len(fold.train) + len(fold.validation)) for fold in folds]))
