"""Samples that are lists of steps or of tokens, as one array that is padded with NaN."""

from typing import Any

import numpy as np
import pandas as pd

from samv_keras.errors import InputError, listed
from samv_keras.labels import encode_labels

MOST_PADDED_CELLS = 2 * 10**9
NESTED = (list, tuple, np.ndarray, pd.Series, pd.DataFrame)


def is_ragged(table: Any) -> bool:
    """Whether the samples are containers of their own, which NumPy cannot take as one array of numbers."""
    boxed = isinstance(table, pd.Series | np.ndarray) and table.dtype == object and table.ndim == 1
    if not (boxed or isinstance(table, list | tuple)) or not any(isinstance(item, NESTED) for item in table):
        return False
    if boxed or any(isinstance(item, pd.DataFrame) for item in table):
        return True
    try:
        np.asarray(table, "float32")
    except (ValueError, TypeError):
        return True
    return False


def pad_samples(name: str, table: Any) -> tuple[np.ndarray, tuple[str, ...] | None, tuple[str, ...] | None]:
    """The array, the names of its channels, and for tokens those that its codes point into. None is absent."""
    samples = {row: _sample(name, row, item) for row, item in enumerate(table)}
    samples = {row: sample for row, sample in samples.items() if sample.size}
    if not samples:
        return np.full((len(table), 1), np.nan, "float32"), None, None
    frames = [item for item in table if isinstance(item, pd.DataFrame)]
    columns = tuple(map(str, frames[0].columns)) if frames else None
    if other := [frame for frame in frames if tuple(map(str, frame.columns)) != columns]:
        raise InputError(
            f"The samples of view {name!r} differ in their columns: {listed(columns or ())} and"
            f" {listed(other[0].columns)}. Give all the same columns in the same order."
        )
    (first_row, first), lengths = next(iter(samples.items())), {len(sample) for sample in samples.values()}
    for row, sample in samples.items():
        if sample.shape[1:] != first.shape[1:] or (first.ndim > 2 and len(sample) != len(first)):
            raise InputError(
                f"In view {name!r}, sample {first_row + 1} has shape {first.shape} and sample {row + 1} {sample.shape}."
                " Sequences are (steps, channels) and differ only in their steps. Images must have one size."
            )
    shape = (len(table), max(lengths), *first.shape[1:])
    if np.prod(shape, dtype=float) > MOST_PADDED_CELLS:
        raise InputError(f"View {name!r} would be padded to {shape}, past 2 billion values. Cut its longest samples.")
    steps, tokens = np.concatenate(list(samples.values())), None
    text, varying = steps.dtype.kind in "OUS", first.ndim == 1 and len(lengths) > 1
    if first.ndim == 1 and (text or (varying and steps.dtype.kind in "iu")):
        steps, tokens = token_codes(steps)
    try:
        values = np.full(shape, np.nan, "float32")
        counts = np.array([len(samples.get(row, ())) for row in range(len(table))])
        values[np.arange(shape[1]) < counts[:, None]] = steps.astype(
            "float32", casting="unsafe" if text else "same_kind"
        )
    except (ValueError, TypeError) as error:
        raise InputError(f"The steps of view {name!r} are not real numbers ({error}).") from None
    return values[:, :, None] if varying or tokens is not None else values, columns, tokens


def token_codes(cells: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Codes in the shape of `cells`, with NaN for none, and the tokens that they point into."""
    codes, tokens = encode_labels(cells.ravel())
    return np.where(codes < 0, np.nan, codes).astype("float32").reshape(cells.shape), tuple(map(str, tokens))


def _sample(name: str, row: int, item: Any) -> np.ndarray:
    if item is None or item is pd.NA or (isinstance(item, float) and np.isnan(item)):
        return np.empty(0)
    try:
        if isinstance(item, NESTED) and np.ndim(item):
            return np.asarray(item)
    except ValueError:
        raise InputError(f"In view {name!r}, the steps of sample {row + 1} differ in their channels.") from None
    raise InputError(f"In view {name!r}, sample {row + 1} is {item!r:.40}, not a list like the others. None is absent.")
