"""Which of a file's arrays are views, and which way round each is."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from samv_data.errors import InputError, quoted
from samv_data.readers import limits
from samv_data.readers.item import Item
from samv_data.readers.names import suggests
from samv_data.readers.reading import Reading


def unpack(items: list[Item], reading: Reading) -> Iterator[Item]:
    """Undoes the ways in which one kind of array is stored as another."""
    for item in items:
        values = item.values
        if scipy.sparse.issparse(values) or not item.is_numeric:
            yield item
        elif _is_triplets(values):
            reading.note(f"{item.name!r} is taken as a sparse matrix: its size, then a row, column and value a line.")
            limits.check_shape(f"The matrix {item.name!r}", values[0, :2], len(values))
            places = values[1:, :2].astype(int).T - 1
            yield replace(item, values=scipy.sparse.csr_array((values[1:, 2], places), shape=values[0, :2].astype(int)))
        elif (kernels := _kernels(values)) is not None:
            reading.note(f"{item.name!r} is taken as a stack of {len(kernels)} kernels, one a view.")
            yield from (Item(f"{item.name}{{{n}}}", kernel, item.name) for n, kernel in enumerate(kernels, 1))
        else:
            yield item


def _is_triplets(values: np.ndarray) -> bool:
    if values.ndim != 2 or values.shape[1] != 3 or len(values) < 8 or values[0, 2] != len(values) - 1:
        return False
    places = values[:, :2]
    return bool(((places % 1 == 0) & (places >= 1) & (places <= places[0])).all())


def _kernels(values: np.ndarray) -> np.ndarray | None:
    for stack in (np.moveaxis(values, 2, 0), values) if values.ndim == 3 else ():
        if stack.shape[1] == stack.shape[2] > len(stack) and all(map(_is_symmetric, stack)):
            return stack
    return None


def _is_symmetric(values: Any) -> bool:
    if scipy.sparse.issparse(values):
        return abs(values.astype(float) - values.T.astype(float)).max() <= 1e-6 * abs(values).max()
    return np.allclose(values, values.T, equal_nan=True)


def family(item: Item) -> str:
    """What the members of one cell, or numbered variables such as x1 and x2, have in common."""
    return item.cell or re.sub(r"\d+", "#", item.name)


def matrix_labels(item: Item, sizes: set[int]) -> np.ndarray | None:
    """The labels in a matrix that is one-hot, or that repeats one column. Classes count from 0."""
    if item.values.ndim != 2 or not item.is_numeric or min(item.values.shape) > 1000:
        return None
    sparse = scipy.sparse.issparse(item.values)
    if sparse and item.values.nnz > max(item.values.shape):
        return None
    dense = item.values.toarray() if sparse else item.values
    for values in sorted((dense, dense.T), key=len, reverse=True):
        if len(values) not in sizes or len(np.unique(values[0])) > 2:
            continue
        if (values == values[:, :1]).all():
            return values[:, 0]
        hot = (values == 1).sum(axis=1)
        if np.isin(values, (-1, 0, 1)).all() and ((hot <= 1) if suggests("label", item.name) else (hot == 1)).all():
            return np.where(hot == 1, values.argmax(axis=1), np.nan)
    return None


def as_one_sample(item: Item, reading: Reading) -> Item:
    """A vector is one row of a known view, unless that is a table of one column."""
    known = reading.known(item.name)
    if item.is_vector and known and (known.steps or 1 < known.width == len(item.values)):
        item.values = item.values[None]
    return item


def count_samples(matrices: list[Item], reading: Reading) -> int:
    """With no labels to count: the size that the most arrays share."""
    votes: Counter[int] = Counter()
    for item, name in zip(matrices, view_names(matrices), strict=True):
        shape, given = item.values.shape, reading.for_view("samples", name)
        if given or len(shape) > 2 or ((known := reading.known(name)) and known.steps):
            votes[shape[-1 if given == "columns" else 0]] += len(matrices)
        elif reading.widths.get(name) in shape:
            votes[shape[0] if shape[-1] == reading.widths[name] else shape[-1]] += 2
        votes.update(set(shape))
    (size, most), *others = votes.most_common()
    if others and others[0][1] == most and not all(item.own_file for item in matrices):
        raise InputError(
            f"With no labels to count, there may be {size} or {others[0][0]} samples. Say where they are with"
            " --samples rows or --samples columns."
        )
    return matrices[0].values.shape[0] if others and others[0][1] == most else size


def choose_views(items: list[Item], samples: int, reading: Reading) -> dict[str, Item]:
    """A cell of matrices is the views. With none, every matrix that has the samples on one axis is."""
    if reading.views and not isinstance(reading.views, Mapping):
        names = dict(zip(items, view_names(items), strict=True))
        chosen = [
            i
            for name in reading.views
            for i in items
            if name in (i.name, i.cell, i.title, names[i], i.name.split("/")[0])
        ]
    else:
        chosen = _likely_views(items, samples)
        if left := [item.name for item in items if item not in chosen]:
            reading.note(f"The array {quoted(left)} is not taken as a view. --views names the views.")
    if misfits := [item for item in chosen if not _fits(item, samples)]:
        shapes = ", ".join(f"{item.name!r} is {' by '.join(map(str, item.values.shape))}" for item in misfits)
        raise InputError(
            f"Every view needs one row a sample, and there are {samples} samples, but {shapes}. Give a row of NaN where"
            " a sample lacks a view, or name the right arrays with --views and --label."
        )
    return dict(zip(view_names(chosen), chosen, strict=True))


def _likely_views(items: list[Item], samples: int) -> list[Item]:
    """An array that nearly fits is kept too: it is a mistake to report, not something else to pass over."""
    near = [item for item in items if any(samples / 2 < size < samples * 2 for size in item.values.shape)] or items
    cells = list(dict.fromkeys(item.cell for item in near if item.cell and not item.is_vector))
    if len(cells) > 1:
        raise InputError(f"Any of {quoted(cells)} could hold the views. Name one, such as --views {cells[0]}.")
    if cells:
        return [item for item in items if item.cell == cells[0]]
    families = {family(item) for item in near if _fits(item, samples) or not item.is_vector}
    return [item for item in items if item.own_file or family(item) in families]


def _fits(item: Item, samples: int) -> bool:
    return samples in (item.values.shape[0], item.values.shape[-1]) and item.values.ndim <= 4


def view_names(items: list[Item]) -> list[str]:
    """view1, view2, ... for a cell. Otherwise the names, less the steps that all their paths share."""
    if items and all(item.cell or re.fullmatch(r"arr_\d+", item.name) for item in items):
        return [f"view{number}" for number in range(1, len(items) + 1)]
    paths = [item.name.split("/") for item in items]
    shared = set.intersection(*map(set, paths)) if len(paths) > 1 else set()
    names = ["/".join(step for step in path if step not in shared) or path[-1] for path in paths]
    titles = [item.title or name for item, name in zip(items, names, strict=True)]
    return titles if len(set(titles)) == len(titles) else [item.name for item in items]


def orient_views(views: Mapping[str, Item], samples: int, reading: Reading) -> dict[str, Any]:
    """Samples as rows. A square view lies as all the others do, if they agree."""
    plain = {item.values.shape[0] == samples for item in views.values() if len(set(item.values.shape)) > 1}
    oriented = {}
    for name, item in views.items():
        values, given = item.values, reading.for_view("samples", name) or reading.for_view("samples", item.name)
        as_rows = values.shape[0] == samples
        if values.shape == (samples, samples) and given:
            as_rows = given == "rows"
        elif values.shape == (samples, samples) and not _is_symmetric(values):
            if len(plain) != 1:
                raise InputError(
                    f"The view {name!r} is square and not symmetric, and nothing shows whether its samples are rows or"
                    f" columns. Pass --samples rows or --samples columns, or for this view alone --samples {name}=rows."
                )
            (as_rows,) = plain
            reading.note(f"The square view {name!r} is taken to lie as the others do. --samples {name}=... turns it.")
        if not as_rows:
            reading.note(f"In {name!r}, the samples are the columns.")
        oriented[name] = values if as_rows else np.moveaxis(values, -1, 0) if values.ndim > 2 else values.T
        if values.ndim == 2 and not scipy.sparse.issparse(values) and values.dtype.kind != "c":
            with np.errstate(over="ignore"):
                oriented[name] = np.ascontiguousarray(oriented[name], "float32")  # A batch gathers rows.
    return oriented
