"""MultiViewData: several tables about the same samples.

The functions below the class are for this package and `samv_keras`. They are not methods, which would be public.
"""

import copy
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

from samv_data.errors import InputError, unknown_name, warn
from samv_data.files import PathLike
from samv_data.joining import join, name_views
from samv_data.labels import label_columns
from samv_data.schema import Schema
from samv_data.source import Source
from samv_data.splits import PARTS, split_rows
from samv_data.statistics import ColumnStatistics
from samv_data.targets.base import UNLABELLED_STRATUM
from samv_data.task import NO_LABELS, Task, TaskArgument, encode_task
from samv_data.view import View

if TYPE_CHECKING:
    from tensorflow_datasets.core import DatasetBuilder

# Each view is an array, a DataFrame, a sparse matrix or a list of samples.
Views = Mapping[Any, object] | Sequence[object]
Labels: TypeAlias = npt.ArrayLike | pd.Series | pd.DataFrame | Mapping[Any, npt.ArrayLike]


class MultiViewData:
    """Views of the same samples, with their labels, ids and groups.

    Args:
        views: A dict or list of arrays, DataFrames or scipy.sparse matrices, one row a sample. A row of NaN is
            an absent view; in a sparse matrix, so is a row that stores NaN and nothing else. DataFrames are
            joined by their index, and their text columns are categories. A view may also be sequences, tokens or
            images: see docs/views.md.
        y: One label a sample, of any type. None or NaN marks a sample that has none. Several targets are the columns
            of a DataFrame, a dict or an array.
        ids: One unique id a sample. By default the DataFrames' index, or else the row numbers from 0.
        groups: Samples with the same group (a patient, a device) stay on one side of every split.
        parts: A split that comes with the data: "train", "validation" or "test" for each sample.
        task: "classification" or "regression". By default, labels with fractions mean regression. A dict gives each
            column of `y` its own task, and a model then has a head and a named output for each.

    Attributes:
        y: Codes into `classes`, with -1 for no label, or in regression the numbers. None if there are no labels.
            With a task for each column, it is a structured array with a field for each.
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
        views: Views,
        y: Labels | None = None,
        *,
        ids: npt.ArrayLike | None = None,
        groups: npt.ArrayLike | None = None,
        parts: npt.ArrayLike | None = None,
        task: TaskArgument = None,
    ) -> None:
        labels = {} if y is None else label_columns(y)
        # `join` names each vector by its title in its messages.
        titles = {name: "y" if len(labels) == 1 else f"column {name!r} of y" for name in labels}
        vectors = {titles[name]: column for name, column in labels.items()} | {"groups": groups, "parts": parts}
        self._views, joined, joined_ids = join(name_views(views), vectors, ids)
        self._schema: Schema | None = None

        self.ids: np.ndarray = np.arange(len(self)) if joined_ids is None else joined_ids
        self.task: Task = NO_LABELS
        self.y: np.ndarray | None = None
        if labels:
            self.task, self.y = encode_task({name: joined[title] for name, title in titles.items()}, task)
        self.groups: np.ndarray | None = joined.get("groups")
        self.parts: np.ndarray | None = joined.get("parts")
        self.source: Source | None = None
        self._check_groups()
        self._check_parts()

    def __len__(self) -> int:
        return len(next(iter(self._views.values())))

    def __repr__(self) -> str:
        widths = {name: view.width for name, view in self._views.items()}
        outputs = ", ".join(f"{target.n_outputs} {target.schema_key}" for target in self.task.targets)
        return f"MultiViewData({len(self)} samples, views={widths}, {outputs})"

    def __getitem__(self, rows: slice | npt.ArrayLike) -> "MultiViewData":
        """The samples at these positions: a slice, row numbers or a boolean mask."""
        index = rows if isinstance(rows, slice) else np.atleast_1d(np.arange(len(self))[rows])  # type: ignore[index]
        subset = copy.copy(self)
        subset.source = None
        subset._views = {name: view.take(index) for name, view in self._views.items()}
        for name in ("y", "ids", "groups", "parts"):
            if (values := getattr(self, name)) is not None:
                setattr(subset, name, values[index])
        return subset

    @property
    def classes(self) -> np.ndarray:
        return self.task.output_names("classes")

    @property
    def targets(self) -> np.ndarray:
        return self.task.output_names("targets")

    @property
    def views(self) -> dict[str, Any]:
        """Each view as a float32 array, as a DataFrame if its columns have names, or as a sparse array."""
        return {name: view.table() for name, view in self._views.items()}

    @property
    def present(self) -> np.ndarray:
        """(samples, views), True where the sample has that view."""
        return np.stack([view.present for view in self._views.values()], axis=1)

    def split(self, fractions: Sequence[float] = (0.6, 0.2, 0.2), seed: int | None = 0) -> tuple["MultiViewData", ...]:
        """Splits the samples at random, stratified by class, with each group on one side.

        Args:
            fractions: The share of each part. The first part is for training, and keeps any class too rare to split.
            seed: The same seed gives the same parts.

        Returns:
            One MultiViewData for each fraction.
        """
        return tuple(self[rows] for rows in split_indices(self, fractions, seed))

    def describe(self) -> dict[str, Any]:
        """The numbers of samples, columns, absent rows and classes, and the notes: what `samv inspect` prints."""
        labels = self._describe_labels(np.ones(len(self), bool))
        return {
            "samples": len(self),
            "views": {name: self._describe_view(view) for name, view in self._views.items()},
            **labels,
            "unlabelled": int((~has_label(self)).sum()),
            "groups": None if self.groups is None else len(pd.unique(self.groups)),
            "split": None if self.parts is None else {part: int((self.parts == part).sum()) for part in PARTS},
            "notes": [*(self.source.notes if self.source else []), *labels.get("notes", [])],
        }

    def tfds_builder(self, name: str, data_dir: PathLike | None = None) -> "DatasetBuilder":
        """This data as a data set of TensorFlow Datasets.

        Args:
            name: The data set's name.
            data_dir: Where to write it. By default TFDS's own folder.

        Returns:
            A builder. Its `download_and_prepare()` writes the data set, and `as_dataset()` then streams it.
        """
        from samv_data.tfds_builder import MultiView  # It imports TensorFlow.

        self.task.only_target("A TFDS data set")
        return MultiView(name, data_dir, self._views, self.task, self.y, self.ids, self.groups, self.parts)

    def _describe_view(self, view: View) -> dict[str, Any]:
        description = {
            "width": view.width,
            "absent": int((~view.present).sum()),
            "absent_by_class": self._describe_labels(~view.present)["classes"],
            "sparsity": round(1 - ColumnStatistics(view.width).update(view).density, 4),
            "categorical": list(view.categories),
        }
        if view.kind != "table":
            description |= {"kind": view.kind, "shape": list(view.values.shape[1:])}
        if view.kind in ("sequence", "tokens"):
            description["steps"] = view.values.shape[1]
        return description

    def _describe_labels(self, rows: np.ndarray) -> dict[str, Any]:
        return {"classes": {}} | ({} if self.y is None else self.task.describe(self.y[rows & has_label(self)]))

    def _check_groups(self) -> None:
        if self.groups is not None and (missing := pd.isna(self.groups)).any():
            raise InputError(f"Sample {self.ids[missing][0]} has no group. Give a lone sample a group of its own.")

    def _check_parts(self) -> None:
        if self.parts is None:
            return
        for part in pd.unique(self.parts):
            if part not in PARTS:
                raise unknown_name("part of a split", part, PARTS)
        if self.groups is not None:
            parts_per_group = pd.Series(self.parts).groupby(self.groups, sort=False).nunique()
            if parts_per_group.max() > 1:
                raise InputError(
                    f"Group {str(parts_per_group.idxmax())!r} is in more than one part of the given split, so its"
                    " scores would be too good. Put each group in one part, or leave out the split."
                )


def stored_views(data: MultiViewData) -> dict[str, View]:
    """The views as the package works on them."""
    return data._views


def schema_of(data: MultiViewData) -> Schema:
    """The schema of a model that is built from these rows."""
    return Schema(data._schema.views, data.task) if data._schema else Schema.of(data._views, data.task)


def conform_to_schema(data: MultiViewData, schema: Schema) -> MultiViewData:
    """The data with this schema's views, columns, categories and classes. A model built from it has the same."""
    result = copy.copy(data)
    result._views = schema.align(data._views)
    result._schema = schema
    result.task = schema.task
    result.y = None if data.y is None else schema.task.recode(data.task, data.y)
    return result


def with_views(data: MultiViewData, views: dict[str, View]) -> MultiViewData:
    result = copy.copy(data)
    result._views = views
    result._schema = None
    return result


def with_task(data: MultiViewData, task: Task) -> MultiViewData:
    """The same rows and the same `y`, under a task with the same encoding."""
    result = copy.copy(data)
    result.task = task
    return result


def relabelled_as(data: MultiViewData, kind: str) -> MultiViewData:
    """The same rows, with their labels read as this kind of target."""
    result = copy.copy(data)
    if data.y is not None and (data.task.name != kind or data.task.first.ambiguity):
        columns: dict[Hashable, np.ndarray] = {
            name: column.to_numpy() for name, column in data.task.decode(data.y).items()
        }
        result.task, result.y = encode_task(columns, kind)
    return result


def has_label(data: MultiViewData) -> np.ndarray:
    return np.zeros(len(data), bool) if data.y is None else data.task.is_labelled(data.y)


def drop_unlabelled(data: MultiViewData) -> MultiViewData:
    """The samples that have a label. It warns of the others."""
    is_labelled = has_label(data)
    if not is_labelled.any():
        raise InputError("The data has no labels. Pass them as y, or name them with --label (label=).")
    if is_labelled.all():
        return data
    warn(f"{(~is_labelled).sum()} of {len(data)} samples have no label, and are left out.")
    return data[is_labelled]


def labels_of(data: MultiViewData) -> np.ndarray:
    """The `y` of data that is known to have labels."""
    assert data.y is not None
    return data.y


def split_indices(data: MultiViewData, fractions: Sequence[float], seed: int | None) -> list[np.ndarray]:
    """The row numbers of each part of `data.split`. Unlabelled rows are a stratum of their own."""
    if data.y is None:
        return split_rows(np.zeros(len(data), int), [UNLABELLED_STRATUM], data.groups, fractions, seed)
    strata, names = data.task.strata(data.y)
    return split_rows(strata, names, data.groups, fractions, seed)
