"""The time until an event as the target, where some times are censored."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from samv_data import checks
from samv_data.errors import InputError
from samv_data.labels import class_array
from samv_data.survival import martingale_residuals
from samv_data.targets.base import UNLABELLED_STRATUM, LabelColumns, Target
from samv_data.targets.events import read_events, time_and_status
from samv_data.targets.numbers import numeric_column

ROUND_MANTISSAS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
MAX_CURVE_TIMES = 40
FIRST_TIME_QUANTILE = 0.02  # Of the events' times.


@dataclass(frozen=True, eq=False)
class SurvivalTarget(Target):
    """`y` is float64 (samples, 2): the time, and 1 if the event happened then or 0 if the time is censored.

    A row that lacks either is NaN in both.

    Attributes:
        times: Where a model gives the survival curve. `fit` chooses them. They are round numbers, and so tell nothing
            of any one sample.
        horizons: The times at which the user wants the survival reported. They change nothing in the model.
    """

    times: tuple[float, ...] = ()
    horizons: tuple[float, ...] = ()

    kind = "survival"
    schema_key = "risks"
    numeric_labels = False
    ranks_contrasts = False  # They are the scores of the log-rank test, and ranking them would cost it much power.

    @classmethod
    def encode(cls, columns: LabelColumns, explicit: bool) -> tuple[Self, np.ndarray]:
        time_name, status_name = time_and_status(columns)
        event, note = read_events(status_name, np.asarray(columns[status_name]))
        y = np.column_stack([read_times(time_name, np.asarray(columns[time_name])), event])
        y[np.isnan(y).any(axis=1)] = np.nan
        is_plain = str(status_name).rpartition(".")[2] == "event" and columns[status_name].dtype.kind in "biuf"
        return cls(class_array(["risk"]), note=None if is_plain else note), y

    def decode(self, y: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(y, columns=["time", "event"])

    def recode(self, source: Target, y: np.ndarray, strict: bool = True) -> np.ndarray:
        if isinstance(source, SurvivalTarget):
            return y
        if not strict:
            return np.full((len(y), 2), np.nan)
        return self.encode({name: column.to_numpy() for name, column in source.decode(y).items()}, explicit=True)[1]

    def is_labelled(self, y: np.ndarray) -> np.ndarray:
        return ~np.isnan(y[:, 0])

    def strata(self, y: np.ndarray) -> tuple[np.ndarray, list[object]]:
        return np.nan_to_num(y[:, 1], nan=2).astype(int), ["censored", "event", UNLABELLED_STRATUM]

    def one_value(self, y: np.ndarray) -> pd.Series:
        return pd.Series(np.where(y[:, 1], "event", "censored"))

    def is_quantity(self, column: Hashable) -> bool:
        return column == "time"

    def describe(self, y: np.ndarray) -> dict[str, Any]:
        events = int(y[:, 1].sum())
        summary = {"events": events, "censored": len(y) - events}
        times = {"median time": float(np.median(y[:, 0])), "longest time": float(y[:, 0].max())} if len(y) else {}
        return {"risks": {"risk": summary | times}}

    def check_learnable(self, y: np.ndarray) -> None:
        if not y[:, 1].any():
            raise InputError(
                f"None of the {len(y)} training samples had the event, so there is no risk to learn. Check which value"
                " of the event's column is taken for it. --event COLUMN=VALUE names that."
            )
        if y[y[:, 1] > 0, 0].min() == y[:, 0].max():
            raise InputError("No training sample was followed up past the first event. Check the column of times.")

    def contrasts(self, y: np.ndarray) -> np.ndarray:
        """Martingale residuals, which are positive for an early event and negative for a long time without one."""
        return martingale_residuals(y, y[self.is_labelled(y)])[:, None]

    def fit(self, y: np.ndarray) -> Self:
        return self if self.times else replace(self, times=_round_times(y))

    def with_horizons(self, horizons: Sequence[float]) -> Self:
        times = np.unique([checks.number("horizons", time, allow_zero=False) for time in np.atleast_1d(horizons)])
        if not len(times) or times[-1] > self.times[-1]:
            raise InputError(
                f"Expected horizons up to {self.times[-1]:g}, where the training samples' follow-up ends, but received"
                f" {times.tolist()}. Give them in the unit of the times."
            )
        return replace(self, horizons=tuple(times.tolist()))

    def to_dict(self) -> dict[str, Any]:
        horizons = {"horizons": list(self.horizons)} if self.horizons else {}
        return {**super().to_dict(), "times": list(self.times), **horizons}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return replace(
            super().from_dict(stored), times=tuple(stored["times"]), horizons=tuple(stored.get("horizons", ()))
        )


def read_times(name: Hashable, cells: np.ndarray) -> np.ndarray:
    """Durations are in days."""
    if cells.dtype.kind == "M":
        raise InputError(f"The time {name!r} holds dates. Subtract each sample's start date from them.")
    times = cells / np.timedelta64(1, "D") if cells.dtype.kind == "m" else numeric_column(str(name), cells)
    if (times < 0).any():
        raise InputError(
            f"The time {name!r} is negative in {(times < 0).sum()} samples, first in row {(times < 0).argmax() + 1}."
            " Correct those times, or leave them empty."
        )
    return times


def _round_times(y: np.ndarray) -> tuple[float, ...]:
    """About ten to each power of ten, from the first few events to the end of the follow-up."""
    last = y[:, 0].max()
    event_times = y[(y[:, 1] > 0) & (y[:, 0] > 0), 0]
    first = np.quantile(event_times, FIRST_TIME_QUANTILE) if len(event_times) else last
    exponents = range(int(np.floor(np.log10(first))) - 1, int(np.ceil(np.log10(last))) + 1)
    candidates = np.array([float(f"{mantissa}e{exponent}") for exponent in exponents for mantissa in ROUND_MANTISSAS])
    chosen = candidates[np.searchsorted(candidates, first) - 1 : np.searchsorted(candidates, last) + 1]
    return tuple(chosen[:: -int(np.ceil(len(chosen) / MAX_CURVE_TIMES))][::-1].tolist())
