"""Which of the arrays are views, what they are called, and which axis of each holds the samples."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from samv_data.errors import InputError, quoted
from samv_data.readers.named_array import Matrix, NamedArray
from samv_data.readers.reading import Reading
from samv_data.readers.unpacking import is_symmetric
from samv_data.view import View, as_view


def count_samples(arrays: list[NamedArray], reading: Reading) -> int:
    """The number of samples when there are no labels to count: the axis length that the most arrays share."""
    votes: Counter[int] = Counter()
    for array, name in zip(arrays, view_names(arrays), strict=True):
        sample_axis = reading.sample_axis(name)
        model_view = reading.model_view(name)
        known_width = reading.known_widths.get(name)
        is_sequence_or_image = len(array.shape) > 2 or (model_view and model_view.steps)
        if sample_axis or is_sequence_or_image:
            size = array.shape[-1] if sample_axis == "columns" else array.shape[0]
            votes[size] += len(arrays)  # This outweighs any agreement by chance.
        elif known_width in array.shape:
            size = array.shape[0] if array.shape[-1] == known_width else array.shape[-1]
            votes[size] += 2
        votes.update(set(array.shape))

    leaders = [size for size, count in votes.items() if count == max(votes.values())]
    if len(leaders) == 1:
        return leaders[0]
    if all(array.fills_file for array in arrays):
        return arrays[0].shape[0]  # With one file a view, samples are rows by convention.
    raise InputError(
        f"With no labels to count, there may be {leaders[0]} or {leaders[1]} samples. Say where they are with"
        " --samples rows or --samples columns."
    )


def choose_views(arrays: list[NamedArray], sample_count: int, reading: Reading) -> dict[str, NamedArray]:
    """The arrays that are views, under their names as views."""
    if reading.views and not isinstance(reading.views, Mapping):
        chosen = _listed_views(arrays, reading.views)
    elif _holds_remembered_views(arrays, reading):
        chosen = _listed_views(arrays, reading.hints["views"])
    else:
        chosen = _likely_views(arrays, sample_count)
        unused_names = [array.name for array in arrays if array not in chosen]
        if unused_names:
            reading.note(f"The array {quoted(unused_names)} is not taken as a view. --views names the views.")
    misfits = [array for array in chosen if not _fits(array, sample_count)]
    if misfits:
        shapes = ", ".join(f"{array.name!r} is {' by '.join(map(str, array.shape))}" for array in misfits)
        raise InputError(
            f"Every view needs one row a sample, and there are {sample_count} samples, but {shapes}. Give a row of NaN"
            " where a sample lacks a view, or name the right arrays with --views and --label."
        )
    return dict(zip(view_names(chosen), chosen, strict=True))


def _holds_remembered_views(arrays: list[NamedArray], reading: Reading) -> bool:
    """Whether the arrays include all those that the training data's option `views` listed."""
    names = reading.hints.get("views")
    return isinstance(names, list) and all(_listed_views(arrays, [name]) for name in names)


def _listed_views(arrays: list[NamedArray], listed_names: Sequence[str]) -> list[NamedArray]:
    """The arrays that the option `views` names. The name of a cell array or a top group stands for its members."""
    aliases = {
        array: (array.name, array.cell_array, array.title, view_name, array.name.split("/")[0])
        for array, view_name in zip(arrays, view_names(arrays), strict=True)
    }
    return [array for name in listed_names for array in arrays if name in aliases[array]]


def _likely_views(arrays: list[NamedArray], sample_count: int) -> list[NamedArray]:
    """The members of a cell array of matrices or, with none, every matrix that has the samples on one axis.

    An array that nearly fits is kept too: it is a mistake to report, not something else to pass over.
    """
    near_fits = [array for array in arrays if any(sample_count / 2 < size < sample_count * 2 for size in array.shape)]
    near_fits = near_fits or arrays
    cell_arrays = list(
        dict.fromkeys(array.cell_array for array in near_fits if array.cell_array and not array.is_vector)
    )
    if len(cell_arrays) > 1:
        raise InputError(
            f"Any of {quoted(cell_arrays)} could hold the views. Name one, such as --views {cell_arrays[0]}."
        )
    if cell_arrays:
        return [array for array in arrays if array.cell_array == cell_arrays[0]]
    families = {array.family for array in near_fits if _fits(array, sample_count) or not array.is_vector}
    return [array for array in arrays if array.fills_file or array.family in families]


def _fits(array: NamedArray, sample_count: int) -> bool:
    return sample_count in (array.shape[0], array.shape[-1]) and len(array.shape) <= 4


def view_names(arrays: list[NamedArray]) -> list[str]:
    """view1, view2, ... for arrays with no names of their own. Otherwise the shortest names that tell them apart."""
    if all(array.cell_array or re.fullmatch(r"arr_\d+", array.name) for array in arrays):
        return [f"view{number}" for number in range(1, len(arrays) + 1)]
    paths = [array.name.split("/") for array in arrays]
    shared_steps = set.intersection(*map(set, paths)) if len(paths) > 1 else set()
    names = []
    for array, path in zip(arrays, paths, strict=True):
        short_path = "/".join(step for step in path if step not in shared_steps)
        names.append(array.title or short_path or path[-1])
    return names if len(set(names)) == len(names) else [array.name for array in arrays]


def oriented_views(arrays: Mapping[str, NamedArray], sample_count: int, reading: Reading) -> dict[str, View]:
    """The arrays as views, with their samples as rows."""
    non_square_orientations = {array.shape[0] == sample_count for array in arrays.values() if len(set(array.shape)) > 1}
    oriented = {}
    for name, array in arrays.items():
        if array.shape == (sample_count, sample_count):
            samples_are_rows = _square_has_samples_as_rows(name, array, non_square_orientations, reading)
        else:
            samples_are_rows = array.shape[0] == sample_count
        if not samples_are_rows:
            reading.note(f"In {name!r}, the samples are the columns.")
        oriented[name] = array.values if samples_are_rows else _last_axis_first(array.values)
    return {name: as_view(name, _row_major(values)) for name, values in oriented.items()}


def _square_has_samples_as_rows(name: str, array: NamedArray, other_orientations: set[bool], reading: Reading) -> bool:
    """Unless an option says otherwise, a square view lies as all the other views do, if they agree."""
    sample_axis = reading.sample_axis(name) or reading.sample_axis(array.name)
    if sample_axis:
        return sample_axis == "rows"
    if is_symmetric(array.values):
        return True
    if len(other_orientations) != 1:
        raise InputError(
            f"The view {name!r} is square and not symmetric, and nothing shows whether its samples are rows or"
            f" columns. Pass --samples rows or --samples columns, or for this view alone --samples {name}=rows."
        )
    reading.note(f"The square view {name!r} is taken to lie as the others do. --samples {name}=... turns it.")
    return next(iter(other_orientations))


def _last_axis_first(values: Matrix) -> Matrix:
    return np.moveaxis(values, -1, 0) if values.ndim > 2 else values.T


def _row_major(values: Matrix) -> Matrix:
    """A dense table as row-major float32, since a batch gathers rows. Complex numbers stay, for `as_view` to refuse."""
    if not isinstance(values, np.ndarray) or values.ndim != 2 or values.dtype.kind == "c":
        return values
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values, "float32")
