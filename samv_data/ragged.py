"""Samples that are lists of steps or of tokens, as one array that is padded with NaN."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted
from samv_data.labels import encode_categories

MAX_PADDED_CELLS = 2 * 10**9
MAX_EXACT_FLOAT32_INTEGER = 2**24
# The results of pandas' `infer_dtype` that convert to real numbers.
NUMERIC_TYPES = ("floating", "integer", "mixed-integer-float", "boolean", "decimal", "empty")
NESTED = (list, tuple, np.ndarray, pd.Series, pd.DataFrame)


class PaddedSamples(NamedTuple):
    values: np.ndarray
    channels: tuple[str, ...] | None  # Their names, if the samples were DataFrames.
    vocabulary: tuple[str, ...] | None  # If the samples were tokens, `values` holds codes into it.


def is_ragged(table: object) -> bool:
    """Whether the samples are separate containers, which NumPy cannot take as one array of numbers."""
    if not isinstance(table, list | tuple | pd.Series | np.ndarray):
        return False
    if isinstance(table, pd.Series | np.ndarray) and (table.dtype != object or table.ndim != 1):
        return False
    if not any(isinstance(sample, NESTED) for sample in table):
        return False
    if not isinstance(table, list | tuple) or any(isinstance(sample, pd.DataFrame) for sample in table):
        return True
    try:
        return np.asarray(table, "float32").size == 0
    except (ValueError, TypeError):
        return True


def pad_samples(name: str, table: Iterable[object]) -> PaddedSamples:
    """Pads the samples of the view `name` to the longest. A sample that is None or empty is absent."""
    given_samples, channels = _align_channels(name, list(table))
    samples = [_sample_array(name, row, sample) for row, sample in enumerate(given_samples)]
    present_samples = {row: sample for row, sample in enumerate(samples) if sample.size}
    if not present_samples:
        return PaddedSamples(np.full((len(samples), 1), np.nan, "float32"), None, None)

    shape = _padded_shape(name, present_samples, len(samples))
    max_length = shape[1]
    lengths = np.array([len(sample) if sample.size else 0 for sample in samples])
    lengths_differ = any(len(sample) < max_length for sample in present_samples.values())
    has_scalar_steps = len(shape) == 2

    steps = np.concatenate(list(present_samples.values()))
    step_type = pd.api.types.infer_dtype(steps.ravel())
    vocabulary = None
    if has_scalar_steps and _are_tokens(steps, step_type, lengths_differ):
        steps, vocabulary = encode_tokens(steps)
    elif step_type not in NUMERIC_TYPES:
        raise InputError(
            f"View {name!r} is not a table of numbers, and its steps are not real numbers or tokens either"
            f" ({step_type}). For text columns, pass a DataFrame."
        )

    values = np.full(shape, np.nan, "float32")
    is_step = np.arange(max_length) < lengths[:, None]
    values[is_step] = np.where(pd.isna(steps), np.nan, steps)
    if has_scalar_steps and (lengths_differ or vocabulary is not None):
        return PaddedSamples(values[:, :, None], channels, vocabulary)  # A sequence of one channel, not a table.
    return PaddedSamples(values, channels, vocabulary)


def _are_tokens(steps: np.ndarray, step_type: str, lengths_differ: bool) -> bool:
    """Text is tokens, and so are integers in lists of different lengths. Equal rows with blanks are a table's."""
    if step_type in ("string", "bytes"):
        return lengths_differ or not (steps == "").any()
    return lengths_differ and step_type == "integer"


def _align_channels(name: str, samples: list[object]) -> tuple[list[object], tuple[str, ...] | None]:
    """Puts the columns of every sample that is a DataFrame into the order of the first. Also returns their names."""
    frames = [sample for sample in samples if isinstance(sample, pd.DataFrame)]
    if not frames:
        return samples, None
    channels = frames[0].columns
    for frame in frames:
        if frame.columns.has_duplicates or set(frame.columns) != set(channels):
            raise InputError(
                f"The samples of view {name!r} differ in their columns, or repeat one: {quoted(channels)} and"
                f" {quoted(frame.columns)}."
            )
    aligned = [sample[channels] if isinstance(sample, pd.DataFrame) else sample for sample in samples]
    return aligned, tuple(str(channel) for channel in channels)


def _sample_array(name: str, row: int, sample: object) -> np.ndarray:
    """One sample as an array, which is empty if the sample is absent."""
    if sample is None or sample is pd.NA or (isinstance(sample, float) and np.isnan(sample)):
        return np.empty(0)
    if isinstance(sample, NESTED):
        try:
            array = np.asarray(sample)
        except ValueError:
            raise InputError(f"In view {name!r}, the steps of sample {row + 1} differ in their channels.") from None
        if array.ndim > 0:
            # Beside one cell of text, NumPy has turned every cell into text.
            return np.asarray(sample, object) if array.dtype.kind in "US" else array
    raise InputError(
        f"In view {name!r}, sample {row + 1} is {sample!r:.40}, not a list like the others. None is absent."
    )


def _padded_shape(name: str, samples_by_row: dict[int, np.ndarray], row_count: int) -> tuple[int, ...]:
    first_row, first = next(iter(samples_by_row.items()))
    are_images = first.ndim > 2
    for row, sample in samples_by_row.items():
        if sample.shape[1:] != first.shape[1:] or (are_images and len(sample) != len(first)):
            raise InputError(
                f"In view {name!r}, sample {first_row + 1} has shape {first.shape} and sample {row + 1} {sample.shape}."
                " Sequences are (steps, channels) and differ only in their steps. Images must have one size."
            )
    max_length = max(len(sample) for sample in samples_by_row.values())
    shape = (row_count, max_length, *first.shape[1:])
    if np.prod(shape, dtype=float) > MAX_PADDED_CELLS:
        raise InputError(f"View {name!r} would be padded to {shape}, past 2 billion values. Cut its longest samples.")
    return shape


def exact_cells(table: object) -> np.ndarray | None:
    """A table's cells as given, if float32 would merge different tokens: text such as "038", or large integers."""
    if not isinstance(table, list | tuple | np.ndarray):
        return None
    cells = np.asarray(table)
    if cells.ndim != 2:
        return None
    has_large_integers = cells.dtype.kind in "iu" and cells.max(initial=0) > MAX_EXACT_FLOAT32_INTEGER
    return cells if has_large_integers or cells.dtype.kind in "OUS" else None


def encode_tokens(cells: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Codes in the shape of `cells`, with NaN for an empty cell, and the vocabulary that they index."""
    codes, vocabulary = encode_categories(cells.ravel())
    return codes.astype("float32").reshape(cells.shape), vocabulary
