"""Data that comes already split, as in x1_train and x1_test, 1_tr.csv and 1_te.csv, or train/ and test/."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from samv_data.names import PART_OF_SPELLING
from samv_data.readers.formats import Entry
from samv_data.readers.named_array import NamedArray
from samv_data.readers.plan import Part
from samv_data.splits import PARTS

ANY_SPELLING = "|".join(sorted(PART_OF_SPELLING, key=len, reverse=True))
PART_AS_WORD = re.compile(rf"(?i)(?:^|[_./ -])({ANY_SPELLING})(?=$|[_./ {{-])")  # x_train, train/x
PART_AS_SUFFIX = re.compile(rf"(?i)({ANY_SPELLING})(?=\d*(?:$|{{))")  # Xtrain, Xte1
PART_AS_PREFIX = re.compile(rf"(?i)^({ANY_SPELLING})")  # trainX
DEFAULT_NAME = "data"  # For an entry that is named after its part alone, such as train.csv.


def name_and_part(name: str) -> tuple[str, str | None]:
    """The name without the part that it spells, and that part: "x1_tr" gives "x1" and "train"."""
    for pattern in (PART_AS_WORD, PART_AS_SUFFIX, PART_AS_PREFIX):
        match = pattern.search(name)
        if match:
            base_name = (name[: match.start()] + name[match.end() :]).strip("_./ -")
            part = PART_OF_SPELLING[match[1].lower()]
            again = PART_AS_WORD.search(base_name)  # As in train/X_train.
            if again and PART_OF_SPELLING[again[1].lower()] == part:
                return name_and_part(base_name)
            if base_name:
                return base_name, part
    return name, PART_OF_SPELLING.get(name.lower())


def group_by_part(entries: Sequence[Entry]) -> dict[Part | None, list[Entry]]:
    """Each part's entries under their base names. One that belongs to no part, such as feature names, is in all."""
    parsed = []
    parts_by_name = defaultdict(set)
    for entry in entries:
        base_name, part = name_and_part(entry.name)
        if base_name.lower() in PART_OF_SPELLING:
            base_name = DEFAULT_NAME
        parsed.append((entry, base_name, part))
        if part:
            parts_by_name[base_name].add(part)
    split_names = {name for name, parts in parts_by_name.items() if len(parts) > 1}

    entries_by_part: dict[str, list[Entry]] = {part: [] for name in split_names for part in parts_by_name[name]}
    for entry, base_name, part in parsed:
        # "state" ends in "te". So where no other part has the same base name, only a separate word counts.
        if part in entries_by_part and (base_name in split_names or PART_AS_WORD.search(entry.name)):
            entries_by_part[part].append(_renamed(entry, base_name))
        else:
            for part_entries in entries_by_part.values():
                part_entries.append(entry)
    if len(entries_by_part) < 2:
        return {None: list(entries)}
    return {cast(Part, part): entries_by_part[part] for part in PARTS if part in entries_by_part}


def _renamed(entry: Entry, base_name: str) -> Entry:
    if isinstance(entry, NamedArray) and entry.cell_array:
        cell_array, _ = name_and_part(entry.cell_array)
        return replace(entry, name=base_name, cell_array=cell_array)
    return replace(entry, name=base_name)
