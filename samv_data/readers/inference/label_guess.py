"""Which vectors are most likely the labels, when no option names them.

The candidates are sorted into tiers, from the surest kind of evidence to the least sure. The first tier that has any
candidate wins.
"""

import pandas as pd

from samv_data.names import suggests
from samv_data.readers.inference.prefixes import OTHER_VIEW, group_by_prefix
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table
from samv_data.readers.vectors import FEW_CLASSES, Vector
from samv_data.targets import TARGETS

MIN_GROUPS = 5  # A "group" of two or three values is an arm of a study, not a patient.

Tier = list[Vector]


def likeliest_labels(candidates: list[Vector], tables: list[Table], reading: Reading) -> list[Vector]:
    if reading.schema or reading.is_later_part:  # These need not have labels, so only a plain case is taken.
        features = {column for view in reading.model_views for column in view.columns or ()}
        candidates = [
            vector for vector in candidates if vector.any_name_suggests("label") and vector.name not in features
        ]
    if reading.unparsed_files:  # A column among the features is a last resort, once all files have been searched.
        candidates = [vector for vector in candidates if vector.stands_apart or suggests("label", vector.name)]
    if isinstance(reading.task, str) and reading.task in TARGETS and TARGETS[reading.task].numeric_labels:
        numeric = [vector for vector in candidates if not vector.is_text]
        tiers = _quantity_tiers(numeric, reading) + _class_tiers(numeric, tables)
    else:
        tiers = _class_tiers(candidates, tables) + _quantity_tiers(candidates, reading)
    return next((tier for tier in tiers if tier), [])


def is_grouping(vector: Vector) -> bool:
    """Whether the vector is named like "patient", and holds enough text or integer values that repeat."""
    if not vector.any_name_suggests("group"):
        return False
    values = vector.values[~pd.isna(vector.values)]
    has_fractions = values.dtype.kind == "f" and (values % 1).any()
    return not has_fractions and MIN_GROUPS <= len(pd.unique(values)) < len(values)


def _is_quantity(vector: Vector) -> bool:
    """Whether the vector holds varying numbers that are not classes, such as the y of x, y and z."""
    return not vector.is_text and len(pd.unique(vector.values)) > 1 and not vector.is_class_like


def _class_tiers(candidates: list[Vector], tables: list[Table]) -> list[Tier]:
    return [*_tiers_by_name(candidates), *_tiers_apart_from_features(candidates), *_column_tiers(candidates, tables)]


def _tiers_by_name(candidates: list[Vector]) -> list[Tier]:
    named = [vector for vector in candidates if suggests("label", vector.name)]
    return [
        [vector for vector in named if vector.stands_apart and (vector.is_class_like or vector.column is None)],
        [vector for vector in named if vector.stands_apart or not _is_quantity(vector)],
    ]


def _tiers_apart_from_features(candidates: list[Vector]) -> list[Tier]:
    """Classes in a variable of their own, or in a table about the samples."""
    classes = [
        vector for vector in candidates if vector.is_class_like and vector.stands_apart and not _is_count(vector)
    ]
    plausible = [vector for vector in classes if not vector.any_name_suggests("id") and not is_grouping(vector)]
    return [[vector for vector in plausible if vector.any_name_suggests("label")], plausible, classes]


def _is_count(vector: Vector) -> bool:
    """Whether it is one of the many whole numbers in a format's own metadata, such as an age or a cell's genes."""
    is_metadata = isinstance(vector.container, Table) and vector.container.is_metadata
    return is_metadata and not vector.is_text and len(pd.unique(vector.values)) > FEW_CLASSES


def _column_tiers(candidates: list[Vector], tables: list[Table]) -> list[Tier]:
    """Columns of classes among the features."""
    columns = [
        vector
        for vector in candidates
        if vector.column is not None and vector.is_class_like and not vector.any_name_suggests("id")
    ]
    text_columns = [vector for vector in columns if vector.is_text]
    if len(tables) == 1:
        groups = group_by_prefix(tables[0].column_names) if text_columns and tables[0].has_header else {}
        prefixed = {name for view, names in groups.items() if view != OTHER_VIEW for name in names}
        return [[vector for vector in text_columns if vector.name not in prefixed]]

    def is_in_every_table(vector: Vector) -> bool:
        return len({other.container for other in columns if other.same_as(vector)}) == len(tables)

    tables_without_numbers = [table for table in tables if not table.is_numeric.any()]
    return [
        [vector for vector in columns if is_in_every_table(vector)],
        [vector for vector in text_columns if vector.container in tables_without_numbers],
    ]


def _quantity_tiers(candidates: list[Vector], reading: Reading) -> list[Tier]:
    """Only a name marks a quantity as the label: its column's, or its table's."""
    quantities = [vector for vector in candidates if _is_quantity(vector) and not vector.any_name_suggests("id")]
    named = [vector for vector in quantities if suggests("label", vector.name)]
    if not reading.task:
        named = [vector for vector in named if vector.name.lower() != "y"]  # It may be a coordinate.
    return [
        named,
        [vector for vector in quantities if vector.stands_apart and suggests("label", vector.container.name)],
    ]
