"""Checks of single arguments, shared by the layers and the config."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from samv_keras.errors import InputError


def whole(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"Expected a whole number of at least {least} for {name}, but received {value!r}.")
    return int(value)


def number(name: str, value: Any, below: float = float("inf"), zero: bool = True) -> float:
    """A number from 0, or above 0 if not `zero`, up to but not including `below`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < below or not (zero or value):
        limits = ("of at least 0" if zero else "above 0") + (f" and below {below:g}" if below < float("inf") else "")
        raise InputError(f"Expected a number {limits} for {name}, but received {value!r}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"Expected true or false for {name}, but received {value!r}.")
    return bool(value)


def widths(name: str, value: Any) -> tuple[int, ...]:
    """The widths of one or more layers."""
    items = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not items:
        raise InputError(f"Expected at least one width for {name}, such as (256, 128, 64).")
    return tuple(whole(name, item) for item in items)
