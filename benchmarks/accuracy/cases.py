"""The sets, their splits, and the ways in which they are damaged."""

import os
from pathlib import Path

import numpy as np
import scipy.io

import samv_keras as samv
from benchmarks.common import dense

Views = dict[str, np.ndarray]
Part = tuple[Views, np.ndarray]

FOLDERS = {"leaves": "100leaves", "leaves100": "100leaves", "yaleface": "yaleb_48x42", "rosmap": "rosmap_csv"}
NAMES = ["leaves", "yaleface", "reuters", "bbc", "cornell", "texas", "washington", "wisconsin"]
NAMES += ["handwritten", "scene15", "pie", "leaves100", "rosmap"]
ABSENT_SHARE = 0.3


def read(name: str, root: Path | None = None) -> Part:
    """From `root`, or else SAMV_DATA. Leaves is six species, and YaleFace eight people's images in two halves."""
    folder = Path(root or os.environ["SAMV_DATA"], "benchmarks", FOLDERS.get(name, name))
    if name == "yaleface":
        images = np.stack([person.T[:64] for person in scipy.io.loadmat(folder / "YaleB.mat")["YaleB"][:8, 1]])
        halves = [half.reshape(8 * 32, -1) for half in np.split(images, 2, axis=1)]
        data = samv.MultiViewData(halves, np.arange(8 * 32) // 32)
    else:
        data = samv.load_views(next(folder.glob("*.mat"), folder))
    y = np.asarray(data.y)
    kept = y < (6 if name == "leaves" else len(data.classes))
    return {f"view{at}": x[kept] for at, x in enumerate(dense(data).values(), 1)}, y[kept]


def split(views: Views, y: np.ndarray, seed: int) -> list[Part]:
    """Training, validation and test rows. Each class gives a fifth of its rows to each of the last two."""
    random, fifths = np.random.RandomState(seed), np.empty(len(y))
    for label in range(y.max() + 1):
        (rows,) = np.nonzero(y == label)
        fifths[random.permutation(rows)] = np.arange(len(rows)) // (round(len(rows) / 5) or np.nan)
    parts = ~(fifths < 2), fifths == 1, fifths == 0
    return [({name: x[rows] for name, x in views.items()}, y[rows]) for rows in parts]


def with_absent(part: Part, random: np.random.Generator) -> Part:
    """Each view of each row goes with the same chance, but a row keeps at least one."""
    views, y = part
    draws = random.random((len(y), len(views)))
    gone = (draws < ABSENT_SHARE) & (draws < draws.max(axis=1, keepdims=True))
    return {name: np.where(gone[:, [at]], np.float32("nan"), x) for at, (name, x) in enumerate(views.items())}, y


def with_mixups(part: Part, random: np.random.Generator) -> tuple[Part, np.ndarray]:
    """In half of the rows one view, drawn for that row, is another row's. Also returns which, as (rows, views)."""
    views, y = part
    wrong = np.eye(len(views), dtype=bool)[random.integers(len(views), size=len(y))]
    wrong &= random.permutation(len(y))[:, None] < len(y) / 2
    others = (np.arange(len(y)) + random.integers(1, len(y), size=len(y))) % len(y)
    return ({name: np.where(wrong[:, [at]], x[others], x) for at, (name, x) in enumerate(views.items())}, y), wrong
