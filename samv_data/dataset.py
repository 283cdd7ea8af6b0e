"""MultiViewData: several tables about the same samples."""

import copy
import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from samv_data.errors import InputError, unknown_name, warn
from samv_data.joining import join, name_views
from samv_data.labels import label_columns
from samv_data.schema import Schema
from samv_data.source import Source
from samv_data.splits import split_rows
from samv_data.statistics import ColumnStatistics
from samv_data.view import BLOCK_CELLS, View
from samv_keras.tasks import no_labels, read_labels

PARTS = ("train", "validation", "test")
DIGEST = "hash of the values and labels"  # Its key in `identity`.


class MultiViewData:
    """Views of the same samples, with their labels, ids and groups.

    Args:
        views: A dict or list of arrays, DataFrames or scipy.sparse matrices, one row a sample. A row of NaN is
            an absent view; in a sparse matrix, so is a row that stores NaN and nothing else. DataFrames are
            joined by their index, and their text columns are categories. A view may also be sequences, tokens or
            images: see docs/views.md.
        y: One label a sample, of any type. None or NaN marks a sample that has none. Several numeric targets are
            the columns of a DataFrame, a dict or an array.
        ids: One unique id a sample. By default the DataFrames' index, or else the row numbers from 0.
        groups: Samples with the same group (a patient, a device) stay on one side of every split.
        parts: A split that comes with the data: "train", "validation" or "test" for each sample.
        task: "classification" or "regression". By default, labels with fractions mean regression.

    Attributes:
        y: Codes into `classes`, with -1 for no label, or in regression the numbers. None if there are no labels.
        targets: In regression, the name of each column of `y`.
        classes: The sorted labels. Every subset keeps them all, so codes mean the same in each.
        source: For data from `load_views`: its files, and in `source.notes` all that was guessed.

    Example:
        >>> data = MultiViewData({"size": np.ones((10, 2)), "colour": np.ones((10, 3))}, ["cat", "dog"] * 5)
        >>> [len(part) for part in data.split((0.6, 0.2, 0.2), seed=0)]
        [6, 2, 2]
    """

    def __init__(
        self,
        views: Any,
        y: Any = None,
        *,
        ids: Any = None,
        groups: Any = None,
        parts: Any = None,
        task: str | None = None,
    ) -> None:
        columns = {} if y is None else label_columns(y)
        keys = {name: "y" if len(columns) == 1 else f"column {name!r} of y" for name in columns}
        given = {keys[name]: column for name, column in columns.items()} | {"groups": groups, "parts": parts}
        self._views, vectors, found_ids = join(name_views(views), given, ids)
        self._schema: Schema | None = None
        self.ids: np.ndarray = np.arange(len(self)) if found_ids is None else found_ids
        self.y: np.ndarray | None
        joined = {name: vectors[key] for name, key in keys.items()}
        self.task, self.y = read_labels(joined, task) if joined else (no_labels(), None)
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
        return f"MultiViewData({len(self)} samples, views={widths}, {self.task.outputs} {self.task.key})"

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
    def classes(self) -> np.ndarray:
        return self.task.names_of("classes")

    @property
    def targets(self) -> np.ndarray:
        return self.task.names_of("targets")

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
                "absent_by_class": self._describe_labels(~view.present)["classes"],
                "sparsity": round(1 - ColumnStatistics(view.width).update(view).density, 4),
                "categorical": list(view.categories),
                **({} if view.kind == "table" else {"kind": view.kind, "shape": list(view.values.shape[1:])}),
                **({"steps": view.values.shape[1]} if view.values.ndim == 3 else {}),
            }
            for name, view in self._views.items()
        }
        labels = self._describe_labels(np.ones(len(self), bool))
        return {
            "samples": len(self),
            "views": views,
            **labels,
            "unlabelled": int((~has_label(self)).sum()),
            "groups": None if self.groups is None else len(pd.unique(self.groups)),
            "split": None if self.parts is None else {part: int((self.parts == part).sum()) for part in PARTS},
            "notes": [*(self.source.notes if self.source else []), *labels.get("notes", [])],
        }

    def tfds_builder(self, name: str, data_dir: Any = None) -> Any:
        """A TFDS builder of this data. `download_and_prepare()` writes it, and `as_dataset()` then streams it."""
        from samv_data.tfds import MultiView

        return MultiView(self, name, data_dir)

    def _describe_labels(self, rows: np.ndarray) -> dict[str, Any]:
        return {"classes": {}} | ({} if self.y is None else self.task.describe(self.y[rows & has_label(self)]))

    def _check_parts(self) -> None:
        for part in pd.unique(self.parts):
            if part not in PARTS:
                raise unknown_name("part of a split", part, PARTS)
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


def schema_of(data: MultiViewData) -> Schema:
    """That of a model which is built from these rows."""
    return data._schema or Schema.of(data._views, data.task)


def conformed(data: MultiViewData, schema: Schema) -> MultiViewData:
    """The data with this schema's views, columns, categories and classes. A model built from it has the same."""
    result = copy.copy(data)
    result._views, result._schema, result.task = schema.align(data._views), schema, schema.task
    result.y = None if data.y is None else schema.task.adopt(data.task, data.y)
    return result


def as_task(data: MultiViewData, task: str) -> MultiViewData:
    """The same rows, with their labels read as this task's."""
    result = copy.copy(data)
    if (labels := joint_labels([data])) and (data.task.name != task or data.task.doubt):
        result.task, result.y = read_labels(labels, task)
    return result


def with_views(data: MultiViewData, views: dict[str, View]) -> MultiViewData:
    result = copy.copy(data)
    result._views, result._schema = views, None
    return result


def has_label(data: MultiViewData) -> np.ndarray:
    return np.zeros(len(data), bool) if data.y is None else data.task.known(data.y)


def joint_labels(parts: Sequence[MultiViewData]) -> dict[Any, np.ndarray] | None:
    """The labels of all these parts, one after the other, as MultiViewData takes them."""
    if all(data.y is None for data in parts):
        return None
    tables = [pd.DataFrame(index=range(len(data))) if data.y is None else data.task.labels(data.y) for data in parts]
    name = next((data.targets[:1] for data in parts if len(data.targets)), [0])  # Lone columns need not share it.
    tables = [table.set_axis(name, axis=1) if table.shape[1] == 1 else table for table in tables]
    return {name: column.to_numpy() for name, column in pd.concat(tables).items()}


def split_positions(data: MultiViewData, fractions: Sequence[float], seed: int | None) -> list[np.ndarray]:
    """The row numbers of each part of `data.split`. Unlabelled rows are a stratum of their own."""
    strata, names = (np.zeros(len(data), int), ["(no label)"]) if data.y is None else data.task.strata(data.y)
    return split_rows(strata, names, data.groups, fractions, seed)


def labelled(data: MultiViewData) -> MultiViewData:
    """The samples that have a label."""
    if not (known := has_label(data)).any():
        raise InputError("The data has no labels. Pass them as y, or name them with --label (label=).")
    if missing := int((~known).sum()):
        warn(f"{missing} of {len(data)} samples have no label, and are left out.")
        return data[known]
    return data


def digest(data: MultiViewData) -> str:
    """A hash of the values and the labels, in their order."""
    total = hashlib.sha256(repr((list(data._views), data.task.names.tolist())).encode())
    for view in data._views.values():
        for array in (view.values.data, view.values.indices, view.values.indptr) if view.sparse else (view.values,):
            for block in np.array_split(array, 1 + array.size // BLOCK_CELLS):
                total.update(block.tobytes())
    total.update(b"" if data.y is None else data.y.tobytes())
    return total.hexdigest()


def identity(data: MultiViewData) -> dict[str, Any]:
    """What a stored record keeps, to tell later whether it has the same data."""

    def hashed(vector: np.ndarray | None) -> str | None:
        return None if vector is None else hashlib.sha256(repr([str(item) for item in vector]).encode()).hexdigest()

    return {
        "samples": len(data),
        "views": {name: view.width for name, view in data._views.items()},
        data.task.key: [str(name) for name in data.task.names],
        DIGEST: digest(data),
        "hash of the groups": hashed(data.groups),
        "hash of the given split": hashed(data.parts),
    }
