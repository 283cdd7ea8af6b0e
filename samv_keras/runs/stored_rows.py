"""A run's own split and folds, and its held-out predictions, as they are read back."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from samv_data.dataset import MultiViewData
from samv_data.files import reading_stored
from samv_data.folds import Fold, draw_folds, draw_split, given_split
from samv_keras.heads.base import Head, LabelledPredictions
from samv_keras.runs import folder as files

HELD_OUT_ARRAYS = ("y", "predictions", "decisions")


def stored_split_and_folds(
    folder: Path, record: dict[str, Any], data: MultiViewData, seed: int
) -> tuple[Fold, list[Fold]]:
    """What the run did not store is drawn as its format drew it."""
    cv = record.get("cv")
    if (table := files.read_split(folder, record)) is not None:
        split = Fold.from_parts(table["part"].to_numpy(), seed)
    else:
        split = draw_split(data, seed) if cv is None else given_split(data, seed)
    if (path := folder / files.FOLDS).exists():
        with reading_stored(path, files.IF_DAMAGED):
            return split, [Fold.from_dict(fold, len(data)) for fold in json.loads(path.read_bytes())]
    return split, [] if cv is None else draw_folds(data, cv[0], cv[1], seed, legacy=record["format_version"] < 3)


def write_held_out(held_out: LabelledPredictions, n_in_first_repeat: int, folder: Path) -> None:
    """The arrays of a further target begin with its number. Without cross-validation, `n_in_first_repeat` is 0."""
    arrays: dict[str, Any] = {}
    for index, scored in enumerate(held_out.by_target().values()):
        if n_in_first_repeat and not scored.head.pools_repeats:
            scored = scored.take(slice(n_in_first_repeat))
        arrays |= {f"{index or ''}{name}": getattr(scored, name) for name in HELD_OUT_ARRAYS}
    np.savez(folder / files.HELD_OUT, **arrays)


def read_held_out(heads: Sequence[Head], folder: Path) -> dict[str, LabelledPredictions]:
    """By the targets' names. Empty for a run of an earlier format."""
    if not (path := folder / files.HELD_OUT).exists():
        return {}
    with reading_stored(path, files.IF_DAMAGED), np.load(path) as arrays:
        return {
            head.target.name: LabelledPredictions(head, *(arrays[f"{index or ''}{name}"] for name in HELD_OUT_ARRAYS))
            for index, head in enumerate(heads)
        }
