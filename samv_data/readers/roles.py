"""Which vectors are the labels, the groups and the split."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted, unknown_name
from samv_data.readers.names import PARTS, suggests
from samv_data.readers.reading import NONE, Reading
from samv_data.readers.tables.table import Table
from samv_data.readers.tables.wide import REST, by_prefix
from samv_data.readers.vectors import Vector

FEWEST_GROUPS = 5

# A role may be held by several copies, such as a label column in every table. Further targets are "label 2", ...
Roles = dict[str, list[Vector]]


def assign_roles(vectors: list[Vector], tables: list[Table], reading: Reading) -> Roles:
    first, *further = _named_labels(vectors, reading)
    roles = {
        "label": first,
        **{role: _named(role, reading.named(role), vectors, reading) for role in ("group", "split")},
    }
    roles |= {f"label {number}": held for number, held in enumerate(further, 2)}

    def open_to(role: str) -> list[Vector]:
        free = [vector for vector in vectors if not any(vector in held for held in roles.values())]
        return [] if roles[role] or getattr(reading, role) else [v for v in free if not {*v.names} & {*reading.ignore}]

    for role, guess in (("split", _guess_split), ("label", _guess_label), ("group", _guess_group)):
        if found := guess(open_to(role), tables, reading):
            roles[role] = found
            reading.note(f"{found[0].names[0]!r} is taken as the {role}. --{role} names another, or none.")
    for role, held in roles.items():
        if held:
            reading.settled[role] = held[0].names[0]
            # A copy under the same name would otherwise be a feature, and give the answer away.
            held += [v for v in vectors if v not in held and v.names[0] == held[0].names[0] and v.same_as(held[0])]
    if further:
        reading.settled = {role: name for role, name in reading.settled.items() if not role.startswith("label ")}
        reading.settled["label"] = reading.named("label")
    return roles


def _named_labels(vectors: list[Vector], reading: Reading) -> list[list[Vector]]:
    """The copies of each target. A name may stand for every column of one table or matrix."""
    found = [vector for vector in vectors if reading.named("label") in vector.names]
    if len(found) > 1 and len({vector.owner for vector in found}) == 1:
        return [[vector] for vector in found]
    names: list[Any] = [reading.named("label")] if found else reading.label_names() or [None]
    columns = [_named("label", name, vectors, reading) for name in names]
    return [held for held in columns if held] or [[]]


def _named(role: str, name: str | None, vectors: list[Vector], reading: Reading) -> list[Vector]:
    found = [vector for vector in vectors if name in vector.names]
    if getattr(reading, role) not in (None, NONE) and not found:
        raise unknown_name(f"{role} column or variable", name, dict.fromkeys(vector.names[0] for vector in vectors))
    if len(_distinct(found)) > 1:
        places = [getattr(vector.owner, "origin", vector.owner.name) for vector in _distinct(found)]
        raise InputError(f"The {role} {name!r} differs between {quoted(places)}. Make them agree, or keep one.")
    return found


def _distinct(vectors: list[Vector]) -> list[Vector]:
    distinct: list[Vector] = []
    for vector in vectors:
        if not any(vector.same_as(other) for other in distinct):
            distinct.append(vector)
    return distinct


def _suggest(kind: str, vector: Vector) -> bool:
    return any(suggests(kind, name) for name in vector.names)


def _guess_split(free: list[Vector], tables: list[Table], reading: Reading) -> list[Vector]:
    def spells_parts(vector: Vector) -> bool:
        found = {str(value).lower() for value in pd.unique(vector.values)}
        return found <= PARTS.keys() and (len(found) > 1 or _suggest("split", vector))

    found = [vector for vector in free if vector.values.dtype == object and spells_parts(vector)]
    return _only(found, "split", reading)


def _guess_group(free: list[Vector], tables: list[Table], reading: Reading) -> list[Vector]:
    return _only([vector for vector in free if _is_grouping(vector)], "group", reading)


def _is_grouping(vector: Vector) -> bool:
    """By name alone. A "group" of two or three values is an arm of a study, not a patient."""
    if not _suggest("group", vector) or pd.isna(vector.values).any():
        return False
    whole = vector.values.dtype.kind != "f" or not (vector.values % 1).any()
    return whole and FEWEST_GROUPS <= len(pd.unique(vector.values)) < len(vector.values)


def _is_measured(vector: Vector) -> bool:
    """Numbers that are not classes, such as the y of x, y and z."""
    numbers = vector.values.dtype != object and len(pd.unique(vector.values)) > 1
    return numbers and not vector.classlike


def _guess_label(free: list[Vector], tables: list[Table], reading: Reading) -> list[Vector]:
    if reading.schema:  # Labels are optional, so only a plain case is taken.
        free = [vector for vector in free if _suggest("label", vector) and not _is_feature(vector, reading)]
    tiers = [*_label_tiers(free, tables), *_quantity_tiers(free, reading)]
    if reading.task == "regression":
        numeric = [vector for vector in free if vector.values.dtype != object]
        tiers = [*_quantity_tiers(numeric, reading), *_label_tiers(numeric, tables)]
    return _only(next(filter(None, tiers), []), "label", reading)


def _is_feature(vector: Vector, reading: Reading) -> bool:
    return reading.schema is not None and any(vector.names[0] in (view.columns or ()) for view in reading.schema.views)


def _label_tiers(free: list[Vector], tables: list[Table]) -> Iterator[list[Vector]]:
    """The candidates, from the surest kind to the least sure."""
    named = [vector for vector in free if suggests("label", vector.names[0])]
    yield [vector for vector in named if vector.alone and (vector.classlike or vector.position is None)]
    yield [vector for vector in named if vector.alone or not _is_measured(vector)]

    alone = [vector for vector in free if vector.classlike and vector.alone]
    plausible = [vector for vector in alone if not _suggest("id", vector) and not _is_grouping(vector)]
    yield [vector for vector in plausible if _suggest("label", vector)]
    yield plausible or alone

    columns = [v for v in free if v.classlike and v.position is not None and not _suggest("id", v)]
    text = [vector for vector in columns if vector.values.dtype == object]
    if len(tables) == 1:  # A wide table's column of text that shares no prefix with the features.
        grouped = {at for prefix, group in by_prefix(tables[0]).items() if prefix != REST for at in group}
        yield [vector for vector in text if vector.position not in grouped]
    else:  # A column that every table repeats, or one in a table with no numbers.
        yield [v for v in columns if len({other.owner for other in columns if other.same_as(v)}) == len(tables)]
        yield [vector for vector in text if not vector.owner.numeric.any()]


def _quantity_tiers(free: list[Vector], reading: Reading) -> Iterator[list[Vector]]:
    """Only a name marks a quantity as the label: its column's, or its table's. A "y" may be a coordinate."""
    measured = [vector for vector in free if _is_measured(vector) and not _suggest("id", vector)]
    yield [v for v in measured if suggests("label", v.names[0]) and (reading.task or v.names[0].lower() != "y")]
    yield [vector for vector in measured if vector.alone and suggests("label", vector.owner.name)]


def _only(found: list[Vector], role: str, reading: Reading) -> list[Vector]:
    distinct = _distinct(found)
    if len(distinct) > 1 and reading.schema:
        return []
    if len(distinct) > 1:
        names = [vector.names[0] for vector in distinct]
        if len(set(names)) < len(names):
            names = [vector.names[-1] for vector in distinct]
        raise InputError(f"Any of {quoted(names, 12)} could be the {role}. Name one, such as --{role} {names[0]}.")
    return sorted(found, key=lambda vector: vector.values.dtype != object)  # Names say more than their codes.


def role_values(role: str, held: list[Vector]) -> Any:
    """As MultiViewData takes them. Copies with ids fill each other's gaps."""
    if not held:
        return None
    indexed = [pd.Series(v.values, v.ids) for v in held if v.ids is not None and v.values.dtype == held[0].values.dtype]
    values = pd.concat(indexed).pipe(lambda joined: joined[~joined.index.duplicated()]) if indexed else held[0].values
    if role != "split":
        return values
    spelled = pd.Series(values).map(lambda value: PARTS.get(str(value).lower(), value))
    if odd := [value for value in spelled.unique() if value not in PARTS]:
        raise InputError(
            f"The split {held[0].names[0]!r} holds {quoted(odd)}. Expected train, validation or test for every sample."
        )
    return spelled if indexed else np.asarray(spelled, object)
