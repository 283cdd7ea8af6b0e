"""Which of the candidate vectors are the labels, the groups and the split."""

from dataclasses import replace

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted, unknown_name
from samv_data.names import PART_OF_SPELLING
from samv_data.readers.label_guess import is_grouping, likeliest_labels
from samv_data.readers.reading import NONE, Reading
from samv_data.readers.tables.table import Table
from samv_data.readers.vectors import Vector
from samv_data.targets.classes import ClassTarget
from samv_data.time_order import as_times

# The vectors that have each role: "label", "group", "split", "order", and for further targets "label 2", "label 3", ...
# A role may have no vector, or several copies of one, such as a label column in every table.
Roles = dict[str, list[Vector]]


def assign_roles(candidates: list[Vector], tables: list[Table], reading: Reading) -> Roles:
    """Gives each role to the vector that an option or a hint names, and guesses the other roles."""
    first_target, *further_targets = _named_targets(candidates, reading)
    roles = {"label": first_target}
    for role in ("group", "split"):
        roles[role] = _named_copies(role, reading.name_for(role), candidates, reading)
    if not orders_by_ids(reading):
        roles["order"] = _named_copies("order", reading.name_for("order"), candidates, reading)
    for number, copies in enumerate(further_targets, 2):
        roles[f"label {number}"] = copies

    for role in ("split", "label", "group"):
        if not roles[role] and not reading.option_for(role):
            roles[role] = _guess(role, _unassigned(candidates, roles, reading), tables, reading)
    for copies in roles.values():
        copies += _other_copies(copies, candidates)

    for role in ("label", "group", "split", "order"):
        if roles.get(role):
            reading.resolved_roles[role] = roles[role][0].name
    if further_targets:
        reading.resolved_roles["label"] = reading.name_for("label") or ()
    return roles


def orders_by_ids(reading: Reading) -> bool:
    """Whether the column that gives the order holds the ids too, as in tables that are joined by their dates."""
    return reading.name_for("order") is not None and reading.name_for("order") == reading.resolved_roles.get("id")


def _named_targets(candidates: list[Vector], reading: Reading) -> list[list[Vector]]:
    """The copies of each target that is named, or one empty list. A name may stand for a table or matrix of targets."""
    label = reading.name_for("label")
    matches = [vector for vector in candidates if label in vector.names]
    if len(matches) > 1 and len({vector.container for vector in matches}) == 1:
        return [[vector] for vector in matches]
    if matches or not reading.label_names():
        return [_named_copies("label", label or None, candidates, reading)]
    targets = [_named_copies("label", name, candidates, reading) for name in reading.label_names()]
    return [copies for copies in targets if copies] or [[]]


def _named_copies(role: str, name: object, candidates: list[Vector], reading: Reading) -> list[Vector]:
    """The vectors of this name. That there is none is an error for an option, but not for a hint."""
    copies = [vector for vector in candidates if name in vector.names]
    if not copies and reading.option_for(role) not in (None, NONE):
        raise unknown_name(f"{role} column or variable", name, dict.fromkeys(vector.name for vector in candidates))
    distinct = _distinct(copies)
    if len(distinct) > 1:
        containers = [vector.container for vector in distinct]
        places = [container.origin if isinstance(container, Table) else container.name for container in containers]
        raise InputError(f"The {role} {name!r} differs between {quoted(places)}. Make them agree, or keep one.")
    return copies


def _other_copies(copies: list[Vector], candidates: list[Vector]) -> list[Vector]:
    """Further vectors with the same name and content. As features, they would leak the label."""
    if not copies:
        return []
    first = copies[0]
    return [
        vector for vector in candidates if vector not in copies and vector.name == first.name and vector.same_as(first)
    ]


def _distinct(vectors: list[Vector]) -> list[Vector]:
    distinct: list[Vector] = []
    for vector in vectors:
        if not any(vector.same_as(other) for other in distinct):
            distinct.append(vector)
    return distinct


def _unassigned(candidates: list[Vector], roles: Roles, reading: Reading) -> list[Vector]:
    assigned = {vector for copies in roles.values() for vector in copies}
    return [
        vector
        for vector in candidates
        if vector not in assigned and set(vector.names).isdisjoint(reading.ignored_names)
    ]


def _guess(role: str, candidates: list[Vector], tables: list[Table], reading: Reading) -> list[Vector]:
    """The copies of the one vector that looks like this role, if there is one. Several different ones are an error."""
    if role == "split":
        matches = [vector for vector in candidates if _is_split(vector)]
    elif role == "group":
        matches = [vector for vector in candidates if is_grouping(vector)]
    else:
        matches = likeliest_labels(candidates, tables, reading)

    distinct = _distinct(matches)
    if not matches or (len(distinct) > 1 and reading.schema):  # New data for a model needs no roles.
        return []
    if len(distinct) > 1:
        names = [vector.name for vector in distinct]
        if len(set(names)) < len(names):
            names = [vector.names[-1] for vector in distinct]  # These include the table's name.
        raise InputError(f"Any of {quoted(names, 12)} could be the {role}. Name one, such as --{role} {names[0]}.")
    copies = sorted(matches, key=lambda vector: not vector.is_text)  # Class names say more than their codes.
    reading.note(f"{copies[0].name!r} is taken as the {role}. --{role} names another, or none.")
    return copies


def _is_split(vector: Vector) -> bool:
    if not vector.is_text:
        return False
    spellings = {str(value).lower() for value in pd.unique(vector.values)}
    return spellings <= PART_OF_SPELLING.keys() and (len(spellings) > 1 or vector.any_name_suggests("split"))


def role_values(role: str, copies: list[Vector], reading: Reading) -> np.ndarray | pd.Series:
    """A role's values as MultiViewData takes them: a Series if they have ids."""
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
