"""What makes a search the same search: its data, folds, options and space. Stored as search.json."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from samv_keras.data.dataset import MultiViewData, digest, stored_views
from samv_keras.errors import InputError
from samv_keras.model.config import Config
from samv_keras.model.model import PLUGINS
from samv_keras.tuning.space import Space, plain

FORMAT_VERSION = 1
MOST_DIFFERENCES = 4


@dataclass(frozen=True)
class Plan:
    """`record["asked"]` holds the caller's arguments, and `record["resolved"]` what they came to."""

    space: Space
    record: dict[str, Any]

    @classmethod
    def of(cls, data: MultiViewData, space: Space, asked: Mapping[str, Any], folds: int, method: str) -> "Plan":
        described = {
            "samples": len(data),
            "views": {name: view.width for name, view in stored_views(data).items()},
            "classes": [str(label) for label in data.classes],
            "hash of the values and labels": digest(data),
            "hash of the groups": _hash(data.groups),
            "hash of the given split": _hash(data.parts),
        }
        resolved = {"option": space.untuned.to_dict(), "space": space.searched, "folds": folds, "method": method}
        return cls(
            space, plain({"format_version": FORMAT_VERSION, "data": described, "asked": asked, "resolved": resolved})
        )

    @property
    def method(self) -> str:
        return self.record["resolved"]["method"]

    def continuing(self, stored: Mapping[str, Any], owner: str) -> "Plan":
        """The stored plan, if this one asks for the same. It keeps the defaults of the release that began it."""
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{owner} has format version {stored['format_version']}, and this samv-keras reads up to"
                f" {FORMAT_VERSION}. Upgrade samv-keras."
            )
        differences = list(_differences(stored["data"], self.record["data"], "data"))
        if stored["asked"] != self.record["asked"]:
            differences += _differences(stored["resolved"], self.record["resolved"], "")
        if differences:
            raise InputError(
                f"{owner} differs from this one. {'; '.join(differences[:MOST_DIFFERENCES])}. Give the same data and"
                " arguments to carry on, or name a new folder."
            )
        options, searched = dict(stored["resolved"]["option"]), dict(stored["resolved"]["space"])
        for name in PLUGINS:  # A user's layer is stored by name alone, and comes from the caller.
            layers = [getattr(self.space.untuned, name), *self.space.searched.get(name, [])]
            own = {plain(layer): layer for layer in layers if isinstance(layer, type | keras.layers.Layer)}
            options[name] = own.get(options[name], options[name])
            if name in searched:
                searched[name] = [own.get(choice, choice) for choice in searched[name]]
        return Plan(Space(Config(**options), searched), dict(stored))


def _hash(vector: np.ndarray | None) -> str | None:
    return None if vector is None else hashlib.sha256(repr([str(item) for item in vector]).encode()).hexdigest()


def _differences(before: Any, now: Any, path: str) -> Iterator[str]:
    if isinstance(before, Mapping) and isinstance(now, Mapping):
        for key in {**before, **now}:
            yield from _differences(before.get(key), now.get(key), f"{path}: {key}" if path else key)
    elif before != now:
        was, is_now = (
            str("not set" if value is None else value)[: 12 if "hash" in path else 80] for value in (before, now)
        )
        yield f"{path} was {was}, and is now {is_now}"
