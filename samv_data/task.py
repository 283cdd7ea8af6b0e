"""What is to be predicted: one or more named targets."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted, unknown_name
from samv_data.labels import UNLABELLED, class_array
from samv_data.targets import TARGETS
from samv_data.targets.base import LabelColumns, Target
from samv_data.targets.classes import ClassTarget
from samv_data.targets.events import has_survival_names
from samv_data.targets.multilabel import MultiLabelTarget, are_flags, is_one_hot
from samv_data.targets.numbers import NumericTarget, has_fractions
from samv_data.targets.survival import SurvivalTarget

TaskArgument = str | Mapping[str, str] | None  # One kind for all of the labels, or a kind for each column of them.

MAX_STREAMED_CLASSES = 1_000_000


@dataclass(frozen=True, eq=False)
class Task:
    """The targets of a data set or a model. The first of them steers early stopping, searches and explanations.

    With one target, `y` is that target's encoded labels. With several, it is a structured array that has a field for
    each, so that it is still one array with a row for each sample.
    """

    targets: tuple[Target, ...]

    @property
    def first(self) -> Target:
        return self.targets[0]

    @property
    def name(self) -> str:
        """The kind of the first target, such as "classification"."""
        return self.first.kind

    @property
    def argument(self) -> TaskArgument:
        """The `task` argument of MultiViewData that gives these kinds of target."""
        return {target.name: target.kind for target in self.targets} if len(self.targets) > 1 else self.name

    def only_target(self, user: str) -> Target:
        """The target, for a `user` that cannot take several."""
        if len(self.targets) > 1:
            raise InputError(
                f"{user} takes one target, but there are several: {quoted(target.name for target in self.targets)}."
                " Pass one of them as the labels, or train on all of them with samv.train or build_model."
            )
        return self.first

    def output_names(self, schema_key: str) -> np.ndarray:
        """The first target's "classes" or its numeric "targets". It has none of the other sort."""
        names = self.first.output_names
        return names if self.first.schema_key == schema_key else names[:0]

    def split(self, y: np.ndarray) -> list[np.ndarray]:
        """Each target's own part of `y`."""
        return [y] if len(self.targets) == 1 else [y[target.name] for target in self.targets]

    def join(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        """The inverse of `split`."""
        if len(self.targets) == 1:
            return parts[0]
        by_name = {target.name: part for target, part in zip(self.targets, parts, strict=True)}
        y = np.empty(len(parts[0]), [(name, part.dtype, part.shape[1:]) for name, part in by_name.items()])
        for name, part in by_name.items():
            y[name] = part
        return y

    def items(self, y: np.ndarray) -> list[tuple[Target, np.ndarray]]:
        """Each target with its part of `y`."""
        return list(zip(self.targets, self.split(y), strict=True))

    def labelled_items(self, y: np.ndarray) -> list[tuple[Target, np.ndarray]]:
        """As `items`, but each part has only the rows that are labelled for its target."""
        return [(target, part[target.is_labelled(part)]) for target, part in self.items(y)]

    def is_labelled(self, y: np.ndarray) -> np.ndarray:
        """True for each row that has a label for any target."""
        return np.any([target.is_labelled(part) for target, part in self.items(y)], axis=0)

    def strata(self, y: np.ndarray) -> tuple[np.ndarray, list[object]]:
        return self.first.strata(self.split(y)[0])

    def memberships(self, y: np.ndarray) -> np.ndarray | None:
        """Those of all targets. None if `strata` is all that a split must keep in proportion."""
        if len(self.targets) == 1 and self.first.has_exclusive_strata:
            return None
        return np.hstack([target.memberships(part) for target, part in self.items(y)])

    def decode(self, y: np.ndarray) -> pd.DataFrame:
        if len(self.targets) == 1:
            return self.first.decode(y)
        tables = {target.name: target.decode(part) for target, part in self.items(y)}
        return pd.DataFrame(
            {
                name if table.shape[1] == 1 else f"{name}.{column}": cells
                for name, table in tables.items()
                for column, cells in table.items()
            }
        )

    def recode(self, source: "Task", y: np.ndarray, strict: bool = True) -> np.ndarray:
        """The `y` of another data set, in this task's encoding. Several targets are matched by name."""
        if len(self.targets) == 1:
            return self.first.recode(source.only_target("This model"), y, strict)
        source, y = self.completed(source, y)
        return self.join(
            [target.recode(*given, strict) for target, given in zip(self.targets, source.items(y), strict=True)]
        )

    def completed(self, source: "Task", y: np.ndarray) -> tuple["Task", np.ndarray]:
        """Another data set's task and `y`, with this task's targets in its order. One that it lacks is unknown."""
        given = {target.name: (target, part) for target, part in source.items(y)}
        if not any(target.name in given for target in self.targets):
            raise InputError(f"The model has several targets. Name each one's labels, as with task={self.argument}.")
        no_labels = np.full(len(y), UNLABELLED)
        pairs = [
            given.get(target.name) or (target, target.recode(NO_LABELS.first, no_labels, strict=False))
            for target in self.targets
        ]
        task = Task(tuple(target for target, _ in pairs))
        return task, task.join([part for _, part in pairs])

    def describe(self, y: np.ndarray) -> dict[str, Any]:
        descriptions = {target.name: target.describe(part) for target, part in self.labelled_items(y)}
        by_target = {"by_target": descriptions} if len(descriptions) > 1 else {}
        notes = [note for target in self.targets for note in (target.ambiguity, target.note) if note]
        return descriptions[self.first.name] | by_target | {"notes": notes}

    def with_horizons(self, horizons: Sequence[float] | None) -> "Task":
        """For a task that has been fitted."""
        if horizons is None:
            return self
        targets = tuple(target.with_horizons(horizons) for target in self.targets)
        if targets == self.targets:
            raise InputError(f"Horizons are times at which to report survival, and the task is {self.argument}.")
        return Task(targets)

    def fit(self, y: np.ndarray) -> "Task":
        """Checks that the training labels hold something to learn, and makes the choices that rest on them."""
        for target, part in self.labelled_items(y):
            if not len(part):
                raise InputError(f"No training sample has the target {target.name!r}. Leave it out.")
            target.check_learnable(part)
        return Task(tuple(target.fit(part) for target, part in self.labelled_items(y)))

    def to_dict(self) -> dict[str, Any]:
        if len(self.targets) == 1:
            return _stored_target(self.first)
        return {"named_targets": [{"name": target.name, **_stored_target(target)} for target in self.targets]}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Task":
        entries = stored.get("named_targets", [stored])
        return cls(tuple(_target_class(_stored_kind(entry)).from_dict(entry) for entry in entries))


NO_LABELS = Task((ClassTarget(class_array([])),))


def encode_task(columns: LabelColumns, task: TaskArgument) -> tuple[Task, np.ndarray]:
    """The task and its `y`, from a user's labels."""
    if isinstance(task, Mapping):
        return _encode_named_targets(columns, task)
    target, y = _target_class(task or inferred_kind(columns)).encode(columns, explicit=task is not None)
    return Task((target,)), y


def inferred_kind(columns: LabelColumns) -> str:
    """Rows with exactly one 1 are left to the classes, whose message says what to do with them."""
    if has_survival_names(columns):
        return SurvivalTarget.kind
    if any(has_fractions(column) for column in columns.values()):
        return NumericTarget.kind
    if len(columns) > 1 and are_flags(columns) and not is_one_hot(MultiLabelTarget.encode(columns, False)[1]):
        return MultiLabelTarget.kind
    return ClassTarget.kind


def encode_streamed_task(y: np.ndarray) -> tuple[Task, np.ndarray]:
    """As `encode_task`, for the labels of a stream. They have no names, so whole numbers are class codes."""
    columns = y.reshape(len(y), -1).T
    if y.dtype.kind == "f" and has_fractions(columns.ravel()):
        task, y = encode_task(dict(enumerate(columns)), NumericTarget.kind)
        if not task.is_labelled(y).all():
            raise InputError("A target in the data set is NaN. Filter out those rows.")
        return task, y
    if y.dtype.kind not in "biuf" or len(columns) > 1 or not ((y >= 0) & (y < MAX_STREAMED_CLASSES)).all():
        raise InputError(f"Expected class codes 0, 1, 2, ... in the data set, but found {y[:3].tolist()}.")
    return Task((ClassTarget(np.arange(int(y.max()) + 1)),)), y.ravel().astype("int32")


def _encode_named_targets(columns: LabelColumns, kinds: Mapping[str, str]) -> tuple[Task, np.ndarray]:
    owners = {column: owner_of(column, kinds) for column in columns}
    if set(kinds) != set(owners.values()):
        raise InputError(f"task names {quoted(kinds)}, but y has the columns {quoted(columns)}. Give each its task.")
    targets, parts = [], []
    for name, kind in kinds.items():
        if len(kinds) > 1 and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", str(name)):
            raise InputError(
                f"The target {name!r} will name an output of the model, so it needs a name of Latin letters, digits"
                " and underscores that begins with a letter. Rename its column."
            )
        target, part = _target_class(kind).encode(_own_columns(name, columns, owners), explicit=True)
        targets.append(replace(target, name=name))
        parts.append(part)
    task = Task(tuple(targets))
    return task, task.join(parts)


def owner_of(column: Hashable, kinds: Mapping[str, str]) -> Hashable:
    """A target takes the column of its name, and those that begin with its name and a dot or an underscore."""
    if column in kinds:
        return column
    return max((name for name in kinds if str(column).startswith((f"{name}.", f"{name}_"))), key=len, default=None)


def _own_columns(name: str, columns: LabelColumns, owners: Mapping[Hashable, Hashable]) -> LabelColumns:
    own = {column: cells for column, cells in columns.items() if owners[column] == name}
    return own if name in own else {str(column).removeprefix(f"{name}."): cells for column, cells in own.items()}


def _stored_target(target: Target) -> dict[str, Any]:
    """Its kind is written only where its outputs' key does not tell it."""
    stored = target.to_dict()
    return stored if _stored_kind(stored) == target.kind else {"task": target.kind, **stored}


def _stored_kind(stored: Mapping[str, Any]) -> str:
    return stored.get("task") or next(kind for kind, target in TARGETS.items() if target.schema_key in stored)


def _target_class(kind: str) -> type[Target]:
    if kind not in TARGETS:
        raise unknown_name("task", kind, TARGETS)
    return TARGETS[kind]
