"""The labels, the groups, the split and the order, from the columns and arrays that the plan names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted
from samv_data.names import PART_OF_SPELLING
from samv_data.readers.execution.samples import Entries
from samv_data.readers.named_array import NamedArray
from samv_data.readers.plan import ArrayPlan, InputPlan, TablePlan
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table
from samv_data.readers.vectors import Vector, array_vectors, column_vector, id_vector, refuse_differing
from samv_data.targets.classes import ClassTarget
from samv_data.time_order import as_times

Values: TypeAlias = np.ndarray | pd.Series  # A Series if they have ids.


class RoleValues(NamedTuple):
    """The targets by their names, and the other vectors by their roles."""

    targets: dict[str, Values]
    others: dict[str, Values]


def read_roles(entries: Entries, target_order: Sequence[str], reading: Reading) -> RoleValues:
    """A role that several inputs have is held in copies, which fill each other's gaps."""
    vectors = defaultdict(list)
    for role, vector in _planned_vectors(entries, reading):
        vectors[role].append(vector)
    targets = _copies_by_target(vectors.pop("label", []), target_order)
    for role, copies in vectors.items():
        reading.resolved_roles.setdefault(role, copies[0].name)
    if targets:
        reading.resolved_roles.setdefault("label", list(targets) if len(targets) > 1 else next(iter(targets)))
    return RoleValues(
        {name: _role_values("label", copies, reading) for name, copies in targets.items()},
        {role: _role_values(role, copies, reading) for role, copies in vectors.items()},
    )


def id_column_with_order(inputs: Sequence[InputPlan]) -> str | None:
    """The column that holds both the order and the ids, as in tables that are joined by their dates."""
    tables = [each for each in inputs if isinstance(each, TablePlan)]
    return next((table.id for table in tables if table.roles.get("order") == [table.id]), None)


def _planned_vectors(entries: Entries, reading: Reading) -> Iterator[tuple[str, Vector]]:
    for plan, entry in entries.items():
        if (
            isinstance(plan, ArrayPlan)
            and isinstance(entry, NamedArray)
            and plan.role not in (None, "present", "absent")
        ):
            yield from ((str(plan.role), vector) for vector in array_vectors(entry, plan.samples, plan.coding))
        elif isinstance(plan, TablePlan) and isinstance(entry, Table):
            for role, name in [(role, name) for role, names in plan.roles.items() for name in names]:
                if name == plan.id and plan.samples != "columns":
                    if role != "order":
                        yield role, id_vector(entry, name)
                elif name in entry.column_names or not reading.schema:  # New data for a model needs no roles.
                    yield role, column_vector(entry, entry.position_of(name))


def _copies_by_target(labels: list[Vector], target_order: Sequence[str]) -> dict[str, list[Vector]]:
    are_copies = not target_order and len({vector.container for vector in labels}) == len(labels)
    targets = defaultdict(list)
    for vector in labels:
        targets[labels[0].name if are_copies else vector.name].append(vector)
    return {name: targets[name] for name in dict.fromkeys([*target_order, *targets]) if name in targets}


def _role_values(role: str, copies: list[Vector], reading: Reading) -> Values:
    refuse_differing(role, copies[0].name, copies)
    if role == "order":
        copies = [replace(vector, values=times_of(_with_all_digits(vector), vector.name, reading)) for vector in copies]
    elif role == "label" and _spelling_tells_classes_apart(copies[0], reading):
        reading.keeps_label_spellings = True  # For the later parts of a split.
        copies = [replace(vector, values=_as_spelled(vector)) for vector in copies]
    values = _merge_copies(copies)
    return _as_part_names(values, copies[0].name) if role == "split" else values


def times_of(values: np.ndarray, name: str, reading: Reading) -> np.ndarray:
    """New data needs its order only if it is split again, so an order that is only remembered raises no error here."""
    try:
        return as_times(values, name, reading.declared_types.get(name))
    except InputError:
        if reading.order:
            raise
        return np.full(len(values), np.nan)


def _with_all_digits(vector: Vector) -> np.ndarray:
    if isinstance(vector.container, Table) and vector.column is not None:
        return vector.container.precise.get(vector.column, vector.values)
    return vector.values


def _as_spelled(vector: Vector) -> np.ndarray:
    if isinstance(vector.container, Table) and vector.column is not None:
        return vector.container.text.get(vector.column, vector.values)
    return vector.values


def _spelling_tells_classes_apart(vector: Vector, reading: Reading) -> bool:
    """Codes such as 250.0 and 250.00 are different classes, though they are one number."""
    is_classification = reading.task == ClassTarget.kind or (not reading.task and vector.is_class_like)
    has_more_spellings = pd.Series(_as_spelled(vector)).nunique() > pd.Series(vector.values).nunique()
    return is_classification and (reading.keeps_label_spellings or (has_more_spellings and not reading.schema))


def _merge_copies(copies: list[Vector]) -> np.ndarray | pd.Series:
    """Copies with ids fill each other's gaps."""
    first = copies[0]
    with_ids = [vector for vector in copies if vector.ids is not None and vector.values.dtype == first.values.dtype]
    if not with_ids:
        return first.values
    merged = pd.concat([pd.Series(vector.values, vector.ids) for vector in with_ids])
    return merged[~merged.index.duplicated()]


def _as_part_names(values: np.ndarray | pd.Series, name: str) -> np.ndarray | pd.Series:
    """Spellings such as "TRAIN" and "val" as "train", "validation" and "test"."""
    parts = pd.Series(values).map(lambda value: PART_OF_SPELLING.get(str(value).lower(), value))
    unknown = [part for part in parts.unique() if part not in PART_OF_SPELLING]
    if unknown:
        raise InputError(
            f"The split {name!r} holds {quoted(unknown)}. Expected train, validation or test for every sample."
        )
    return parts if isinstance(values, pd.Series) else np.asarray(parts, object)
