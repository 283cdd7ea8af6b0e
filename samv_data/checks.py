"""Checks of single arguments. Each returns the value as a plain Python type, or raises an InputError that names it."""

import math
from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np

from samv_data.errors import InputError


def integer(name: str, value: object, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"Expected a whole number of at least {minimum} for {name}, but received {value!r}.")
    return int(value)


def number(name: str, value: object, below: float = math.inf, allow_zero: bool = True) -> float:
    """A number that is not negative, and is less than `below`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        converted = float(value)
        if 0 < converted < below or (allow_zero and converted == 0):
            return converted
    lower_limit = "of at least 0" if allow_zero else "above 0"
    upper_limit = f" and below {below:g}" if below < math.inf else ""
    raise InputError(f"Expected a number {lower_limit}{upper_limit} for {name}, but received {value!r}.")


def boolean(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"Expected true or false for {name}, but received {value!r}.")
    return bool(value)


def widths(name: str, value: object) -> tuple[int, ...]:
    """The widths of one or more layers."""
    items = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not items:
        raise InputError(f"Expected at least one width for {name}, such as (256, 128, 64).")
    return tuple(integer(name, item) for item in items)
