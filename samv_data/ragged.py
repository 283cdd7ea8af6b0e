"""Samples that are lists of steps or of tokens, as one array that is padded with NaN."""

from typing import Any

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted
from samv_data.labels import encode_labels

MOST_PADDED_CELLS = 2 * 10**9
EXACT_IN_FLOAT32 = 2**24
NUMBERS = ("floating", "integer", "mixed-integer-float", "boolean", "decimal", "empty")
NESTED = (list, tuple, np.ndarray, pd.Series, pd.DataFrame)


def is_ragged(table: Any) -> bool:
    """Whether the samples are containers of their own, which NumPy cannot take as one array of numbers."""
    boxed = isinstance(table, pd.Series | np.ndarray) and table.dtype == object and table.ndim == 1
    if not (boxed or isinstance(table, list | tuple)) or not any(isinstance(item, NESTED) for item in table):
        return False
    if boxed or any(isinstance(item, pd.DataFrame) for item in table):
        return True
    try:
        return not np.asarray(table, "float32").size
    except (ValueError, TypeError):
        return True


def pad_samples(name: str, table: Any) -> tuple[np.ndarray, tuple[str, ...] | None, tuple[str, ...] | None]:
    """The array, the names of its channels, and for tokens those that its codes point into. None is absent."""
    items, columns = _in_one_order(name, list(table))
    samples = {row: sample for row, item in enumerate(items) if (sample := _sample(name, row, item)).size}
    if not samples:
        return np.full((len(items), 1), np.nan, "float32"), None, None
    shape = _padded_shape(name, samples, len(items))
    counts = np.array([len(samples.get(row, ())) for row in range(len(items))])
    varying = len(shape) == 2 and any(len(sample) < shape[1] for sample in samples.values())
    steps, tokens = np.concatenate(list(samples.values())), None
    cells = pd.api.types.infer_dtype(steps.ravel())
    # Rows of one length with blanks are a table's.
    text = cells in ("string", "bytes") and (varying or not (steps == "").any())
    if len(shape) == 2 and (text or (varying and cells == "integer")):
        steps, tokens = token_codes(steps)
    elif cells not in NUMBERS:
        raise InputError(
            f"View {name!r} is not a table of numbers, and its steps are not real numbers or tokens either ({cells})."
            " For text columns, pass a DataFrame."
        )
    values = np.full(shape, np.nan, "float32")
    values[np.arange(shape[1]) < counts[:, None]] = np.where(pd.isna(steps), np.nan, steps)
    return values[:, :, None] if varying or tokens is not None else values, columns, tokens


def _in_one_order(name: str, items: list[Any]) -> tuple[list[Any], tuple[str, ...] | None]:
    """With the channels of all DataFrames as the first has them."""
    frames = [item for item in items if isinstance(item, pd.DataFrame)]
    if not frames:
        return items, None
    first = frames[0].columns
    for other in (frame.columns for frame in frames):
        if other.has_duplicates or set(other) != set(first):
            raise InputError(
                f"The samples of view {name!r} differ in their columns, or repeat one: {quoted(first)} and"
                f" {quoted(other)}."
            )
    return [item[first] if isinstance(item, pd.DataFrame) else item for item in items], tuple(map(str, first))


def _padded_shape(name: str, samples: dict[int, np.ndarray], rows: int) -> tuple[int, ...]:
    first_row, first = next(iter(samples.items()))
    for row, sample in samples.items():
        if sample.shape[1:] != first.shape[1:] or (first.ndim > 2 and len(sample) != len(first)):
            raise InputError(
                f"In view {name!r}, sample {first_row + 1} has shape {first.shape} and sample {row + 1} {sample.shape}."
                " Sequences are (steps, channels) and differ only in their steps. Images must have one size."
            )
    shape = (rows, max(map(len, samples.values())), *first.shape[1:])
    if np.prod(shape, dtype=float) > MOST_PADDED_CELLS:
        raise InputError(f"View {name!r} would be padded to {shape}, past 2 billion values. Cut its longest samples.")
    return shape


def exact_cells(table: Any) -> np.ndarray | None:
    """A table's cells as given, if float32 would blur them as tokens: text such as "038", or large integers."""
    if not isinstance(table, list | tuple | np.ndarray) or (cells := np.asarray(table)).ndim != 2:
        return None
    large = cells.dtype.kind in "iu" and cells.max(initial=0) > EXACT_IN_FLOAT32
    return cells if large or cells.dtype.kind in "OUS" else None


def token_codes(cells: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Codes in the shape of `cells`, with NaN for none, and the tokens that they point into."""
    codes, tokens = encode_labels(cells.ravel())
    return np.where(codes < 0, np.nan, codes).astype("float32").reshape(cells.shape), tuple(map(str, tokens))


def _sample(name: str, row: int, item: Any) -> np.ndarray:
    if item is None or item is pd.NA or (isinstance(item, float) and np.isnan(item)):
        return np.empty(0)
    try:
        if isinstance(item, NESTED) and np.ndim(item):
            sample = np.asarray(item)
            return np.asarray(item, object) if sample.dtype.kind in "US" else sample  # NumPy makes all cells text.
    except ValueError:
        raise InputError(f"In view {name!r}, the steps of sample {row + 1} differ in their channels.") from None
    raise InputError(f"In view {name!r}, sample {row + 1} is {item!r:.40}, not a list like the others. None is absent.")
