"""Labels of any type as codes into sorted classes."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted, warn

UNLABELLED = -1


def as_vector(what: str, values: Any) -> np.ndarray:
    """One value a sample, from a list, a Series, a row or a column."""
    array = _as_array(values)
    if array.ndim != 1 and not (array.ndim == 2 and 1 in array.shape):
        raise InputError(f"Expected one value a sample as {what}, but received shape {array.shape}.")
    return array.ravel()


def _as_array(values: Any) -> np.ndarray:
    if isinstance(values, list | tuple) and values and not isinstance(values[0], list | np.ndarray):
        values = pd.Series(values)  # NumPy would turn a missing value beside text into the text "nan".
    return np.asarray(values)


def label_columns(y: Any) -> dict[Any, Any]:
    """Each column of `y` under its name, or else under its position."""
    if isinstance(y, Mapping | pd.DataFrame):
        columns = dict(y.items())
        if not columns or len(columns) < len(y.keys()):
            raise InputError(f"Expected columns with different names as y, but received {list(y.keys())}.")
        return columns
    if (array := _as_array(y)).ndim == 2 and 1 not in array.shape:
        return dict(enumerate(array.T))
    return {getattr(y, "name", None): y}


def encode_labels(labels: Any) -> tuple[np.ndarray, np.ndarray]:
    """Codes, with UNLABELLED for None or NaN, and the classes that they point into."""
    codes, found = pd.factorize(as_vector("labels", labels))
    plain = [plain_label(label) for label in found]
    if len({type(label) for label in plain}) > 1 and any(isinstance(label, str | bool) for label in plain):
        plain = [str(label) for label in plain]
    classes = class_array(sorted(set(plain)))
    return recode(codes, plain, classes), classes


def warn_of_lookalikes(classes: np.ndarray) -> None:
    spellings = pd.Series(classes, dtype=object).astype(str)
    alike = spellings[spellings.str.casefold().str.replace(r"\s+", "", regex=True).duplicated(keep=False)]
    if len(alike):
        warn(f"The labels {quoted(alike)} differ only in case or spaces, and are different classes. Is that meant?")


def plain_label(label: Any) -> str | int | float | bool:
    """A label as JSON can hold it. MATLAB's 1.0 is the class 1."""
    if isinstance(label, np.number | np.bool_ | np.str_ | np.bytes_):
        label = float(str(label)) if isinstance(label, np.floating) else label.item()
    if isinstance(label, bytes):
        return label.decode(errors="replace")
    if isinstance(label, float) and np.isinf(label):
        raise InputError("A label is infinite. Use NaN or None for a sample that has no label.")
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return label if isinstance(label, str | int | float) else str(label)


def class_array(classes: Iterable[Any]) -> np.ndarray:
    """An array, so that `classes[codes]` works."""
    items = list(classes)
    return np.array(items, dtype=object if items and isinstance(items[0], str) else None)


def recode(codes: np.ndarray, old: Iterable[Any], new: Iterable[Any], unseen: int = UNLABELLED) -> np.ndarray:
    """Codes into `old` as codes into `new`. Labels match by their text, so a CSV's "1" is a MAT file's 1."""
    position = {str(plain_label(label)): code for code, label in enumerate(new)}
    table = [position.get(str(plain_label(label)), unseen) for label in old]
    return np.array([*table, UNLABELLED], "int32")[codes]


def natural_order(name: str) -> list[Any]:
    """A sort key that puts x2 before x10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name.lower()))]
