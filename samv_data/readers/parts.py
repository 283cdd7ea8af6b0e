"""Data that comes already split, as in x1_train and x1_test, 1_tr.csv and 1_te.csv, or train/ and test/."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

from samv_data import dataset
from samv_data.dataset import MultiViewData
from samv_data.readers.assembly import assemble
from samv_data.readers.item import Item
from samv_data.readers.names import PARTS
from samv_data.readers.reading import NONE, Reading
from samv_data.readers.tables.table import Table
from samv_data.stacking import stack_rows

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
    return stack_rows(parts, reading.task, keep_ids=True, keep_split=reading.split != NONE)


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
