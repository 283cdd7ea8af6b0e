"""A DataFrame's cells as numbers and codes. pandas, polars and Arrow tables all take this way."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from samv_data.columns.numbers import precise_columns
from samv_data.errors import InputError, quoted
from samv_data.labels import encode_categories
from samv_data.ragged import is_ragged

Categories = dict[str, tuple[str, ...]]


def as_pandas(table: Any) -> Any:
    """A table or a column of polars or Arrow as that of pandas. Anything else stays as it is."""
    return table.to_pandas() if type(table).__module__.startswith(("polars", "pyarrow")) else table


def column_names(view: str, frame: pd.DataFrame) -> tuple[str, ...]:
    columns = tuple(str(column) for column in frame.columns)
    repeated = [column for column, count in Counter(columns).items() if count > 1]
    if repeated:
        raise InputError(f"View {view!r} has several columns named {quoted(repeated)}. Give each its own name.")
    return columns


def encode_frame(view: str, frame: pd.DataFrame) -> tuple[np.ndarray, Categories, dict[int, np.ndarray]]:
    """The `values`, `categories` and `precise` of a View. The columns of `frame` are replaced as it goes."""
    categories = {}
    for column, dtype in frame.dtypes.items():
        if dtype.kind == "c":
            raise InputError(f"Column {column!r} of view {view!r} holds {dtype}. Turn it into real numbers first.")
        if dtype.kind not in "biuf" or is_categorical(dtype):
            frame[column], spellings = _encode_column(view, frame[column])
            if spellings:
                categories[str(column)] = spellings
    is_narrow = all(getattr(dtype, "itemsize", 8) < 4 or dtype == "float32" for dtype in set(frame.dtypes))
    values = frame.to_numpy("float32" if is_narrow else "float64", na_value=np.nan)
    return values.astype("float32", copy=False), categories, precise_columns(values)


def is_categorical(dtype: object) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) or str(dtype).startswith("dictionary<")


def _encode_column(view: str, cells: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """Numbers and no spellings if every cell is a plain number or a duration, and otherwise codes into spellings."""
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds().to_numpy("float64", na_value=np.nan), ()
    if cells.dtype.kind == "M" or isinstance(cells.dtype, pd.PeriodDtype):
        times = cells.dt.start_time if isinstance(cells.dtype, pd.PeriodDtype) else cells
        codes, distinct = pd.factorize(pd.to_datetime(times), sort=True)
        return np.where(codes < 0, np.nan, codes), tuple(distinct.astype(str))
    if is_ragged(cells):
        raise InputError(f"Column {cells.name!r} of view {view!r} holds lists. Make it a view of its own.")
    if not is_categorical(cells.dtype):
        numbers = pd.to_numeric(cells.astype(object), errors="coerce")
        if not (numbers.isna() & cells.notna()).any():
            return numbers.to_numpy("float64", na_value=np.nan), ()
    return encode_categories(cells.astype(object))
