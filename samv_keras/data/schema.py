"""What a model knows about its data: views, columns, categories, and classes or targets."""

import keyword
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from samv_keras.data.view import UNSEEN, Categories, View
from samv_keras.errors import InputError, listed, unknown, warn
from samv_keras.labels import recode
from samv_keras.tasks import stored_task
from samv_keras.tasks.base import Task

RESERVED = ("present", "self")


@dataclass(frozen=True)
class ViewSchema:
    """One view. `input` is its name in layer names and in an export's signatures."""

    name: str
    input: str
    width: int
    columns: tuple[str, ...] | None = None
    categories: Categories = field(default_factory=dict)

    def align(self, view: View) -> View:
        """The view with the model's columns, in the model's order, and the model's category codes."""
        view = self._order_columns(view)
        if view.values.shape[1:] != (self.width,):
            received = view.width if view.values.ndim == 2 else f"shape {view.values.shape}"
            raise InputError(f"View {self.name!r} must have {self.width} columns, as in training, but has {received}.")
        return self._recode(view) if view.columns and (view.categories or self.categories) else view

    def _order_columns(self, view: View) -> View:
        if self.columns is None or view.columns is None or view.columns == self.columns:
            return view
        position = {column: index for index, column in enumerate(view.columns)}
        if missing := [column for column in self.columns if column not in position]:
            if view.columns == tuple(map(str, range(view.width))):  # pandas' stand-in for no names
                return replace(view, columns=self.columns if view.width == self.width else None)
            raise InputError(f"View {self.name!r} lacks the column {listed(missing)}. Add it; NaN is imputed.")
        if extra := sorted(position.keys() - set(self.columns)):
            warn(f"View {self.name!r}: the model was not trained on the column {listed(extra)}, and ignores it.")
        values = view.values[:, [position[column] for column in self.columns]]
        categories = {column: found for column, found in view.categories.items() if column not in extra}
        present = view.present if view.sparse or not extra else ~np.isnan(values).all(axis=1)
        return View(values, present, self.columns, categories).hide(~present & view.sparse)

    def _recode(self, view: View) -> View:
        if view.categories == self.categories:
            return view
        if text := [column for column in view.categories if column not in self.categories]:
            raise InputError(
                f"Column {text[0]!r} of view {self.name!r} held numbers in training, but now holds"
                f" {listed(view.categories[text[0]])}."
            )
        values = view.dense().copy()
        for column, known in self.categories.items():
            cells = values[:, (self.columns or ()).index(column)]
            filled = ~np.isnan(cells)
            given: Iterable[Any]
            if column in view.categories:
                given, codes = view.categories[column], cells[filled].astype(int)
            else:  # Categories that look like numbers, such as a stage 1, 2 or 3.
                given, codes = np.unique(cells[filled], return_inverse=True)
            cells[filled] = recode(codes, given, known, UNSEEN)
        return replace(view, values=values, categories=self.categories)


@dataclass(frozen=True, eq=False)
class Schema:
    """The views in the model's order, and the classes or targets in the order of its outputs."""

    views: tuple[ViewSchema, ...]
    task: Task

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and self.to_dict() == other.to_dict()

    @property
    def names(self) -> list[str]:
        return [view.name for view in self.views]

    @property
    def classes(self) -> np.ndarray:
        return self.task.names_of("classes")

    @property
    def targets(self) -> np.ndarray:
        return self.task.names_of("targets")

    @classmethod
    def of(cls, views: Mapping[str, View], task: Task) -> "Schema":
        """The schema of training rows. Only categories that occur in them are known to it."""
        inputs = _input_names(views)
        described = (
            ViewSchema(name, inputs[name], view.width, view.columns, _used_categories(view))
            for name, view in views.items()
        )
        return cls(tuple(described), task)

    def align(self, views: Mapping[str, View]) -> dict[str, View]:
        """The views in the model's order. One that is not given is absent for every sample."""
        for name in views:
            if name not in self.names:
                raise unknown("view", name, self.names)
        if missing := [name for name in self.names if name not in views]:
            warn(f"The view {listed(missing)} was not given, so it is absent for every sample.")
        rows = len(next(iter(views.values())))
        return {
            view.name: View.absent(rows, view.width) if view.name in missing else view.align(views[view.name])
            for view in self.views
        }

    def to_dict(self) -> dict[str, Any]:
        views = [
            {
                "name": view.name,
                "input": view.input,
                "width": view.width,
                "columns": view.columns and list(view.columns),
                "categories": {column: list(found) for column, found in view.categories.items()},
            }
            for view in self.views
        ]
        return {"views": views, **self.task.to_dict()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Schema":
        views = (
            ViewSchema(
                view["name"],
                view["input"],
                view["width"],
                view["columns"] and tuple(view["columns"]),
                {column: tuple(found) for column, found in view["categories"].items()},
            )
            for view in stored["views"]
        )
        return cls(tuple(views), stored_task(stored))


def _used_categories(view: View) -> Categories:
    used = {}
    for column, categories in view.categories.items():
        cells = view.values[:, (view.columns or ()).index(column)]
        used[column] = tuple(categories[int(code)] for code in np.unique(cells[cells >= 0]))
    return used


def _input_names(names: Iterable[str]) -> dict[str, str]:
    """For each view, a name that Keras and a signature can carry: its own, wherever that will do."""
    inputs = dict.fromkeys(names, "")
    taken = set(RESERVED)  # In lower case, since a signature cannot tell "A" from "a".
    for number, name in sorted(enumerate(inputs, 1), key=lambda pair: not _is_safe(pair[1])):
        safe = name
        if not _is_safe(name):
            latin = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
            safe = re.sub(r"[^a-z0-9]+", "_", latin.lower()).strip("_") or f"view{number}"
            safe = safe if _is_safe(safe) else f"view_{safe}"
        while safe.lower() in taken:
            safe += f"_{number}"
        taken.add(safe.lower())
        inputs[name] = safe
    return inputs


def _is_safe(name: str) -> bool:
    reserved = keyword.iskeyword(name.lower()) or name.lower() in RESERVED
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)) and not reserved
