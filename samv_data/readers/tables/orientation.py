"""Whether a table's samples are its rows or, as is usual in omics, its columns."""

import re
from collections.abc import Iterable

from samv_data.errors import InputError, quoted
from samv_data.names import suggests
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import NARROW_WIDTH, Table
from samv_data.readers.vectors import is_class_like


def orient_tables(tables: list[Table], vector_lengths: Iterable[int], reading: Reading) -> list[Table]:
    """The tables with their samples as rows. `vector_lengths` are those of the one-dimensional arrays beside them."""
    evidence = _Evidence(tables, vector_lengths, reading)
    oriented = []
    for table in tables:
        sample_axis = reading.sample_axis(table.name)
        if table in evidence.label_tables and len(tables) > 1 and not isinstance(reading.samples, dict):
            sample_axis = None  # One value for all tables is meant for the views, not for their labels.
        if sample_axis is None and evidence.samples_are_columns(table):
            reading.note(f"In {table.origin}, the samples are taken to be the columns. Else pass --samples rows.")
            sample_axis = "columns"
        oriented.append(_transpose(table, reading) if sample_axis == "columns" else table)
    return oriented


def _transpose(table: Table, reading: Reading) -> Table:
    from samv_data.readers.tables.building import transposed  # It imports Polars, which files of arrays do not need.

    # The header becomes the ids, and `unique_column_names` has marked its repeats.
    repeated = [name.rsplit("#", 1)[0] for name in table.column_names if re.fullmatch(r".+#\d+", name)]
    if repeated:
        raise InputError(f"In {table.origin}, these ids occur more than once: {quoted(repeated)}.")
    return transposed(table, reading)


class _Evidence:
    """What all the tables, the vectors beside them and the model show about where one table has its samples.

    Each `_by_...` method says whether the samples are the columns, or returns None if its evidence is silent.
    """

    def __init__(self, tables: list[Table], vector_lengths: Iterable[int], reading: Reading) -> None:
        self.reading = reading
        self.row_names = {table: _row_names(table, reading) for table in tables}
        self.label_tables = [table for table in tables if _is_label_table(table)]
        self.sample_ids = {name for table in self.label_tables for name in self.row_names[table]}
        self.sample_counts = set(vector_lengths)
        self.sample_counts.update(table.filled_row_count for table in self.label_tables if not self.row_names[table])

    def samples_are_columns(self, table: Table) -> bool:
        """The surest evidence that says anything decides."""
        for test in (self._by_model_columns, self._by_labels, self._by_known_width, self._by_sample_counts):
            verdict = test(table)
            if verdict is not None:
                return verdict
        return self._by_names(table)

    def _by_model_columns(self, table: Table) -> bool | None:
        model_view = self.reading.model_view(table.name)
        views = [model_view] if model_view else self.reading.model_views
        features = {column for view in views for column in view.columns or ()}
        in_rows = len(features & self.row_names[table])
        in_header = len(features & _header_names(table))
        return in_rows > in_header if in_rows or in_header else None

    def _by_labels(self, table: Table) -> bool | None:
        if table in self.label_tables:
            return False
        in_rows = len(self.sample_ids & self.row_names[table])
        in_header = len(self.sample_ids & _header_names(table))
        return in_header > in_rows if in_rows or in_header else None

    def _by_known_width(self, table: Table) -> bool | None:
        known_width = self.reading.known_widths.get(table.name)
        row_count, column_count = _shape_of_values(table)
        if known_width not in (row_count, column_count):
            return None
        fits_beside_numeric_ids = bool(self.row_names[table]) and column_count - 1 == known_width
        return column_count != known_width and not fits_beside_numeric_ids

    def _by_sample_counts(self, table: Table) -> bool | None:
        row_count, column_count = _shape_of_values(table)
        if self.sample_counts.isdisjoint({row_count, column_count, len(table)}):
            return None
        # A header that was misjudged leaves the rows off by one.
        return self.sample_counts.isdisjoint({row_count - 1, row_count, row_count + 1, len(table)})

    def _by_names(self, table: Table) -> bool:
        row_names = self.row_names[table]
        header_names = _header_names(table)
        corner = table.column_names[0]
        if not row_names or not header_names or table.is_numeric[0] or corner == self.reading.name_for("id"):
            return False
        if suggests("feature", corner) and not suggests("id", corner.replace("_", "")):
            return True
        if any(self._names_labels(name) for name in row_names if name):
            return True
        names_elsewhere = set()
        for other, other_row_names in self.row_names.items():
            if other is not table:
                names_elsewhere |= other_row_names | set(other.column_names)
        header_recurs = len(header_names & names_elsewhere) > len(header_names) / 2
        return header_recurs and row_names.isdisjoint(names_elsewhere) and not suggests("id", corner)

    def _names_labels(self, row_name: str) -> bool:
        return row_name == self.reading.name_for("label") or (suggests("label", row_name) and row_name.isalpha())


def _row_names(table: Table, reading: Reading) -> set[str]:
    """The values of the first column, and of any column that is named as an id, where they could name the rows."""
    if table.width <= 1:
        return set()
    names = table.column_names
    columns = {
        column for column in table.text if names[column] == reading.name_for("id") or suggests("id", names[column])
    }
    return {name for column in {0, *columns} if table.could_name_rows(column) for name in table.column_text(column)}


def _header_names(table: Table) -> set[str]:
    return set(table.column_names) if table.has_header else set()


def _shape_of_values(table: Table) -> tuple[int, int]:
    """The table's shape without its blank rows, and without a first column of text."""
    return table.filled_row_count, table.width if table.is_numeric[0] else table.width - 1


def _is_label_table(table: Table) -> bool:
    """Whether the table is narrow and has a column of classes that is likely the labels. Its samples are its rows."""
    if table.width > NARROW_WIDTH:
        return False
    any_column_will_do = table.width <= 2 or suggests("label", table.name) or suggests("annotation", table.name)
    return any(
        (any_column_will_do or suggests("label", name)) and is_class_like(table.column_values(column))
        for column, name in enumerate(table.column_names)
    )
