"""Data that comes already split, as in x1_train and x1_test, 1_tr.csv and 1_te.csv, or train/ and test/."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from samv_data import dataset
from samv_data.dataset import MultiViewData, joint_labels, stored_views
from samv_data.errors import InputError, quoted
from samv_data.readers.assembly import assemble
from samv_data.readers.item import Item
from samv_data.readers.names import PARTS
from samv_data.readers.reading import NONE, Reading
from samv_data.readers.tables.table import Table
from samv_data.view import View, as_view

_WORD = "|".join(sorted(PARTS, key=len, reverse=True))
MARKS = [
    re.compile(rf"(?i)(?:^|[_./ -])({_WORD})(?=$|[_./ {{-])"),
    re.compile(rf"(?i)({_WORD})(?=\d*(?:$|{{))"),  # Xtrain, Xte1
    re.compile(rf"(?i)^({_WORD})"),  # trainX
]


def assemble_parts(found: list[Item | Table], reading: Reading) -> MultiViewData:
    by_part = _by_part(found)
    if len(by_part) < 2:
        return assemble(found, reading)
    parts = {}
    for part in [part for part in dataset.PARTS if part in by_part]:
        parts[part] = assemble(by_part[part], reading)
        reading.hints = {**reading.settled, **(reading.hints or {})}
    if reading.split != NONE:
        reading.note(f"The names give a split into {', '.join(parts)}. --split none draws a new one.")
    return _stacked(parts, keep_split=reading.split != NONE, task=reading.task)


def _unmarked(name: str) -> tuple[str, str | None]:
    for mark in MARKS:
        if (found := mark.search(name)) and (rest := (name[: found.start()] + name[found.end() :]).strip("_./ -")):
            return rest, PARTS[found[1].lower()]
    return name, PARTS.get(name.lower())


def _by_part(found: list[Item | Table]) -> dict[str, list[Item | Table]]:
    """Each part's entries under their plain names, with those that belong to no part, such as feature names."""
    marked = {entry: _unmarked(entry.name) for entry in found}
    parts_of = defaultdict(set)
    for plain, part in marked.values():
        parts_of["data" if plain.lower() in PARTS else plain].add(part)
    split = {plain for plain, parts in parts_of.items() if len(parts - {None}) > 1}
    present = {part for plain in split for part in parts_of[plain] if part}
    by_part: dict[str, list[Item | Table]] = {part: [] for part in present}
    for entry, (plain, part) in marked.items():
        plain = "data" if plain.lower() in PARTS else plain
        # "state" ends in "te". A mark that no other part repeats counts only as a word of its own.
        if part in present and (plain in split or MARKS[0].search(entry.name)):
            cell: dict[str, Any] = {"cell": _unmarked(entry.cell)[0]} if isinstance(entry, Item) and entry.cell else {}
            by_part[part].append(replace(entry, name=plain, **cell))
        else:
            for entries in by_part.values():
                entries.append(entry)
    return by_part


def _stacked(parts: dict[str, MultiViewData], keep_split: bool, task: str | None) -> MultiViewData:
    first, *others = parts.values()
    for part, data in parts.items():
        if set(stored_views(data)) != set(stored_views(first)):
            found = quoted(stored_views(data), 12)
            raise InputError(
                f"The {part} part has the views {found}, but the first has {quoted(stored_views(first), 12)}."
            )
    views = {
        name: _stacked_view(name, [stored_views(data)[name] for data in parts.values()]) for name in stored_views(first)
    }
    ids = np.concatenate([data.ids.astype(object) for data in parts.values()])
    numbered = any([str(id_) for id_ in data.ids] == [str(row) for row in range(len(data))] for data in others)
    grouped = all(data.groups is not None for data in parts.values())
    return MultiViewData(
        views,
        joint_labels(list(parts.values())),
        ids=None if numbered else ids,  # Each part counts its own rows from 0.
        groups=np.concatenate([data.groups for data in parts.values()]) if grouped else None,
        parts=np.repeat(list(parts), [len(data) for data in parts.values()]) if keep_split else None,
        task=task,
    )


def _stacked_view(name: str, views: list[View]) -> Any:
    if len({view.shape for view in views}) > 1:
        sizes = [view.width if view.kind == "table" else view.values.shape[1:] for view in views]
        raise InputError(f"The parts of the view {name!r} differ in width: {sizes}.")
    if views[0].kind == "sequence":  # Each part has its own padding.
        return [sample for view in views for sample in view.values]
    if any(view.sparse for view in views):
        return replace(
            as_view(name, scipy.sparse.vstack([scipy.sparse.csr_array(v.values) for v in views])),
            columns=views[0].columns,
        )
    if views[0].columns is None:
        return np.concatenate([view.values for view in views])
    if any(set(view.columns or ()) != set(views[0].columns) for view in views):
        raise InputError(f"The parts of the view {name!r} do not have the same columns.")
    frame = pd.concat([view.table() for view in views], ignore_index=True)
    return as_view(
        name, frame.astype(dict.fromkeys({column for view in views for column in view.categories}, "category"))
    )
