"""The vectors, among the arrays and among the columns of tables, that could have a role."""

from collections import Counter

import numpy as np

from samv_data.names import suggests, suggests_role
from samv_data.readers.execution.contents import names_in
from samv_data.readers.execution.samples import Entries
from samv_data.readers.inference.draft import Draft
from samv_data.readers.inference.masks import stacked_masks
from samv_data.readers.named_array import NamedArray
from samv_data.readers.plan import Axis, Coding
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import NARROW_WIDTH, Table
from samv_data.readers.vectors import MAX_LABEL_COLUMNS, Vector, array_vectors, column_vector, id_vector, is_class_like

MAX_ANNOTATION_WIDTH = 4 * NARROW_WIDTH  # A wider table holds features, whatever its name.


def all_candidates(draft: Draft, name_lists: Entries) -> list[Vector]:
    arrays, tables = draft.arrays(), list(draft.tables.values())
    masks = [plan for plans in stacked_masks(arrays).values() for plan in plans]
    lengths = {len(table) for table in tables} | {len(names_in(name_list)) for name_list in name_lists.values()}
    lengths |= {matrix.shape[0] for matrix in draft.arrays(labelled=True).values()}
    candidates = _array_candidates(
        [arrays[plan] for plan in arrays if plan not in masks], lengths, bool(tables), draft.reading
    )
    candidates += _table_candidates(tables, len(draft.entries) == 1, draft.reading)
    for plan, table in draft.tables.items():
        names_groups = plan.samples == "rows" and plan.id is not None and plan.id == draft.reading.name_for("group")
        if plan.patients or names_groups:
            candidates.append(id_vector(table, plan.id or ""))
    return candidates


def _array_candidates(
    arrays: list[NamedArray], known_lengths: set[int], has_tables: bool, reading: Reading
) -> list[Vector]:
    """Vectors as long as the views could be, and matrices that hold labels. A member of a set of views is neither."""
    names_with_roles = reading.names_with_roles()
    matrices = [array for array in arrays if not array.is_vector and array.is_numeric]
    family_sizes = Counter(matrix.family for matrix in matrices)
    has_vectors = any(array.is_vector for array in arrays)

    candidates = []
    for array in arrays:
        names = [array.variable, array.name.rsplit("/", 1)[-1], array.name]
        is_named_by_user = not names_with_roles.isdisjoint(names)
        name_suggests_role = is_named_by_user or suggests("label", array.variable)
        sample_counts = known_lengths | _common_sizes([matrix for matrix in matrices if matrix is not array])
        if array.is_vector:
            may_have_role = name_suggests_role or array.family not in family_sizes
            if is_named_by_user or (may_have_role and array.shape[0] in sample_counts):
                candidates += array_vectors(array)
            continue
        is_unlike_others = len(matrices) > 1 and family_sizes[array.family] == 1 and not array.fills_file
        layout = _layout_of_labels(array, sample_counts) if name_suggests_role or is_unlike_others else None
        if layout:
            candidates += array_vectors(array, *layout)
            candidates[-1].stands_apart = name_suggests_role or not has_vectors
        elif reading.name_for("label") in names and not array.is_sparse and len(array.shape) == 2:
            candidates += array_vectors(array, "rows" if array.shape[0] in sample_counts else "columns")

    if candidates or has_tables:
        return candidates
    # Labels of the wrong length are a mistake to report, so they must not be passed over.
    misfits = [array for array in arrays if array.is_vector and suggests("label", array.variable)]
    return [Vector([array.variable], array.values, array) for array in misfits]


def _common_sizes(matrices: list[NamedArray]) -> set[int]:
    """The axis lengths that at least half as many matrices have as have the commonest one."""
    counts = Counter(size for matrix in matrices for size in set(matrix.shape))
    top_count = max(counts.values(), default=0)
    return {size for size, count in counts.items() if count >= top_count / 2}


def _layout_of_labels(array: NamedArray, sample_counts: set[int]) -> tuple[Axis, Coding] | None:
    """How a matrix holds labels, if it is one-hot or repeats one column."""
    if array.values.ndim != 2 or not array.is_numeric or min(array.shape) > MAX_LABEL_COLUMNS:
        return None
    if isinstance(array.values, np.ndarray):
        matrix = array.values
    elif array.values.nnz <= max(array.shape):
        matrix = array.values.toarray()
    else:
        return None
    layouts: dict[Axis, np.ndarray] = {"rows": matrix, "columns": matrix.T}
    for axis, values in sorted(layouts.items(), key=lambda layout: -len(layout[1])):
        if len(values) not in sample_counts or len(np.unique(values[0])) > 2:
            continue
        if (values == values[:, :1]).all():
            return axis, "copies"
        ones_per_row = (values == 1).sum(axis=1)
        # Only in a matrix that is named as the labels can a row with no 1 be an unlabelled sample.
        is_valid_row = ones_per_row <= 1 if suggests("label", array.name) else ones_per_row == 1
        if np.isin(values, (-1, 0, 1)).all() and is_valid_row.all():
            return axis, "one-hot"
    return None


def describes_samples(table: Table, reading: Reading) -> bool:
    """Whether the table is about the samples: by its name, as labels.csv is, or by being one column of classes."""
    if table.is_metadata:
        return True
    name_says_so = any(suggests(kind, table.name) for kind in ("label", "split", "annotation"))
    if table.width != 1:
        return name_says_so and table.width <= MAX_ANNOTATION_WIDTH
    has_role = table.name in reading.names_with_roles() or suggests_role(table.name)
    return name_says_so or has_role or is_class_like(table.column_values(0))


def _table_candidates(tables: list[Table], is_only_entry: bool, reading: Reading) -> list[Vector]:
    """The columns that could have a role. A table that `is_only_entry` holds the features, whatever its name."""
    candidates = []
    for table in tables:
        stands_apart = describes_samples(table, reading) and (not is_only_entry or table.width == 1)
        is_target_table = table.name == reading.name_for("label") and table.name not in table.column_names
        columns = range(table.width) if is_target_table else _candidate_columns(table, reading)
        for column in columns:
            candidates.append(column_vector(table, column))
            candidates[-1].stands_apart = stands_apart
            if is_target_table and table.width > 1:
                candidates[-1].names.append(table.name)
    return candidates


def _candidate_columns(table: Table, reading: Reading) -> list[int]:
    """Every column of a narrow table. In a wide one: the first, the last, those of text, and those named for a role."""
    if table.width <= NARROW_WIDTH:
        return list(range(table.width))
    names_with_roles = reading.names_with_roles()
    columns = {0, table.width - 1, *table.text}
    for column, name in enumerate(table.column_names):
        is_named_by_user = name in names_with_roles or f"{table.name}:{name}" in names_with_roles
        if is_named_by_user or (name.isalpha() and suggests_role(name)):
            columns.add(column)
    return sorted(columns)
