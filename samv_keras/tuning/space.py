"""Which options a search varies, and how they become KerasTuner's hyperparameters and come back."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import keras_tuner

from samv_data.errors import InputError, quoted
from samv_keras.heads import all_metrics
from samv_keras.heads.base import Head
from samv_keras.model.config import OPTIONS, Config
from samv_keras.model.json_values import to_json
from samv_keras.model.schedules import SCHEDULES
from samv_keras.training.pretraining import learning_rate_and_batch_size
from samv_keras.tuning.space_notation import Entry, SpaceArgument, parse_entry, read_space

Values = Mapping[str, Any]  # A trial's hyperparameters, as KerasTuner holds them.

PARENT_OPTIONS = {option.used_when[0] for option in OPTIONS.values() if option.used_when}


@dataclass(frozen=True)
class Space:
    """The untuned options, and for each searched one its choices or its range."""

    untuned: Config
    searched: dict[str, Entry]

    @classmethod
    def of(
        cls, preset: str | None, space: SpaceArgument, options: Mapping[str, object], n_views: int, head: Head
    ) -> "Space":
        """The default space, changed by `space`. An option that `space` does not name is fixed by being given."""
        given = {name: parse_entry(name, entry) for name, entry in read_space(space).items()}
        fixed = {name: entry[0] for name, entry in given.items() if isinstance(entry, list) and len(entry) == 1}
        untuned = _resolved(Config.of(preset, **{**options, **fixed}), n_views, head)
        entries = {name: entry for name, entry in _default_entries(untuned).items() if name not in options} | given
        searched = {name: entry for name, entry in entries.items() if entry and name not in fixed}
        return cls(untuned, searched)._without_unused(given)

    @property
    def objective(self) -> keras_tuner.Objective:
        metric = str(self.untuned.metric)
        return keras_tuner.Objective(f"val_{metric}", "max" if all_metrics()[metric].sign > 0 else "min")

    def declare(self, hp: keras_tuner.HyperParameters) -> keras_tuner.HyperParameters:
        """Registers each searched option, unless `hp` has one of that name already."""
        parents_first = sorted(self.searched, key=lambda name: name not in PARENT_OPTIONS)
        for name in parents_first:
            # A conditional one is declared every time: a tuner builds again and again until it has seen it active.
            if not any(declared.name == name and not declared.conditions for declared in hp.space):
                self._declare_option(hp, name)
        return hp

    def untuned_values(self) -> dict[str, Any]:
        return {name: self._encode(name, getattr(self.untuned, name)) for name in self.searched}

    def config(self, values: Values) -> Config:
        """The options of the trial that has these hyperparameters."""
        changes = {name: self._decode(name, value) for name, value in values.items() if name in OPTIONS}
        return self.untuned.with_options(**changes)

    def choices(self, name: str) -> list[Any]:
        """Every value that an option with no range can have in this search."""
        return [getattr(self.untuned, name), *self.searched.get(name, [])]

    def largest(self, name: str) -> int:
        entry = self.searched.get(name, [])
        return max([getattr(self.untuned, name), *(entry if isinstance(entry, list) else [entry["max"]])])

    def _declare_option(self, hp: keras_tuner.HyperParameters, name: str) -> None:
        entry, untuned = self.searched[name], self._encode(name, getattr(self.untuned, name))
        condition = {}
        if (used_when := OPTIONS[name].used_when) and used_when[0] in self.searched:
            parent = used_when[0]
            values = [self._encode(parent, value) for value in self._parent_values_that_use(name)]
            condition = {"parent_name": parent, "parent_values": values}
        if isinstance(entry, list):
            choices = [self._encode(name, value) for value in entry]
            hp.Choice(name, choices, default=untuned if untuned in choices else None, **condition)
            return
        low, high = entry["min"], entry["max"]
        default = untuned if low <= untuned <= high and not entry["step"] else None
        declare_range = hp.Int if isinstance(low, int) else hp.Float
        declare_range(name, low, high, entry["step"], "log" if entry["log"] else "linear", default, **condition)

    def _encode(self, name: str, value: object) -> Any:
        """A value as KerasTuner holds it. The choices of one option must be all numbers or all text."""
        entry = self.searched.get(name)
        has_mixed_choices = isinstance(entry, list) and (None in entry or "auto" in entry)
        value = to_json(value)
        if isinstance(value, str) or (type(value) in (int, float) and not has_mixed_choices):
            return value
        return json.dumps(value, ensure_ascii=False)

    def _decode(self, name: str, encoded: object) -> object:
        choices = self.choices(name) if isinstance(self.searched.get(name), list) else []
        return next((choice for choice in choices if self._encode(name, choice) == encoded), encoded)

    def _parent_values_that_use(self, name: str) -> list[object]:
        """Of the values that the option's parent has in this search. A fusion of the user's own may use any option."""
        used_when = OPTIONS[name].used_when
        assert used_when is not None
        parent, using_values = used_when
        values = self.searched.get(parent, [getattr(self.untuned, parent)])
        return [value for value in values if not isinstance(value, str) or value in using_values]

    def _without_unused(self, given: Mapping[str, object]) -> "Space":
        """Drops the options that no trial would use. One that the user asked for is an error."""
        searched = {}
        for name, entry in self.searched.items():
            used_when = OPTIONS[name].used_when
            if used_when is None or self._parent_values_that_use(name):
                searched[name] = entry
            elif name in given:
                parent, values = used_when
                raise InputError(
                    f"{name} matters only if {parent} is {quoted(sorted(values))}, which it never is here."
                )
        return Space(self.untuned, searched)


def _resolved(config: Config, n_views: int, head: Head) -> Config:
    """Pre-training keeps the untuned learning rate and batch size, so that trials can share its result."""
    learning_rate, batch_size = learning_rate_and_batch_size(config)
    return replace(
        config.sized_for(n_views),
        metric=head.resolve_metric(config.metric),
        pretrain_learning_rate=learning_rate,
        pretrain_batch_size=batch_size,
    )


def _default_entries(untuned: Config) -> dict[str, Entry]:
    return {
        "attention_units": sorted({32, 64, 128, 300, untuned.attention_units}),
        "batch_size": sorted({max(1, int(untuned.batch_size * factor)) for factor in (0.5, 1, 2, 4)}),
        "schedule": list(SCHEDULES),
        "learning_rate": {"min": 1e-4, "max": 5e-3, "log": True, "step": None},
        "decay_epochs": [10, 30, 100],
        "decay_rate": [0.1, 0.5],
        "warmup_epochs": [0, 2, 5],
        "plateau_epochs": [3, 5, 10],
    }
