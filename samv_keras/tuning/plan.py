"""What makes a search the same search: its data, folds, options and space. Stored as search.json."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import keras

from samv_keras.data.dataset import MultiViewData, identity
from samv_keras.errors import differences, refuse_changed, refuse_newer
from samv_keras.model.config import Config, plain
from samv_keras.model.model import PLUGINS
from samv_keras.tuning.space import Space

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Plan:
    """`record["asked"]` holds the caller's arguments, and `record["resolved"]` what they came to."""

    space: Space
    record: dict[str, Any]

    @classmethod
    def of(cls, data: MultiViewData, space: Space, asked: Mapping[str, Any], folds: int, method: str) -> "Plan":
        resolved = {"option": space.untuned.to_dict(), "space": space.searched, "folds": folds, "method": method}
        return cls(
            space,
            plain({"format_version": FORMAT_VERSION, "data": identity(data), "asked": asked, "resolved": resolved}),
        )

    @property
    def method(self) -> str:
        return self.record["resolved"]["method"]

    def continuing(self, stored: Mapping[str, Any], owner: str) -> "Plan":
        """The stored plan, if this one asks for the same. It keeps the defaults of the release that began it."""
        refuse_newer(owner, stored["format_version"], FORMAT_VERSION)
        changes = list(differences(stored["data"], self.record["data"], "data"))
        if stored["asked"] != self.record["asked"]:
            changes += differences(stored["resolved"], self.record["resolved"])
        refuse_changed(owner, changes)
        options, searched = dict(stored["resolved"]["option"]), dict(stored["resolved"]["space"])
        for name in PLUGINS:  # A user's layer is stored by name alone, and comes from the caller.
            layers = [getattr(self.space.untuned, name), *self.space.searched.get(name, [])]
            own = {plain(layer): layer for layer in layers if isinstance(layer, type | keras.layers.Layer)}
            options[name] = own.get(options[name], options[name])
            if name in searched:
                searched[name] = [own.get(choice, choice) for choice in searched[name]]
        if stored["resolved"]["option"].get("encoder") == plain(self.space.untuned.encoder):
            options["encoder"] = self.space.untuned.encoder
        return Plan(Space(Config.stored(options), searched), dict(stored))
