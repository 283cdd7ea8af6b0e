"""One wide table as several views."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from samv_data.errors import InputError, quoted, unknown_name
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table

# Tried in turn: "rna__a_1", "rna:a", "rna_a", "rna12".
PREFIXES = [re.compile(pattern) for pattern in (r"(.+?)(?:__|::?|\|)", r"(.+?)[_./ -]", r"(\D+)\d")]
REST = "other"


def split_wide(table: Table, reading: Reading) -> list[Table]:
    if isinstance(reading.views, Mapping):
        groups = {str(view): _matching(table, patterns) for view, patterns in reading.views.items()}
    elif reading.schema and not reading.known(table.name):
        position = {name: at for at, name in enumerate(table.names)}
        groups = {
            view.name: [position[name] for name in view.columns or () if name in position]
            for view in reading.schema.views
        }
        groups = {view: columns for view, columns in groups.items() if columns}
        if not groups and len(reading.schema.views) == 1:
            return [replace(table, name=reading.schema.views[0].name)]
    elif not reading.schema and (groups := by_prefix(table)):
        reading.note(f"The columns of {table.origin} are grouped by prefix. A map in --views groups them otherwise.")
    else:
        groups = {}
    if not groups:
        reading.note(f"{table.origin} is one view. To group its columns, give a map such as --views a=rna_*,b=prot_*.")
        return [table]
    if unused := set(range(len(table.names))).difference(*groups.values()):
        reading.note(f"The column {quoted(table.names[at] for at in sorted(unused))} is in no view, and is left out.")
    # Copied, since a column may be in two views and its categories are coded in place.
    parts = {name: table.columns(columns) for name, columns in groups.items()}
    return [replace(part, name=name, numbers=part.numbers.copy()) for name, part in parts.items()]


def by_prefix(table: Table) -> dict[str, list[int]]:
    """Nothing unless two or more prefixes each have several columns, and between them most of the table."""
    for prefix in PREFIXES if table.has_header else ():
        groups = defaultdict(list)
        for at, name in enumerate(table.names):
            groups[found[1] if (found := prefix.match(name)) else REST].append(at)
        shared = {name: columns for name, columns in groups.items() if len(columns) > 1 and name != REST}
        if 2 <= len(shared) <= 32 and 2 * sum(map(len, shared.values())) > len(table.names):
            rest = sorted(at for name, columns in groups.items() if name not in shared for at in columns)
            return shared | ({REST: rest} if rest else {})
    return {}


def _matching(table: Table, patterns: str | list[str]) -> list[int]:
    position = {name: at for at, name in enumerate(table.names)}
    columns = []
    for pattern in [patterns] if isinstance(patterns, str) else map(str, patterns):
        names = [pattern] if pattern in position else [name for name in position if fnmatch.fnmatchcase(name, pattern)]
        if not names:
            raise InputError(f"In {table.origin}: {unknown_name('feature column', pattern, table.names)}")
        columns += [position[name] for name in names]
    return list(dict.fromkeys(columns))
