"""Makes a `Table` from the columns that a parser gives."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from samv_data.columns.number_parsing import parse_numbers
from samv_data.columns.numbers import MAX_PRECISE_COLUMNS, precise_columns
from samv_data.errors import InputError
from samv_data.names import suggests_role
from samv_data.readers.reading import Reading, columns_read_as_text
from samv_data.readers.tables.table import NARROW_WIDTH, Table, unique_column_names


def columns_kept_as_text(column_names: Sequence[str], reading: Reading) -> set[int]:
    """The columns whose spelling may matter: the first, the categorical ones, and those that may have a role."""
    named = {*reading.names_with_roles(), *reading.declared_types}
    for view in reading.model_views:
        named.update(columns_read_as_text(view))
    columns = {0}
    for column, name in enumerate(column_names):
        is_numbered = name[-1:].isdigit()  # Such as the feature y12.
        if name in named or (not is_numbered and suggests_role(name)):
            columns.add(column)
    return columns


def make_table(
    name: str,
    origin: str,
    column_names: list[str] | None,
    cells: pl.DataFrame,
    reading: Reading,
    *,
    is_blank: np.ndarray | None = None,
    ambiguous_marks: str = "",
    keeps_typed_spellings: bool = False,
) -> Table:
    """Makes a table from parsed columns.

    Args:
        name: The name that the table would have as a view.
        origin: The file or sheet, for messages.
        column_names: The header, or None if there is none.
        cells: Columns of numbers, which are taken as they are, and columns of String, whose numbers are parsed.
        reading: The options, and the place for notes.
        is_blank: Which rows hold nothing at all. By default none.
        ambiguous_marks: As for `parse_numbers`.
        keeps_typed_spellings: Whether columns of numbers get a `text` too, where they are `columns_kept_as_text`.
    """
    if not cells.height or not cells.width:
        raise InputError(f"{origin} has no rows.")
    string_columns = [column for column, dtype in enumerate(cells.dtypes) if dtype == pl.String]
    if reading.missing_words:
        strings = pl.col(pl.String)
        is_missing = strings.str.strip_chars().str.to_lowercase().is_in(reading.missing_words)
        cells = cells.with_columns(pl.when(~is_missing).then(strings).name.keep())
    numbers, precise = _typed_numbers(cells)
    kept_as_text = columns_kept_as_text(column_names or [], reading)
    is_numeric = np.ones(cells.width, bool)
    text = {
        column: _text_cells(cells[:, column].cast(pl.String), reading)
        for column in kept_as_text - set(string_columns)
        if keeps_typed_spellings and column < cells.width
    }
    if string_columns:
        text_cells = cells[:, string_columns]
        parsed, is_other_text, uses_comma = parse_numbers(text_cells, reading.decimal, ambiguous_marks, origin)
        if uses_comma.any():
            reading.decimal_comma_columns[name] = np.compress(uses_comma, string_columns).tolist()
        with np.errstate(over="ignore"):
            numbers[:, string_columns] = parsed
        precise |= {string_columns[index]: column for index, column in precise_columns(parsed).items()}
        is_numeric[string_columns] = ~is_other_text.any(axis=0)
        for column in string_columns:
            if column in kept_as_text or not is_numeric[column] or cells.width <= NARROW_WIDTH:
                text[column] = _text_cells(cells[:, column], reading)

    has_header = bool(column_names)
    if column_names:
        column_names = unique_column_names(column_names, origin, reading)
    else:
        column_names = [str(number) for number in range(1, cells.width + 1)]
    if is_blank is None:
        is_blank = np.zeros(cells.height, bool)
    return Table(
        name, origin, column_names, has_header, numbers, is_numeric, dict(sorted(text.items())), is_blank, None, precise
    )


def _typed_numbers(cells: pl.DataFrame) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """The cells as float32, with NaN in the columns of text, and those columns that need more digits."""
    empty = pl.repeat(None, cells.height, dtype=pl.Float32, eager=True)
    columns = []
    large: dict[int, np.ndarray] = {}
    for position, column in enumerate(cells):
        if column.dtype == pl.String:
            column = empty.alias(column.name)
        elif column.dtype != pl.Float32:
            if len(large) <= MAX_PRECISE_COLUMNS:
                for numbers in precise_columns(column.cast(pl.Float64).to_numpy()[:, None]).values():
                    large[position] = numbers
            column = column.cast(pl.Float32)
        columns.append(column)
    # Row-major, so that a batch of rows is gathered quickly.
    return pl.DataFrame(columns).to_numpy(order="c", writable=True), large if len(large) <= MAX_PRECISE_COLUMNS else {}


def _text_cells(column: pl.Series, reading: Reading) -> np.ndarray:
    stripped = column.str.strip_chars()
    return np.where(stripped.is_in(reading.missing_spellings).fill_null(True), np.array(None), stripped.to_numpy())
