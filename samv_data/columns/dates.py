"""Dates and times: a point in time, and where it lies in the day, the week and the year."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from samv_data.columns.base import Encoding, by_code, distinct_spellings, is_spelled
from samv_data.errors import InputError, quoted, warn

DAY_ORDERS = ("dmy", "mdy")
DAYS_PER_YEAR = 365.2425
PERIOD_DAYS = {"hour": 1.0, "weekday": 7.0, "month": DAYS_PER_YEAR}
MIN_SHARE_OF_PERIOD = 0.9  # Over a shorter span, a calendar part only repeats the point in time.
EXAMINED_SPELLINGS = 100_000

CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
TIME = rf"(?:(?:[t ]|, ){CLOCK} ?(?:z|utc|gmt|[+-]\d\d:?\d\d)?)?"
MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
YEAR_FIRST = r"[12]\d{3}[-/.]\d\d?[-/.]\d\d?|[12]\d{3}-[01]\d"
YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.][12]\d{3}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
NAMED_MONTH = rf"\d\d?[ -]?{MONTH_NAME}[ ,-]*\d\d(?:\d\d)?|{MONTH_NAME}[ -](?:\d\d?,? )?[12]\d{{3}}"
DATE = rf"(?i)(?:{YEAR_FIRST}|{YEAR_LAST}|{NAMED_MONTH}){TIME}|{CLOCK}"
YEAR_LAST_FIELDS = r"^(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d)(?P<time>.*)$"
DIGITS_ONLY = r"[12]\d{3}(?:[01]\d[0-3]\d)?"  # 2020 or 20200131, in a column that is known to hold dates.


@dataclass(frozen=True)
class DateEncoding(Encoding):
    """The years since `origin`, and then the sine and the cosine of the angle of each of `parts`.

    Attributes:
        origin: In days since 1970, in UTC.
        parts: Those of "hour", "weekday" and "month" that the training cells covered.
        day_order: How the training cells wrote a date such as 01/02/2020, or None if none was written so.
    """

    origin: int
    parts: tuple[str, ...]
    day_order: str | None = None

    type = "date"

    @classmethod
    def fit(cls, cells: pd.Series, variant: str | None) -> Self:
        # How dates are written is a fact about the file, so every row may show it, and not only the training rows.
        all_spellings = pd.Series(cells.cat.categories if is_spelled(cells) else [], dtype="str").str.strip()
        day_order = variant or find_day_order(all_spellings, cells.name)
        days = as_days(cells, day_order)
        days = days[~np.isnan(days)]
        if not len(days):
            return cls(0, (), day_order)
        # Any times of day are worth their part, while the longer periods must have been gone through.
        parts = [
            part
            for part, period in PERIOD_DAYS.items()
            if (part == "hour" or np.ptp(days) >= MIN_SHARE_OF_PERIOD * period) and np.ptp(_phase(days, part)) > 0
        ]
        return cls(int(np.median(days)), tuple(parts), day_order)

    @property
    def extra_inputs(self) -> int:
        return 2 * len(self.parts)

    def extra_weights(self, deviations: np.ndarray) -> np.ndarray:
        return np.full_like(deviations, 0.5)

    def encode(self, cells: pd.Series) -> np.ndarray:
        days = as_days(cells, self.day_order)
        angles = [2 * np.pi * _phase(days, part) for part in self.parts]
        waves = [wave(angle) for angle in angles for wave in (np.sin, np.cos)]
        return np.column_stack([(days - self.origin) / DAYS_PER_YEAR, *waves])


def _phase(days: np.ndarray, part: str) -> np.ndarray:
    """How far each time is through its day, week or year, from 0 to 1."""
    return (days if part == "hour" else np.floor(days)) / PERIOD_DAYS[part] % 1


def are_dates(spellings: pd.Series) -> np.ndarray:
    """Whether each is a date or a time, in some order of day and month."""
    looks_like_date = spellings.str.fullmatch(DATE).to_numpy(bool, copy=True)
    if looks_like_date.any():
        days = [parse_days(spellings[looks_like_date], order) for order in DAY_ORDERS]
        looks_like_date[looks_like_date] = ~np.isnan(days).all(axis=0)
    return looks_like_date


def find_day_order(spellings: pd.Series, column: object) -> str | None:
    """One of DAY_ORDERS, or None if no date has its year last. Raises an InputError if the dates do not show it."""
    fields = spellings[:EXAMINED_SPELLINGS].str.extract(YEAR_LAST_FIELDS).dropna()
    if fields.empty:
        return None
    day_is_first, day_is_second = (fields[name].astype(int).max() > 12 for name in ("first", "second"))
    if day_is_first != day_is_second:
        return "dmy" if day_is_first else "mdy"
    if not day_is_first and (fields["mark"] == ".").all():  # Nobody writes the month first between points.
        return "dmy"
    problem = "some dates have the day first and others the month" if day_is_first else "the day or the month is first"
    raise InputError(
        f"In column {column!r}, which holds {quoted(spellings[fields.index[:2]])}, {'' if day_is_first else 'either '}"
        f"{problem}. Pass --types {column}=date:dmy or {column}=date:mdy (types=), or write the dates as 2020-12-31."
    )


def as_days(cells: pd.Series, day_order: str | None) -> np.ndarray:
    """Each cell in days since 1970. A cell that is no date is NaN, with a warning."""
    codes, spellings = distinct_spellings(cells)
    day_order = day_order or find_day_order(spellings, cells.name)
    days = parse_days(spellings, day_order)
    unread = spellings[np.isnan(days)]
    if (is_reversed := are_dates(unread)).any():
        raise InputError(
            f"Column {cells.name!r} is read in the order {day_order}, but holds {quoted(unread[is_reversed])}. Write"
            " its dates in that order, or as 2020-12-31."
        )
    if len(unread):
        warn(f"Column {cells.name!r} holds dates, and also {quoted(unread)}, which are taken as missing values.")
    return by_code(days, codes)[:, 0]


def parse_days(spellings: pd.Series, day_order: str | None) -> np.ndarray:
    """Each in days since 1970, or NaN if it is no date."""
    text = spellings.where(spellings.str.fullmatch(f"{DATE}|{DIGITS_ONLY}"))
    text = text.mask(text.str.fullmatch(f"(?i){CLOCK}", na=False), "1970-01-01 " + text)
    if text.str.contains(r"^\d\d?[-/.]\d").any():
        fields = text.str.extract(YEAR_LAST_FIELDS).dropna()
        day, month = (fields[name] for name in (("first", "second") if day_order == "dmy" else ("second", "first")))
        century = np.where(fields["year"].str.len() == 4, "", np.where(fields["year"] < "69", "20", "19"))
        rewritten = century + fields["year"] + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + fields["time"]
        text[fields.index] = rewritten.where(month.astype(int) <= 12)
    days = _to_days(text, "ISO8601")
    needs_slow_parser = np.isnan(days) & text.notna().to_numpy()
    days[needs_slow_parser] = _to_days(text[needs_slow_parser], "mixed")
    return days


def _to_days(text: pd.Series, date_format: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(text, format=date_format, utc=True, errors="coerce")
    return ((times - pd.Timestamp(0, tz="UTC").as_unit("s")) / pd.Timedelta(days=1)).to_numpy("float64", copy=True)
