"""The sets, their splits, and the ways in which they are damaged."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.io

import samv_keras as samv
from benchmarks.common import LEAF_SPECIES, dense

# The sets whose folder has another name than theirs.
FOLDERS = {"leaves": "100leaves", "leaves100": "100leaves", "yaleface": "yaleb_48x42", "rosmap": "rosmap_csv"}
YALE_PEOPLE = 8
YALE_IMAGES_PER_VIEW = 32
ABSENT_SHARE = 0.3

Views = dict[str, np.ndarray]


class Samples(NamedTuple):
    """Dense views, and class codes from 0."""

    views: Views
    y: np.ndarray

    def take(self, rows: np.ndarray) -> "Samples":
        return Samples({name: view[rows] for name, view in self.views.items()}, self.y[rows])


def folder_of(name: str, root: Path | None = None) -> Path:
    """The set's folder within `root`, or else within SAMV_DATA."""
    return Path(root or os.environ["SAMV_DATA"], "benchmarks", FOLDERS.get(name, name))


def read(name: str, root: Path | None = None) -> Samples:
    folder = folder_of(name, root)
    if name == "yaleface":
        return read_yale_face(folder / "YaleB.mat")
    path = next(folder.glob("*.mat"), folder)  # A folder with no MAT file has a CSV file for each view.
    return as_samples(name, samv.load_views(path))


def as_samples(name: str, data: samv.MultiViewData) -> Samples:
    """The views are named by their position. Of Leaves only the first six species are kept."""
    views = {f"view{number}": view for number, view in enumerate(dense(data).values(), start=1)}
    samples = Samples(views, np.asarray(data.y))
    return samples.take(samples.y < LEAF_SPECIES) if name == "leaves" else samples


def read_yale_face(path: Path) -> Samples:
    """Eight people of Extended Yale B. Each one's first 32 images are one view, and the next 32 the other."""
    people = scipy.io.loadmat(path)["YaleB"][:YALE_PEOPLE, 1]  # Each is (pixels, images).
    first_images = np.vstack([person.T[:YALE_IMAGES_PER_VIEW] for person in people])
    next_images = np.vstack([person.T[YALE_IMAGES_PER_VIEW : 2 * YALE_IMAGES_PER_VIEW] for person in people])
    y = np.repeat(np.arange(YALE_PEOPLE), YALE_IMAGES_PER_VIEW)
    return as_samples("yaleface", samv.MultiViewData([first_images, next_images], y))


def split(samples: Samples, seed: int) -> list[Samples]:
    """Training, validation and test rows. Each class gives a fifth of its rows to each of the last two."""
    random = np.random.RandomState(seed)
    part_of_row = np.full(len(samples.y), "train", dtype=object)
    for label in range(samples.y.max() + 1):
        rows = random.permutation(np.flatnonzero(samples.y == label))
        fifth = round(len(rows) / 5)
        part_of_row[rows[:fifth]] = "test"
        part_of_row[rows[fifth : 2 * fifth]] = "validation"
    return [samples.take(part_of_row == part) for part in ("train", "validation", "test")]


def with_absent_views(samples: Samples, random: np.random.Generator) -> Samples:
    """Each view of each row is taken away with the same chance, but a row keeps at least one."""
    draws = random.random((len(samples.y), len(samples.views)))
    is_absent = (draws < ABSENT_SHARE) & (draws < draws.max(axis=1, keepdims=True))
    views = {
        name: np.where(is_absent[:, [index]], np.float32("nan"), view)
        for index, (name, view) in enumerate(samples.views.items())
    }
    return Samples(views, samples.y)
