"""The vectors, among the arrays and among the columns of tables, that could have a role."""

from collections import Counter

import numpy as np

from samv_data.names import suggests, suggests_role
from samv_data.readers.named_array import NamedArray
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import NARROW_WIDTH, Table
from samv_data.readers.vectors import Vector, is_class_like

MAX_ONE_HOT_CLASSES = 1000
MAX_ANNOTATION_WIDTH = 4 * NARROW_WIDTH  # A wider table holds features, whatever its name.


def array_candidates(
    arrays: list[NamedArray], tables: list[Table], name_lists: list[NamedArray], reading: Reading
) -> list[Vector]:
    """Vectors as long as the views could be, and matrices that hold labels. A member of a set of views is neither."""
    names_with_roles = reading.names_with_roles()
    matrices = [array for array in arrays if not array.is_vector and array.is_numeric]
    family_sizes = Counter(matrix.family for matrix in matrices)
    known_lengths = {len(table) for table in tables} | {name_list.shape[0] for name_list in name_lists}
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
                candidates.append(Vector(names, array.values, array))
            continue
        is_unlike_others = len(matrices) > 1 and family_sizes[array.family] == 1 and not array.fills_file
        labels = _labels_in_matrix(array, sample_counts) if name_suggests_role or is_unlike_others else None
        if labels is not None:
            candidates.append(Vector(names, labels, array, stands_apart=name_suggests_role or not has_vectors))
        elif reading.name_for("label") in names:
            candidates += _target_columns(array, names, sample_counts)

    if candidates or tables:
        return candidates
    # Labels of the wrong length are a mistake to report, so they must not be passed over.
    misfits = [array for array in arrays if array.is_vector and suggests("label", array.variable)]
    return [Vector([array.variable], array.values, array) for array in misfits]


def _common_sizes(matrices: list[NamedArray]) -> set[int]:
    """The axis lengths that at least half as many matrices have as have the commonest one."""
    counts = Counter(size for matrix in matrices for size in set(matrix.shape))
    top_count = max(counts.values(), default=0)
    return {size for size, count in counts.items() if count >= top_count / 2}


def _labels_in_matrix(array: NamedArray, sample_counts: set[int]) -> np.ndarray | None:
    """The labels in a matrix that is one-hot, or that repeats one column. One-hot classes count from 0."""
    if array.values.ndim != 2 or not array.is_numeric or min(array.shape) > MAX_ONE_HOT_CLASSES:
        return None
    if isinstance(array.values, np.ndarray):
        matrix = array.values
    elif array.values.nnz <= max(array.shape):
        matrix = array.values.toarray()
    else:
        return None
    for values in sorted((matrix, matrix.T), key=len, reverse=True):
        if len(values) not in sample_counts or len(np.unique(values[0])) > 2:
            continue
        if (values == values[:, :1]).all():
            return values[:, 0]
        ones_per_row = (values == 1).sum(axis=1)
        # Only in a matrix that is named as the labels can a row with no 1 be an unlabelled sample.
        is_valid_row = ones_per_row <= 1 if suggests("label", array.name) else ones_per_row == 1
        if np.isin(values, (-1, 0, 1)).all() and is_valid_row.all():
            return np.where(ones_per_row == 1, values.argmax(axis=1), np.nan)
    return None


def _target_columns(array: NamedArray, names: list[str], sample_counts: set[int]) -> list[Vector]:
    """One vector a target, from a dense matrix that the user has named as the label."""
    if not isinstance(array.values, np.ndarray) or array.values.ndim != 2:
        return []
    targets = array.values.T if array.shape[0] in sample_counts else array.values
    return [Vector([f"{array.variable}:{number}", *names], target, array) for number, target in enumerate(targets, 1)]


def describes_samples(table: Table, reading: Reading) -> bool:
    """Whether the table is about the samples: by its name, as labels.csv is, or by being one column of classes."""
    name_says_so = any(suggests(kind, table.name) for kind in ("label", "split", "annotation"))
    if table.width != 1:
        return name_says_so and table.width <= MAX_ANNOTATION_WIDTH
    has_role = table.name in reading.names_with_roles() or suggests_role(table.name)
    return name_says_so or has_role or is_class_like(table.column_values(0))


def table_candidates(tables: list[Table], is_only_entry: bool, reading: Reading) -> list[Vector]:
    """The columns that could have a role. A table that `is_only_entry` holds the features, whatever its name."""
    candidates = []
    for table in tables:
        stands_apart = describes_samples(table, reading) and (not is_only_entry or table.width == 1)
        is_target_table = table.name == reading.name_for("label") and table.name not in table.column_names
        columns = range(table.width) if is_target_table else _candidate_columns(table, reading)
        for column in columns:
            names = _names_of_column(table, column)
            if is_target_table and table.width > 1:
                names.append(table.name)
            candidates.append(Vector(names, table.column_values(column), table, column, table.ids, stands_apart))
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


def _names_of_column(table: Table, column: int) -> list[str]:
    """What an option may call the column: its name, TABLE:NAME, and the table's name if it has no other column."""
    column_name = table.column_names[column]
    names = [table.name] if table.width == 1 else []
    names.append(f"{table.name}:{column_name}")
    if table.has_header and not column_name.isdigit():
        names.insert(0, column_name)
    elif column_name not in names:
        names.insert(1, column_name)  # A mere number is a poor name to show.
    return names
