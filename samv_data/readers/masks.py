"""A table of ones and zeros that says which samples have which views."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from samv_data.errors import InputError
from samv_data.names import suggests
from samv_data.readers.named_array import NamedArray
from samv_data.readers.reading import Reading
from samv_data.view import View


def stack_masks(arrays: list[NamedArray]) -> list[NamedArray]:
    """The arrays, with masks of one vector a view (mask1, mask2, ... or a cell array) joined into one matrix."""
    vectors_by_mask = defaultdict(list)
    for array in arrays:
        if array.is_vector and suggests("mask", array.variable) and _is_binary(array):
            mask_name = array.family.rstrip("#_")
            vectors_by_mask[mask_name, array.shape].append(array)
    for (mask_name, _), vectors in vectors_by_mask.items():
        if len(vectors) > 1:
            arrays = [array for array in arrays if array not in vectors]
            arrays.append(NamedArray(mask_name, np.stack([vector.values for vector in vectors], axis=1)))
    return arrays


def _is_binary(array: NamedArray) -> bool:
    return not array.is_sparse and array.is_numeric and bool(np.isin(array.values, (0, 1)).all())


def may_be_mask(array: NamedArray, other_arrays: list[NamedArray], sample_count: int, reading: Reading) -> bool:
    """A first test, before the views are known. `apply_mask` decides."""
    if reading.mask:
        return array.name == reading.mask.removeprefix("~")
    has_mask_shape = len(array.shape) == 2 and sample_count in array.shape and min(array.shape) <= len(other_arrays)
    is_one_of_a_set = any(other.family == array.family for other in other_arrays)
    return has_mask_shape and not is_one_of_a_set and _is_binary(array)


def apply_mask(mask: NamedArray, views: Mapping[str, View], reading: Reading) -> dict[str, View] | None:
    """The views with their masked rows absent, or None if the array turns out to be no mask."""
    if not views:  # There is nothing to mask, and `assemble` reports that.
        return None
    sample_count = len(next(iter(views.values())))
    if mask.shape not in ((sample_count, len(views)), (len(views), sample_count)) or not _is_binary(mask):
        if not reading.mask:
            return None
        raise InputError(
            f"The mask {mask.name!r} must hold 0 or 1 for each of {sample_count} samples and {len(views)} views."
        )
    is_one = (mask.values if mask.shape[0] == sample_count else mask.values.T).astype(bool)
    if reading.mask:
        is_absent = is_one if reading.mask.startswith("~") else ~is_one
    else:
        inferred = _infer_absence(mask.name, is_one, views)
        if inferred is None:
            return None
        is_absent, meaning_of_one = inferred
        reading.note(f"{mask.name!r} is taken as a mask in which 1 is {meaning_of_one}. --mask names another, or none.")
    return {name: view.hide(is_absent[:, position]) for position, (name, view) in enumerate(views.items())}


def _infer_absence(name: str, is_one: np.ndarray, views: Mapping[str, View]) -> tuple[np.ndarray, str] | None:
    """Which of the (samples, views) are absent, and whether a 1 means "present" or "absent". None for no mask."""
    is_zero = ~is_one
    is_empty = np.stack([_empty_rows(view) for view in views.values()], axis=1)
    if is_zero.any() and is_empty[is_zero].all():
        return is_zero, "present"
    if is_one.any() and is_empty[is_one].all():
        return is_one, "absent"
    if not suggests("mask", name):
        return None
    if is_one.all() or is_zero.all():
        return np.zeros_like(is_one), "present"
    # Every sample has a view, so a value that some sample lacks cannot mean "present".
    one_may_mean_present = is_one.any(axis=1).all()
    zero_may_mean_present = is_zero.any(axis=1).all()
    if one_may_mean_present != zero_may_mean_present:
        return (is_zero, "present") if one_may_mean_present else (is_one, "absent")
    raise InputError(
        f"{name!r} looks like a mask, but nothing shows what its ones mean. Pass --mask {name} if they"
        f" mark present views, --mask '~{name}' if they mark absent ones, or --mask none."
    )


def _empty_rows(view: View) -> np.ndarray:
    """The rows that are absent, or hold nothing but zeros."""
    magnitudes = abs(view.values) if view.sparse else np.abs(view.values).reshape(len(view), -1)
    return ~view.present | (magnitudes.sum(axis=1) == 0)
