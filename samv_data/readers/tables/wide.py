"""Splits one wide table into several views."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from samv_data.errors import InputError, quoted, unknown_name
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table

# Tried in turn: "rna__a_1" or "rna:a", then "rna_a", then "rna12".
PREFIX_PATTERNS = [re.compile(pattern) for pattern in (r"(.+?)(?:__|::?|\|)", r"(.+?)[_./ -]", r"(\D+)\d")]
MAX_PREFIXES = 32
OTHER_VIEW = "other"  # It gets the columns that share no prefix.

ColumnsByView = dict[str, list[int]]


def split_wide(table: Table, reading: Reading) -> list[Table]:
    """One table a view: by the user's map, by the model's views, or by the prefixes of the column names."""
    columns_by_view: ColumnsByView = {}
    if isinstance(reading.views, Mapping):
        columns_by_view = {str(view): _matching_columns(table, patterns) for view, patterns in reading.views.items()}
    elif not reading.schema:
        columns_by_view = group_by_prefix(table)
        if columns_by_view:
            reading.note(
                f"The columns of {table.origin} are grouped by prefix. A map in --views groups them otherwise."
            )
    elif isinstance(reading.hints.get("views"), Mapping) and not table.has_header:
        columns_by_view = {view: _matching_columns(table, names) for view, names in reading.hints["views"].items()}
    elif isinstance(reading.hints.get("views"), Mapping) or not reading.model_view(table.name):
        columns_by_view = _group_as_model(table, reading)
        if not columns_by_view and len(reading.model_views) == 1:
            return [replace(table, name=reading.model_views[0].name)]

    if not columns_by_view:
        reading.note(f"{table.origin} is one view. To group its columns, give a map such as --views a=rna_*,b=prot_*.")
        return [table]
    used_columns = {column for columns in columns_by_view.values() for column in columns}
    unused_names = [name for column, name in enumerate(table.column_names) if column not in used_columns]
    unused_names = [name for name in unused_names if name not in reading.ignored_names]
    if unused_names:
        reading.note(f"The column {quoted(unused_names)} is in no view, and is left out.")
    return [_view_table(table, view, columns) for view, columns in columns_by_view.items()]


def _view_table(table: Table, view: str, columns: list[int]) -> Table:
    selected = table.take_columns(columns)
    # Copied, since a column may be in two views and its categories are encoded in place.
    return replace(selected, name=view, numbers=selected.numbers.copy())


def group_by_prefix(table: Table) -> ColumnsByView:
    """Empty unless two or more prefixes each have several columns, and between them most of the table."""
    if not table.has_header:
        return {}
    for pattern in PREFIX_PATTERNS:
        columns_by_prefix = defaultdict(list)
        for column, name in enumerate(table.column_names):
            match = pattern.match(name)
            if match and match[1] != OTHER_VIEW:
                columns_by_prefix[match[1]].append(column)
        columns_by_view = {prefix: columns for prefix, columns in columns_by_prefix.items() if len(columns) > 1}
        grouped = {column for columns in columns_by_view.values() for column in columns}
        if 2 <= len(columns_by_view) <= MAX_PREFIXES and len(grouped) > table.width / 2:
            if len(grouped) < table.width:
                columns_by_view[OTHER_VIEW] = [column for column in range(table.width) if column not in grouped]
            return columns_by_view
    return {}


def _column_positions(table: Table) -> dict[str, int]:
    return {name: column for column, name in enumerate(table.column_names)}


def _group_as_model(table: Table, reading: Reading) -> ColumnsByView:
    positions = _column_positions(table)
    columns_by_view = {}
    for view in reading.model_views:
        columns = [positions[name] for name in view.columns or () if name in positions]
        if columns:
            columns_by_view[view.name] = columns
    return columns_by_view


def _matching_columns(table: Table, patterns: str | Sequence[str]) -> list[int]:
    """The columns that the names or patterns match, each once and in the order of the patterns."""
    positions = _column_positions(table)
    columns = []
    for pattern in [patterns] if isinstance(patterns, str) else map(str, patterns):
        if pattern in positions:
            names = [pattern]
        else:
            names = [name for name in positions if fnmatch.fnmatchcase(name, pattern)]
        if not names:
            raise InputError(f"In {table.origin}: {unknown_name('feature column', pattern, table.column_names)}")
        columns += [positions[name] for name in names]
    return list(dict.fromkeys(columns))
