"""The vectors, among arrays and among the columns of tables, that could have a role."""

from collections import Counter

import numpy as np

from samv_data.readers.arrays import family, matrix_labels
from samv_data.readers.item import Item
from samv_data.readers.names import suggests, suggests_role
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import NARROW, Table
from samv_data.readers.vectors import Vector, is_classlike


def item_vectors(items: list[Item], tables: list[Table], lists: list[Item], reading: Reading) -> list[Vector]:
    """Vectors as long as the views could be, and matrices that hold labels. A member of a set of views is neither."""
    named = reading.role_names()
    matrices = [item for item in items if not item.is_vector and item.is_numeric]
    families = Counter(family(item) for item in matrices)
    sizes = {len(table) for table in tables} | {len(names.values) for names in lists}
    vectors = []
    for item in items:
        names = [item.cell or item.name, item.name.rsplit("/", 1)[-1], item.name]
        marked = bool(named & set(names)) or suggests("label", names[0])
        others = Counter(size for other in matrices if other is not item for size in set(other.values.shape))
        likely = sizes | {size for size, count in others.items() if 2 * count >= max(others.values())}
        if item.is_vector:
            if named & set(names) or (len(item.values) in likely and (marked or family(item) not in families)):
                vectors.append(Vector(names, item.values, item))
            continue
        unlike_others = families[family(item)] == 1 and not item.own_file and len(matrices) > 1
        if (marked or unlike_others) and (labels := matrix_labels(item, likely)) is not None:
            vectors.append(Vector(names, labels, item, alone=marked or not any(i.is_vector for i in items)))
        elif reading.named("label") in names and isinstance(item.values, np.ndarray) and item.values.ndim == 2:
            columns = item.values.T if len(item.values) in likely else item.values
            vectors += [Vector([f"{names[0]}:{at + 1}", *names], column, item) for at, column in enumerate(columns)]
    if not vectors and not tables:  # Labels of the wrong length are a mistake to report.
        vectors = [
            Vector([i.cell or i.name], i.values, i)
            for i in items
            if i.is_vector and suggests("label", i.cell or i.name)
        ]
    return vectors


def describes_samples(table: Table, reading: Reading) -> bool:
    """By its name, as labels.csv does, or by being one column of classes."""
    titled = any(suggests(kind, table.name) for kind in ("label", "split", "annotation"))
    if len(table.names) == 1:
        named = table.name in reading.role_names()
        return titled or named or suggests_role(table.name) or is_classlike(table.values(0))
    return titled and len(table.names) <= 4 * NARROW


def table_vectors(tables: list[Table], company: bool, reading: Reading) -> list[Vector]:
    """A table with no `company` of other tables or arrays holds the features, whatever its name."""
    named = reading.role_names()
    vectors = []
    for table in tables:
        width = len(table.names)
        alone = describes_samples(table, reading) and (company or width == 1)
        whole = table.name == reading.named("label") and table.name not in table.names
        wanted = {
            at
            for at, name in enumerate(table.names)
            if whole or {name, f"{table.name}:{name}"} & named or (name.isalpha() and suggests_role(name))
        }
        for at in sorted(
            {*wanted, *table.text, 0, width - 1, *(range(width) if width <= NARROW else ())} if width else ()
        ):
            names = [table.names[at]] if table.has_header and not table.names[at].isdigit() else []
            names += [table.name] if width == 1 else []
            names += [f"{table.name}:{table.names[at]}"]
            names[1:1] = [table.names[at]] if table.names[at] not in names else []
            names += [table.name] if whole and width > 1 else []
            vectors.append(Vector(names, table.values(at), table, at, table.ids, alone))
    return vectors
