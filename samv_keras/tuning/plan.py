"""What makes a search the same search: its data, folds, options and space. Stored as search.json."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from samv_data.dataset import MultiViewData, identity
from samv_data.errors import differences, refuse_changed, refuse_newer
from samv_keras.model.config import Config, plain
from samv_keras.tuning.space import OWN_OPTIONS, Space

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
        for name in options.keys() & OWN_OPTIONS:  # A user's layer is stored by name alone, and comes from the caller.
            own = {json.dumps(plain(value)): value for value in self.space.values_of(name)}
            options[name] = own.get(json.dumps(options[name]), options[name])
            if name in searched:
                searched[name] = [own.get(json.dumps(choice), choice) for choice in searched[name]]
        return Plan(Space(Config.stored(options), searched), dict(stored))
