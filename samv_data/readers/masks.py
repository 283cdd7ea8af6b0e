"""A table of ones and zeros that says which samples have which views."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import scipy.sparse

from samv_data.errors import InputError
from samv_data.readers.arrays import family
from samv_data.readers.item import Item
from samv_data.readers.names import suggests
from samv_data.readers.reading import Reading
from samv_data.view import View


def stack_masks(items: list[Item]) -> list[Item]:
    """One vector a view, as mask1, mask2, ... or in a cell, becomes one matrix."""
    families = defaultdict(list)
    for item in items:
        if item.is_vector and suggests("mask", item.cell or item.name) and _is_binary(item):
            families[family(item).rstrip("#_"), len(item.values)].append(item)
    for (name, _), members in families.items():
        if len(members) > 1:
            items = [item for item in items if item not in members]
            items.append(Item(name, np.stack([member.values for member in members], axis=1)))
    return items


def _is_binary(item: Item) -> bool:
    dense = not scipy.sparse.issparse(item.values)
    return dense and item.is_numeric and bool(np.isin(item.values, (0, 1)).all())


def may_be_mask(item: Item, items: list[Item], samples: int, reading: Reading) -> bool:
    """By its shape and its company. `apply_mask` has the last word."""
    if reading.mask:
        return item.name == reading.mask.removeprefix("~")
    shape, others = item.values.shape, [other for other in items if other is not item]
    narrow = len(shape) == 2 and samples in shape and min(shape) <= len(others)
    return narrow and not any(family(other) == family(item) for other in others) and _is_binary(item)


def apply_mask(mask: Item, views: Mapping[str, View], reading: Reading) -> dict[str, View] | None:
    """The views with the masked rows absent, or None if the array turns out to be no mask."""
    samples = len(next(iter(views.values())))
    if mask.values.shape not in ((samples, len(views)), (len(views), samples)) or not _is_binary(mask):
        if not reading.mask:
            return None
        raise InputError(
            f"The mask {mask.name!r} must hold 0 or 1 for each of {samples} samples and {len(views)} views."
        )
    ones = (mask.values if mask.values.shape[0] == samples else mask.values.T).astype(bool)
    empty = np.stack([_empty_rows(view) for view in views.values()], axis=1)
    if reading.mask and reading.mask.startswith("~"):
        absent = ones
    elif reading.mask or (not ones.all() and empty[~ones].all()):
        absent = ~ones
    elif ones.any() and empty[ones].all():
        absent = ones
    elif not suggests("mask", mask.name):
        return None
    elif ones.all() or not ones.any():
        absent = np.zeros_like(ones)
    elif ones.any(axis=1).all() != (~ones).any(axis=1).all():  # Every sample has a view.
        absent = ~ones if ones.any(axis=1).all() else ones
    else:
        raise InputError(
            f"{mask.name!r} looks like a mask, but nothing shows what its ones mean. Pass --mask {mask.name} if they"
            f" mark present views, --mask '~{mask.name}' if they mark absent ones, or --mask none."
        )
    if not reading.mask:
        meaning = "absent" if absent is ones else "present"
        reading.note(f"{mask.name!r} is taken as a mask in which 1 is {meaning}. --mask names another, or none.")
    return {name: view.hide(absent[:, at]) for at, (name, view) in enumerate(views.items())}


def _empty_rows(view: View) -> np.ndarray:
    sizes = abs(view.values).sum(axis=1) if view.sparse else np.abs(view.values).reshape(len(view), -1).sum(axis=1)
    return ~view.present | (sizes == 0)
