"""Whether a table is long: with a row for each value, and columns that name its sample, its feature and its view."""

from dataclasses import replace

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted
from samv_data.names import suggests, suggests_features
from samv_data.readers import limits
from samv_data.readers.inference.draft import Draft
from samv_data.readers.plan import TablePlan
from samv_data.readers.reading import NONE, Reading
from samv_data.readers.tables.table import NARROW_WIDTH, Table


def plan_long_table(draft: Draft, plan: TablePlan, table: Table) -> None:
    """A long table becomes one input for each view, and one for the columns that describe the samples."""
    reading, names = draft.reading, table.column_names
    if not table.has_header or not 3 <= table.width <= 2 * NARROW_WIDTH or reading.id == NONE:
        return
    sample = _sample_column(table, reading)
    if sample is None:
        return
    cells = table.take_rows(pd.notna(table.column_text(sample)))
    codes = {column: pd.factorize(cells.text.get(column, cells.numbers[:, column]))[0] for column in range(table.width)}
    varying = [column for column in codes if not _is_fixed_by(codes[column], codes[sample])]
    of_samples = [column for column in codes if column not in varying and column != sample]
    if any(names[column] in reading.label_names() for column in varying):
        return
    varying = [column for column in varying if names[column] not in reading.ignored_names]

    views = [column for column in codes if suggests("view", names[column]) and not table.is_numeric[column]][:1]
    keys = [column for column in varying if column not in views]
    named = [column for column in keys if suggests_features(names[column]) and not suggests("value", names[column])]
    named = [column for column in named if not table.is_numeric[column] or not names[column][-1].isdigit()]
    # A patient may be measured again and again, but a sample has one row in any table that is not long.
    unnamed = [] if suggests("group", names[sample]) else [column for column in keys if not table.is_numeric[column]]
    if not named and len(unnamed) != 1:
        return
    feature = max(named or unnamed, key=lambda column: codes[column].max())
    rest = [column for column in keys if column != feature]
    values = [column for column in rest if suggests("value", names[column])]
    rest = [column for column in rest if not _is_fixed_by(codes[column], codes[feature])]
    values = values or [column for column in rest if table.is_numeric[column]]
    if not values or any(suggests("label", names[column]) for column in rest) or (not named and len(rest) > 1):
        return
    if len(values) > 1:
        choices = quoted(names[column] for column in values)
        raise InputError(
            f"{table.origin} seems to be a long table, and any of {choices} could hold its values. Leave out the others"
            " with --ignore, or pass --samples rows if each row is a sample."
        )

    reading.note(
        f"{table.origin} is taken as a long table, with the {names[values[0]]!r} of each {names[sample]!r} and"
        f" {names[feature]!r}. Else pass --samples rows."
    )
    plan.samples, plan.id = "long", names[sample]
    pieces = [replace(plan, feature=names[feature], value=names[values[0]])]
    if views:
        pieces = _pieces_by_view(draft, pieces[0], cells, views[0])
    if of_samples := [column for column in of_samples if column not in (*views, feature, values[0])]:
        annotation = [name for column, name in enumerate(names) if column != sample and column not in of_samples]
        pieces.append(replace(plan, name=f"{plan.name}/samples", annotation=annotation))
    draft.divide(plan, pieces)


def _sample_column(table: Table, reading: Reading) -> int | None:
    """The column that is named as the ids, if its values repeat and no other such column names each row."""
    names = table.column_names
    columns = [column for column, name in enumerate(names) if name == reading.name_for("id")]
    for kind in ("id", "group"):
        columns = columns or [
            column for column, name in enumerate(names) if suggests(kind, name) and not suggests_features(name)
        ]
    if not columns and any(map(suggests_features, names)) and any(suggests("value", name) for name in names):
        columns = [
            column for column in table.text if not table.is_numeric[column] and not suggests_features(names[column])
        ]
        columns = [column for column in columns if not suggests("view", names[column])][:1]
    repeating = [column for column in columns if not table.could_name_rows(column)]
    has_long_names = any(name.lower() == "value" for name in names) and any(map(suggests_features, names))
    if not repeating or (len(repeating) < len(columns) and not has_long_names):
        return None
    return max(repeating, key=lambda column: len(pd.unique(table.column_text(column))))


def _is_fixed_by(codes: np.ndarray, key_codes: np.ndarray) -> bool:
    """Whether rows with the same key have the same code, wherever they have one."""
    is_filled = codes >= 0
    code_of_key = np.zeros(key_codes.max(initial=0) + 2, codes.dtype)
    code_of_key[key_codes[is_filled]] = codes[is_filled]
    return bool((code_of_key[key_codes[is_filled]] == codes[is_filled]).all())


def _pieces_by_view(draft: Draft, plan: TablePlan, table: Table, column: int) -> list[TablePlan]:
    views = pd.unique(table.column_text(column))
    if pd.isna(views).any():
        raise InputError(f"In {table.origin}, some rows have no {table.column_names[column]!r}. Fill it in.")
    limits.check(table.origin, len(views), limits.MAX_VIEWS, "views")
    taken = {each.name for each in draft.inputs if each.place != plan.place}
    return [
        replace(
            plan,
            name=f"{plan.name}/{view}" if view in taken else view,
            where={table.column_names[column]: view},
        )
        for view in views
    ]
