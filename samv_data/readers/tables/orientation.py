"""Whether a table's samples are its rows or, as is usual in omics, its columns."""

import re
from collections.abc import Iterable

from samv_data.errors import InputError, quoted
from samv_data.readers.names import suggests
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import NARROW, Table, has_keys
from samv_data.readers.vectors import is_classlike


def orient(tables: list[Table], lengths: Iterable[int], reading: Reading) -> list[Table]:
    """The tables with samples as rows. `lengths` are those of the vectors found beside them."""
    keys = {table: _row_keys(table, reading) for table in tables}
    anchors = [table for table in tables if _describes_samples(table)]
    counts = {*lengths, *(int((~table.blank).sum()) for table in anchors if not keys[table])}
    oriented = []
    for table in tables:
        given = reading.for_view("samples", table.name)
        if table in anchors and not isinstance(reading.samples, dict) and len(tables) > 1:
            given = None  # One option for all is about the views.
        if given == "columns" or (given is None and _seems_transposed(table, keys, anchors, counts, reading)):
            if given is None:
                reading.note(f"In {table.origin}, the samples are taken to be the columns. Else pass --samples rows.")
            if twice := [name.rsplit("#", 1)[0] for name in table.names if re.fullmatch(r".+#\d+", name)]:
                raise InputError(f"In {table.origin}, these ids occur more than once: {quoted(twice)}.")
            table = table.transposed(reading)
        oriented.append(table)
    return oriented


def _row_keys(table: Table, reading: Reading) -> set[str]:
    named = [at for at in table.text if table.names[at] == reading.named("id") or suggests("id", table.names[at])]
    return {key for at in {0, *named} if len(table.names) > 1 and has_keys(table, at) for key in table.written(at)}


def _describes_samples(table: Table) -> bool:
    """A narrow table with a column of classes."""
    width = len(table.names)
    classes = (at for at in range(width) if is_classlike(table.values(at)))
    titled = suggests("label", table.name) or suggests("annotation", table.name)
    return width <= NARROW and any(titled or width <= 2 or suggests("label", table.names[at]) for at in classes)


def _seems_transposed(
    table: Table, keys: dict[Table, set[str]], anchors: list[Table], counts: set[int], reading: Reading
) -> bool:
    down, across = keys[table], set(table.names) if table.has_header else set()
    known = reading.known(table.name)
    views = [known] if known else reading.schema.views if reading.schema else []
    columns = {column for view in views for column in view.columns or ()}
    if down & columns or across & columns:
        return len(down & columns) > len(across & columns)
    if table in anchors:
        return False
    ids = set().union(*(keys[anchor] for anchor in anchors))
    if down & ids or across & ids:
        return len(across & ids) > len(down & ids)
    shape = int((~table.blank).sum()), len(table.names) - (not table.numeric[0])
    if table.name in reading.widths and reading.widths[table.name] in shape:
        return shape[1] != reading.widths[table.name] and not (down and shape[1] - 1 == reading.widths[table.name])
    if counts & {*shape, len(table)}:
        return not counts & {shape[0], len(table), shape[0] - 1, shape[0] + 1}
    if not down or not across or table.numeric[0] or table.names[0] == reading.named("id"):
        return False
    others = set().union(*(keys[other] | set(other.names) for other in keys if other is not table))
    if suggests("feature", table.names[0]) and not suggests("id", table.names[0].replace("_", "")):
        return True
    has_label_row = any(
        key == reading.named("label") or (suggests("label", key) and key.isalpha()) for key in down if key
    )
    shares_header = 2 * len(across & others) > len(across) and not down & others and not suggests("id", table.names[0])
    return has_label_row or shares_header
