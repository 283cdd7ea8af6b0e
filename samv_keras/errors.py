"""The one error type for a user's mistake, and helpers that word it."""

import difflib
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence

MOST_DIFFERENCES = 4


class InputError(ValueError):
    """The data, an option or a path cannot be used. The message names the cause and the way out."""


def listed(items: Iterable[object], most: int = 6) -> str:
    """The first few items, quoted, and a count of the rest."""
    names = [str(item) for item in items]
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest of them."""
    names = [str(item) for item in known]
    nearest = difflib.get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {str(name)!r}.{hint} Expected one of {listed(names, 24)}.")


def warn(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=3)


def refuse_newer(what: object, version: int, newest: int) -> None:
    if version > newest:
        raise InputError(
            f"{what} has format version {version}, and this samv-keras reads up to {newest}. Upgrade samv-keras."
        )


def refuse_changed(what: str, changes: Sequence[str]) -> None:
    """For stored work that is to be carried on. `changes` are from `differences`."""
    if changes:
        raise InputError(
            f"{what} differs from this one. {'; '.join(changes[:MOST_DIFFERENCES])}. Give the same data and"
            " arguments to carry on, or name a new folder."
        )


def differences(before: object, now: object, path: str = "") -> Iterator[str]:
    """Each way in which a stored record is not the present one, in words."""
    if isinstance(before, Mapping) and isinstance(now, Mapping):
        for key in {**before, **now}:
            yield from differences(before.get(key), now.get(key), f"{path}: {key}" if path else key)
    elif before != now:
        was, is_now = (
            str("not set" if value is None else value)[: 12 if "hash" in path else 80] for value in (before, now)
        )
        yield f"{path} was {was}, and is now {is_now}"
