"""Which column of each table holds the samples' ids."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from samv_data.errors import InputError
from samv_data.joining import unique_ids
from samv_data.readers.names import suggests
from samv_data.readers.reading import NONE, Reading
from samv_data.readers.tables.table import Table, has_keys

SUMMARY = r"(?i)(grand )?(totals?|sum|mean|average):?"


def with_ids(tables: list[Table], reading: Reading) -> list[Table]:
    """The tables with their id columns taken out, as `ids`."""
    if reading.id == NONE:
        return tables
    positions = [None if table.ids is not None else _id_column(table, tables, reading) for table in tables]
    return [table if at is None else _indexed(table, at, reading) for table, at in zip(tables, positions, strict=True)]


def _id_column(table: Table, tables: list[Table], reading: Reading) -> int | None:
    if reading.named("id") in table.names and (reading.id or table.has_header):
        return table.names.index(reading.named("id") or "")
    known = reading.known(table.name)
    if len(table.names) == 1 or (
        known and known.width == len(table.names) and table.numeric.all() and not known.columns
    ):
        return None
    taken = (reading.role_names() - {reading.named("id")}) | {*((known and known.columns) or ())}
    free = [at for at in sorted({0, *table.text}) if table.names[at] not in taken]
    named = [at for at in free if _is_named_as_id(table, at)]
    keyed = [at for at in named if has_keys(table, at)]
    if unique := [at for at in keyed if pd.Index(table.written(at)[~table.blank]).is_unique] or keyed:
        # A saved pandas index beside a real id is only row numbers.
        return min(unique, key=lambda at: (_is_unnamed(table, at), suggests("group", table.names[at])))
    if surely := [at for at in named if table.names[at].lower().replace("_", "") in ("id", "sampleid")]:
        return surely[0]  # Its repeats are an error.
    for at in free:
        shared = any(_share_ids(table, at, other) for other in tables if other is not table)
        if has_keys(table, at) and (shared or (at == 0 and (not table.numeric[0] or _counts_rows(table)))):
            return at
    return None


def _is_unnamed(table: Table, at: int) -> bool:
    return table.has_header and (not table.names[at] or table.names[at].startswith("Unnamed: "))


def _is_named_as_id(table: Table, at: int) -> bool:
    return _is_unnamed(table, at) or suggests("id", table.names[at]) or suggests("group", table.names[at])


def _counts_rows(table: Table) -> bool:
    numbers = table.numbers[~table.blank, 0]
    return len(numbers) > 4 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _share_ids(table: Table, at: int, other: Table) -> bool:
    own = set(table.written(at))
    theirs = (
        [other.ids] if other.ids is not None else [other.written(at) for at in {0, *other.text} if has_keys(other, at)]
    )
    return any(2 * len(own & set(keys)) > min(len(own), len(keys)) > 2 for keys in theirs)


def _indexed(table: Table, at: int, reading: Reading) -> Table:
    cells = table.written(at)
    if (nameless := pd.isna(cells) & ~table.blank & ~np.isnan(table.numbers).all(axis=1)).any():
        raise InputError(
            f"In {table.origin}, row {nameless.argmax() + 1} has values but no id. Give it one, or delete it."
        )
    table = table.rows(~pd.isna(cells))
    if len(table) > 1 and re.fullmatch(SUMMARY, last := table.written(at)[-1]):
        reading.note(f"The last row of {table.origin}, {last!r}, is taken as a summary and left out.")
        table = table.rows(np.arange(len(table)) < len(table) - 1)
    name = table.names[at]
    if not reading.id:
        column = f"column {name!r}" if table.has_header and name else "first column"
        reading.note(f"The {column} is taken as the ids. --id names another, or none.")
    if table.has_header and name:
        reading.settled["id"] = name
    dropped = {at, 0} if _is_unnamed(table, 0) else {at}
    return replace(table.without(dropped), ids=unique_ids(table.origin, table.written(at)))
