"""MultiViewData: several tables about the same samples."""

import copy
import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from samv_keras.data.joining import join, name_views
from samv_keras.data.labels import UNLABELLED, class_array, encode_labels, warn_of_lookalikes
from samv_keras.data.source import Source
from samv_keras.data.splits import split_rows
from samv_keras.data.statistics import ColumnStatistics
from samv_keras.data.view import BLOCK_CELLS, View
from samv_keras.errors import InputError, unknown, warn

PARTS = ("train", "validation", "test")


class MultiViewData:
    """Views of the same samples, with their labels, ids and groups.

    Args:
        views: A dict or list of arrays, DataFrames or scipy.sparse matrices, one row a sample. A row of NaN is
            an absent view; in a sparse matrix, so is a row that stores NaN and nothing else. DataFrames are
            joined by their index, and their text columns are categories.
        y: One label a sample, of any type. None or NaN marks a sample that has none.
        ids: One unique id a sample. By default the DataFrames' index, or else the row numbers from 0.
        groups: Samples with the same group (a patient, a device) stay on one side of every split.
        parts: A split that comes with the data: "train", "validation" or "test" for each sample.

    Attributes:
        y: Codes into `classes`, with -1 for no label. None if there are no labels.
        classes: The sorted labels. Every subset keeps them all, so codes mean the same in each.
        source: For data from `load_views`: its files, and in `source.notes` all that was guessed.

    Example:
        >>> data = MultiViewData({"size": np.ones((10, 2)), "colour": np.ones((10, 3))}, ["cat", "dog"] * 5)
        >>> [len(part) for part in data.split((0.6, 0.2, 0.2), seed=0)]
        [6, 2, 2]
    """

    def __init__(self, views: Any, y: Any = None, *, ids: Any = None, groups: Any = None, parts: Any = None) -> None:
        self._views, vectors, found_ids = join(name_views(views), {"y": y, "groups": groups, "parts": parts}, ids)
        self.ids: np.ndarray = np.arange(len(self)) if found_ids is None else found_ids
        self.y: np.ndarray | None
        self.y, self.classes = (None, class_array([])) if y is None else encode_labels(vectors["y"])
        warn_of_lookalikes(self.classes)
        self.groups = vectors.get("groups")
        self.parts = vectors.get("parts")
        self.source: Source | None = None
        if self.groups is not None and (missing := pd.isna(self.groups)).any():
            raise InputError(f"Sample {self.ids[missing][0]} has no group. Give a lone sample a group of its own.")
        if self.parts is not None:
            self._check_parts()

    def __len__(self) -> int:
        return len(next(iter(self._views.values())))

    def __repr__(self) -> str:
        widths = {name: view.width for name, view in self._views.items()}
        return f"MultiViewData({len(self)} samples, views={widths}, {len(self.classes)} classes)"

    def __getitem__(self, rows: Any) -> "MultiViewData":
        """The samples at these positions: a slice, row numbers or a boolean mask."""
        if not isinstance(rows, slice):
            rows = np.atleast_1d(np.arange(len(self))[rows])
        subset = copy.copy(self)
        subset.source = None
        subset._views = {name: view.take(rows) for name, view in self._views.items()}
        for name in ("y", "ids", "groups", "parts"):
            if (values := getattr(self, name)) is not None:
                setattr(subset, name, values[rows])
        return subset

    @property
    def views(self) -> dict[str, Any]:
        """Each view as a float32 array, as a DataFrame if its columns have names, or as a sparse array."""
        return {name: view.table() for name, view in self._views.items()}

    @property
    def present(self) -> np.ndarray:
        """(samples, views), True where the sample has that view."""
        return np.stack([view.present for view in self._views.values()], axis=1)

    def split(self, fractions: Sequence[float] = (0.6, 0.2, 0.2), seed: int | None = 0) -> tuple["MultiViewData", ...]:
        """Random parts, stratified by class, with each group whole. The first is for training."""
        return tuple(self[rows] for rows in split_positions(self, fractions, seed))

    def describe(self) -> dict[str, Any]:
        """What `samv inspect --json` prints."""
        views = {
            name: {
                "width": view.width,
                "absent": int((~view.present).sum()),
                "absent_by_class": self._class_counts(~view.present),
                "sparsity": round(1 - ColumnStatistics(view.width).update(view).density, 4),
                "categorical": list(view.categories),
                **({"steps": view.values.shape[1]} if view.values.ndim == 3 else {}),
            }
            for name, view in self._views.items()
        }
        return {
            "samples": len(self),
            "views": views,
            "classes": self._class_counts(np.ones(len(self), bool)),
            "unlabelled": len(self) if self.y is None else int((self.y == UNLABELLED).sum()),
            "groups": None if self.groups is None else len(pd.unique(self.groups)),
            "split": None if self.parts is None else {part: int((self.parts == part).sum()) for part in PARTS},
            "notes": list(self.source.notes) if self.source else [],
        }

    def tfds_builder(self, name: str, data_dir: Any = None) -> Any:
        """A TFDS builder of this data. `download_and_prepare()` writes it, and `as_dataset()` then streams it."""
        from samv_keras.data.tfds import MultiView

        return MultiView(self, name, data_dir)

    def _class_counts(self, rows: np.ndarray) -> dict[str, int]:
        codes = np.zeros(0, int) if self.y is None else self.y[rows & (self.y != UNLABELLED)]
        return {str(self.classes[code]): int(count) for code, count in enumerate(np.bincount(codes)) if count}

    def _check_parts(self) -> None:
        for part in pd.unique(self.parts):
            if part not in PARTS:
                raise unknown("part of a split", part, PARTS)
        if self.groups is not None:
            sides = pd.Series(self.parts).groupby(self.groups, sort=False).nunique()
            if sides.max() > 1:
                raise InputError(
                    f"Group {str(sides.idxmax())!r} is in more than one part of the given split, so its scores would"
                    " be too good. Put each group in one part, or leave out the split."
                )


def stored_views(data: MultiViewData) -> dict[str, View]:
    """The views as the package works on them."""
    return data._views


def split_positions(data: MultiViewData, fractions: Sequence[float], seed: int | None) -> list[np.ndarray]:
    """The row numbers of each part of `data.split`. Unlabelled rows are a stratum of their own."""
    strata = np.zeros(len(data), int) if data.y is None else data.y % (len(data.classes) + 1)
    return split_rows(strata, [*data.classes, "(no label)"], data.groups, fractions, seed)


def labelled(data: MultiViewData) -> MultiViewData:
    """The samples that have a label."""
    if data.y is None or (data.y == UNLABELLED).all():
        raise InputError("The data has no labels. Pass them as y, or name them with --label (label=).")
    if missing := int((data.y == UNLABELLED).sum()):
        warn(f"{missing} of {len(data)} samples have no label, and are left out.")
        return data[data.y != UNLABELLED]
    return data


def digest(data: MultiViewData) -> str:
    """A hash of the values and the labels, in their order."""
    total = hashlib.sha256(repr((list(data._views), data.classes.tolist())).encode())
    for view in data._views.values():
        for array in (view.values.data, view.values.indices, view.values.indptr) if view.sparse else (view.values,):
            for block in np.array_split(array, 1 + array.size // BLOCK_CELLS):
                total.update(block.tobytes())
    total.update(b"" if data.y is None else data.y.tobytes())
    return total.hexdigest()
