"""One or several numbers as the target."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted, warn
from samv_data.labels import class_array
from samv_data.targets.base import UNLABELLED_STRATUM, LabelColumns, Target
from samv_data.targets.events import censoring_warning, looks_censored, names_an_endpoint_time

MAX_MAGNITUDE = 1e30
MIN_RANGE = 1e-30


@dataclass(frozen=True, eq=False)
class NumericTarget(Target):
    """`y` is float64, (samples,) for one column and (samples, columns) for several. NaN is a missing value."""

    kind = "regression"
    schema_key = "targets"
    numeric_labels = True

    @classmethod
    def encode(cls, columns: LabelColumns, explicit: bool) -> tuple[Self, np.ndarray]:
        has_names = all(isinstance(name, str) for name in columns)
        if censored := list(columns) if looks_censored(columns) else list(filter(names_an_endpoint_time, columns)):
            warn(censoring_warning(censored))
        target = cls(class_array(columns if has_names else _default_names(len(columns))))
        return target, target.to_numbers(np.stack([np.asarray(column) for column in columns.values()], axis=1))

    def to_numbers(self, values: np.ndarray) -> np.ndarray:
        """Values with one column an output, checked and encoded."""
        y = np.empty((len(values), self.n_outputs))
        for index, (name, cells) in enumerate(zip(self.output_names, as_columns(values).T, strict=True)):
            y[:, index] = numeric_column(name, cells)
        return y[:, 0] if self.n_outputs == 1 else y

    def decode(self, y: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(as_columns(y), columns=self.output_names)

    def recode(self, source: Target, y: np.ndarray, strict: bool = True) -> np.ndarray:
        """Columns are matched by name, or by position if there is only one or either side has no names."""
        labels = source.decode(y)
        if set(self.output_names) <= set(labels.columns):
            return self.to_numbers(labels[self.output_names].to_numpy())
        lacks_names = _default_names(self.n_outputs) in (list(self.output_names), list(labels.columns))
        if labels.shape[1] == self.n_outputs and (lacks_names or self.n_outputs == 1):
            return self.to_numbers(labels.to_numpy())
        if strict:
            raise InputError(
                f"The model predicts {quoted(self.output_names)}. Give all of them as labels, under those names."
            )
        return self.to_numbers(np.full((len(y), self.n_outputs), np.nan))

    def is_labelled(self, y: np.ndarray) -> np.ndarray:
        return ~np.isnan(as_columns(y)).all(axis=1)

    def strata(self, y: np.ndarray) -> tuple[np.ndarray, list[object]]:
        return np.where(self.is_labelled(y), 0, 1), ["(all samples)", UNLABELLED_STRATUM]

    def describe(self, y: np.ndarray) -> dict[str, Any]:
        if not len(y):
            return {"targets": {}}
        columns = zip(self.output_names, as_columns(y).T, strict=True)
        return {
            "targets": {name: _summary(known) for name, column in columns if len(known := column[~np.isnan(column)])}
        }

    def check_learnable(self, y: np.ndarray) -> None:
        if len(y) == 1:
            raise InputError("There is only one sample with a target to train on.")
        columns = as_columns(y).astype("float32")
        if (is_unknown := np.isnan(columns).all(axis=0)).any():
            raise InputError(
                f"No training sample has the target {quoted(self.output_names[is_unknown])}. Leave it out."
            )
        constant = np.nanmax(columns, axis=0) - np.nanmin(columns, axis=0) < MIN_RANGE
        if constant.any():
            raise InputError(
                f"The target {quoted(self.output_names[constant])} is constant in the {len(y)} training samples, to the"
                " seven digits that the model keeps. Check that it is the right column, or subtract what all values"
                " share."
            )


def as_columns(y: np.ndarray) -> np.ndarray:
    """(samples, columns), also where there is one column."""
    return y[:, None] if y.ndim == 1 else y


def has_fractions(values: np.ndarray) -> bool:
    if pd.api.types.infer_dtype(values) not in ("floating", "mixed-integer-float", "decimal"):
        return False
    numbers = pd.to_numeric(values).astype(float)
    return bool((numbers[np.isfinite(numbers)] % 1).any())


def numeric_column(name: str, cells: np.ndarray) -> np.ndarray:
    numbers = np.full(len(cells), np.nan)
    if cells.dtype.kind in "biufOU":
        numbers[:] = pd.to_numeric(cells, errors="coerce")
    not_numbers = np.isnan(numbers) & ~pd.isna(cells)
    if not_numbers.any():
        raise InputError(f"The target {name!r} must hold numbers, but holds {quoted(pd.unique(cells[not_numbers]))}.")
    too_large = np.abs(numbers) > MAX_MAGNITUDE
    if too_large.any():
        raise InputError(
            f"The target {name!r} is infinite, or past {MAX_MAGNITUDE:g}, in row {too_large.argmax() + 1}. Use NaN for"
            " a sample that has none."
        )
    return numbers


def _summary(column: np.ndarray) -> dict[str, float]:
    statistics = {"mean": column.mean(), "deviation": column.std(), "least": column.min(), "most": column.max()}
    return {name: float(value) for name, value in statistics.items()}


def _default_names(count: int) -> list[str]:
    return ["prediction"] if count == 1 else [f"prediction{number}" for number in range(1, count + 1)]
