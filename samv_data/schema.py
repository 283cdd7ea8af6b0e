"""What a model knows about its data: views, columns, categories, and classes or targets."""

import keyword
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from samv_data.errors import InputError, quoted, unknown_name, warn
from samv_data.kinds import as_kind
from samv_data.labels import recode
from samv_data.task import Task
from samv_data.view import TOKEN, UNSEEN, Categories, View

RESERVED = ("present", "self")


@dataclass(frozen=True)
class ViewSchema:
    """One view. `input` is its name in layer names and in an export's signatures.

    Attributes:
        width: Its columns or channels.
        steps: Of a sequence, the median length in the training rows.
        size: Of an image, its height and width.
    """

    name: str
    input: str
    width: int
    columns: tuple[str, ...] | None = None
    categories: Categories = field(default_factory=dict)
    steps: int = 0
    size: tuple[int, ...] = ()

    @classmethod
    def of(cls, name: str, input_name: str, view: View) -> "ViewSchema":
        steps = 0
        if view.kind in ("sequence", "tokens"):
            steps = int(np.median(view.lengths()[view.present])) if view.present.any() else 1
        size = view.values.shape[1:3] if view.kind == "image" else ()
        return cls(name, input_name, view.width, view.columns, _used_categories(view), steps, size)

    @property
    def kind(self) -> str:
        if self.size:
            return "image"
        if self.steps:
            return "tokens" if self.categories else "sequence"
        return "table"

    @property
    def shape(self) -> tuple[int | None, ...]:
        """Of one sample, as the model takes it."""
        return (None, self.width) if self.steps else (*self.size, self.width)

    @property
    def usual_shape(self) -> tuple[int, ...]:
        """`shape`, with a sequence at its median length."""
        return tuple(size or self.steps for size in self.shape)

    @property
    def vocabulary(self) -> int | None:
        """Of tokens, the number of known ones."""
        return len(self.categories[TOKEN]) if self.kind == "tokens" else None

    def align(self, view: View) -> View:
        """The view with the model's columns, in the model's order, and the model's category codes."""
        if self.kind != "table" and view.kind == "table" and not view.present.any():  # Such as a list of None.
            return View.absent(len(view), self.usual_shape)
        view = self._order_columns(as_kind(self.name, view, self.kind))
        self.check_shape(view.shape)
        return self._recode(view) if view.columns and (view.categories or self.categories) else view

    def check_shape(self, shape: tuple[int | None, ...]) -> None:
        """None stands for any size."""
        pairs = zip(self.shape, shape, strict=False)
        if len(shape) == len(self.shape) and all(None in pair or pair[0] == pair[1] for pair in pairs):
            return
        if self.kind == "table" and len(shape) == 1:
            raise InputError(f"View {self.name!r} must have {self.width} columns, as in training, but has {shape[0]}.")
        expected, actual = (str(sizes).replace("None", "steps") for sizes in (self.shape, shape))
        raise InputError(f"Each sample of view {self.name!r} must have shape {expected}, as in training, not {actual}.")

    def to_dict(self) -> dict[str, Any]:
        stored: dict[str, Any] = {
            "name": self.name,
            "input": self.input,
            "width": self.width,
            "columns": self.columns and list(self.columns),
            "categories": {column: list(values) for column, values in self.categories.items()},
        }
        if self.steps:
            stored |= {"kind": self.kind, "steps": self.steps}
        if self.size:
            stored |= {"kind": self.kind, "size": list(self.size)}
        return stored

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "ViewSchema":
        return cls(
            name=stored["name"],
            input=stored["input"],
            width=stored["width"],
            columns=stored["columns"] and tuple(stored["columns"]),
            categories={column: tuple(values) for column, values in stored["categories"].items()},
            steps=stored.get("steps", 0),
            size=tuple(stored.get("size", ())),
        )

    def _order_columns(self, view: View) -> View:
        if self.columns is None or view.columns is None or view.columns == self.columns:
            return view
        position = {column: index for index, column in enumerate(view.columns)}
        if missing := [column for column in self.columns if column not in position]:
            if view.columns == tuple(map(str, range(view.width))):  # pandas' stand-in for no names
                return replace(view, columns=self.columns if view.width == self.width else None)
            raise InputError(f"View {self.name!r} lacks the column {quoted(missing)}. Add it; NaN is imputed.")
        if extra := sorted(position.keys() - set(self.columns)):
            warn(f"View {self.name!r}: the model was not trained on the column {quoted(extra)}, and ignores it.")
        order = [position[column] for column in self.columns]
        values = view.values[:, order] if view.sparse else view.values[..., order]
        categories = {column: known for column, known in view.categories.items() if column not in extra}
        present = view.present
        if extra and not view.sparse:  # A row may have held values only in the columns that were dropped.
            present = ~np.isnan(values.reshape(len(view), -1)).all(axis=1)
        return View(values, present, self.columns, categories).hide(~present & view.sparse)

    def _recode(self, view: View) -> View:
        if view.categories == self.categories:
            return view
        if text := [column for column in view.categories if column not in self.categories]:
            raise InputError(
                f"Column {text[0]!r} of view {self.name!r} held numbers in training, but now holds"
                f" {quoted(view.categories[text[0]])}."
            )
        values = view.dense().copy()
        for column, known in self.categories.items():
            cells = values[..., (self.columns or ()).index(column)]
            filled = ~np.isnan(cells)
            given: Iterable[object]
            if column in view.categories:
                given, codes = view.categories[column], cells[filled].astype(int)
            else:  # Categories that look like numbers, such as a stage 1, 2 or 3.
                given, codes = np.unique(cells[filled], return_inverse=True)
            cells[filled] = recode(codes, given, known, UNSEEN)
        return replace(view, values=values, categories=self.categories)


@dataclass(frozen=True, eq=False)
class Schema:
    """The views in the model's order, and its targets. Classes are in the order of the model's outputs."""

    views: tuple[ViewSchema, ...]
    task: Task

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and self.to_dict() == other.to_dict()

    @property
    def names(self) -> list[str]:
        return [view.name for view in self.views]

    @property
    def classes(self) -> np.ndarray:
        return self.task.output_names("classes")

    @property
    def targets(self) -> np.ndarray:
        return self.task.output_names("targets")

    @classmethod
    def of(cls, views: Mapping[str, View], task: Task) -> "Schema":
        """The schema of training rows. Only categories that occur in them are known to it."""
        inputs = _input_names(views)
        return cls(tuple(ViewSchema.of(name, inputs[name], view) for name, view in views.items()), task)

    def align(self, views: Mapping[str, View]) -> dict[str, View]:
        """The views in the model's order. One that is not given is absent for every sample."""
        for name in views:
            if name not in self.names:
                raise unknown_name("view", name, self.names)
        if missing := [name for name in self.names if name not in views]:
            warn(f"The view {quoted(missing)} was not given, so it is absent for every sample.")
        rows = len(next(iter(views.values())))
        return {
            view.name: View.absent(rows, view.usual_shape) if view.name in missing else view.align(views[view.name])
            for view in self.views
        }

    def to_dict(self) -> dict[str, Any]:
        return {"views": [view.to_dict() for view in self.views], **self.task.to_dict()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Schema":
        return cls(tuple(map(ViewSchema.from_dict, stored["views"])), Task.from_dict(stored))


def _used_categories(view: View) -> Categories:
    used = {}
    for column, categories in view.categories.items():
        cells = view.values[..., (view.columns or ()).index(column)]
        used[column] = tuple(categories[int(code)] for code in np.unique(cells[cells >= 0]))
    return used


def _input_names(names: Iterable[str]) -> dict[str, str]:
    """For each view, a name that Keras and a signature can carry: its own, wherever that will do."""
    inputs = dict.fromkeys(names, "")
    taken = set(RESERVED)  # In lower case, since a signature cannot tell "A" from "a".
    safe_names_first = sorted(enumerate(inputs, 1), key=lambda pair: not _is_safe(pair[1]))
    for number, name in safe_names_first:
        safe = name if _is_safe(name) else _safe_form(name, number)
        while safe.lower() in taken:
            safe += f"_{number}"
        taken.add(safe.lower())
        inputs[name] = safe
    return inputs


def _safe_form(name: str, number: int) -> str:
    latin = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    safe = re.sub(r"[^a-z0-9]+", "_", latin.lower()).strip("_") or f"view{number}"
    return safe if _is_safe(safe) else f"view_{safe}"


def _is_safe(name: str) -> bool:
    reserved = keyword.iskeyword(name.lower()) or name.lower() in RESERVED
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)) and not reserved
