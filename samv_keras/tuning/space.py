"""Which options a search varies, and over what. docs/tuning.md has the notation."""

import inspect
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import keras_tuner
import numpy as np

from samv_data.errors import InputError, quoted, unknown_name
from samv_keras.layers.fusions import FUSIONS
from samv_keras.model.config import PER_VIEW, Config, plain
from samv_keras.model.schedules import SCHEDULES
from samv_keras.tasks import METRICS
from samv_keras.tasks.base import Task

OPTIONS = tuple(Config().to_dict())
OWN_OPTIONS = ("fusion", "head", "encoder")  # Those that may be a user's layer.
PARENTS = ("schedule", "fusion")
# An option that matters only for some values of another.
CONDITIONS = {
    "decay_epochs": ("schedule", {"exponential", "cosine"}),
    "decay_rate": ("schedule", {"exponential", "cosine", "plateau"}),
    "warmup_epochs": ("schedule", {"cosine"}),
    "plateau_epochs": ("schedule", {"plateau"}),
    **{
        option: ("fusion", {name for name, layer in FUSIONS.items() if option in inspect.signature(layer).parameters})
        for option in ("attention_units", "hops", "penalty")
    },
}
RANGE_KEYS = ("min", "max", "log", "step")


@dataclass(frozen=True)
class Space:
    """The untuned options, and for each searched one a list of choices or a range."""

    untuned: Config
    searched: dict[str, Any]

    @classmethod
    def of(cls, preset: str | None, space: Any, options: Mapping[str, Any], views: int, task: Task) -> "Space":
        """The default space, changed by `space`. An option that `space` does not name is fixed by being given."""
        asked = {name: _entry(name, entry) for name, entry in read_space(space).items()}
        fixed = {name: entry[0] for name, entry in asked.items() if isinstance(entry, list) and len(entry) == 1}
        config = Config.of(preset, **{**options, **fixed})
        # Pre-training keeps the untuned rate and batch size, so that trials can share its result.
        untuned = replace(
            config,
            hops=config.hops or views,
            metric=task.metric(config.metric),
            pretrain_learning_rate=config.pretrain_learning_rate or config.learning_rate,
            pretrain_batch_size=config.pretrain_batch_size or config.batch_size,
        )
        entries = {name: entry for name, entry in _default_entries(untuned).items() if name not in options} | asked
        whole = cls(untuned, {name: entry for name, entry in entries.items() if entry and name not in fixed})
        idle = [name for name in whole.searched if name in CONDITIONS and not whole._parent_values(name)]
        for name in asked.keys() & idle:
            parent, values = CONDITIONS[name]
            raise InputError(f"{name} matters only if {parent} is {quoted(sorted(values))}, which it never is here.")
        return cls(untuned, {name: entry for name, entry in whole.searched.items() if name not in idle})

    @property
    def objective(self) -> keras_tuner.Objective:
        metric = str(self.untuned.metric)
        return keras_tuner.Objective(f"val_{metric}", "max" if METRICS[metric].sign > 0 else "min")

    def declare(self, hp: keras_tuner.HyperParameters) -> keras_tuner.HyperParameters:
        """Registers each searched option, unless `hp` has one of that name already."""
        for name in sorted(self.searched, key=lambda name: name not in PARENTS):
            # A conditional one is declared every time: a tuner builds again and again until it has seen it active.
            if any(known.name == name and not known.conditions for known in hp.space):
                continue
            entry, start, condition = self.searched[name], self.encode(name, getattr(self.untuned, name)), {}
            if name in CONDITIONS and (parent := CONDITIONS[name][0]) in self.searched:
                values = [self.encode(parent, value) for value in self._parent_values(name)]
                condition = {"parent_name": parent, "parent_values": values}
            if isinstance(entry, list):
                labels = [self.encode(name, value) for value in entry]
                hp.Choice(name, labels, default=start if start in labels else None, **condition)
            else:
                low, high, sampling = entry["min"], entry["max"], "log" if entry["log"] else "linear"
                default = start if low <= start <= high and not entry["step"] else None
                kind = hp.Int if isinstance(low, int) else hp.Float
                kind(name, low, high, entry["step"], sampling, default, **condition)
        return hp

    def untuned_values(self) -> dict[str, Any]:
        return {name: self.encode(name, getattr(self.untuned, name)) for name in self.searched}

    def options(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Every option of the model that has these hyperparameter values."""
        options = self.untuned.to_dict()
        for name in values.keys() & OPTIONS:
            entry = self.searched.get(name)
            known = [options[name], *entry] if isinstance(entry, list) else []
            value = next((item for item in known if self.encode(name, item) == values[name]), values[name])
            if name in PER_VIEW and isinstance(value, Mapping):  # The views that it does not name stay as they are.
                value = {**(options[name] if isinstance(options[name], Mapping) else {"*": options[name]}), **value}
            options[name] = value
        return options

    def values_of(self, name: str) -> list[Any]:
        """Of an option that has choices and no range."""
        return [getattr(self.untuned, name), *self.searched.get(name, [])]

    def largest(self, name: str) -> Any:
        entry = self.searched.get(name, [])
        return max([getattr(self.untuned, name), *(entry if isinstance(entry, list) else [entry["max"]])])

    def encode(self, name: str, value: Any) -> Any:
        """A value as KerasTuner holds it. Its choices are all numbers or all text."""
        entry = self.searched.get(name)
        as_text = isinstance(entry, list) and (None in entry or "auto" in entry)
        value = plain(value)
        is_number = type(value) in (int, float) and not as_text
        return value if is_number or isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def _parent_values(self, name: str) -> list[Any]:
        """The parent's values in this search for which the option matters. It may for any fusion of a user's own."""
        parent, needed = CONDITIONS[name]
        values = self.searched.get(parent, [getattr(self.untuned, parent)])
        return [value for value in values if not isinstance(value, str) or value in needed]


def read_space(space: Any) -> Mapping[str, Any]:
    if isinstance(space, str | os.PathLike):
        try:
            space = json.loads(Path(space).read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"Cannot read the search space {space}, which should be JSON: {error}") from None
    if not isinstance(space, Mapping | None):
        raise InputError(f'Expected a search space such as {{"hops": [1, 2]}}, but received a {type(space).__name__}.')
    return space or {}


def _default_entries(untuned: Config) -> dict[str, Any]:
    return {
        "attention_units": sorted({32, 64, 128, 300, untuned.attention_units}),
        "batch_size": sorted({max(1, untuned.batch_size * halves // 2) for halves in (1, 2, 4, 8)}),
        "schedule": list(SCHEDULES),
        "learning_rate": {"min": 1e-4, "max": 5e-3, "log": True, "step": None},
        "decay_epochs": [10, 30, 100],
        "decay_rate": [0.1, 0.5],
        "warmup_epochs": [0, 2, 5],
        "plateau_epochs": [3, 5, 10],
    }


def _entry(name: str, entry: Any) -> Any:
    """Checked choices, a checked range, or None for an option that is left as it is."""
    if name not in OPTIONS:
        raise unknown_name("option in the search space", name, OPTIONS)
    if entry is None:
        return None
    if isinstance(entry, Mapping) and name not in (*PER_VIEW, "class_weight"):
        entry = _range(name, entry)
    else:
        choices = list(entry) if isinstance(entry, list | tuple | range | np.ndarray) else [entry]
        if name == "encoder_units" and len(choices) > 1 and all(isinstance(item, int) for item in choices):
            raise InputError(
                f"encoder_units: {choices} is ambiguous in a search space. Write {[choices]} for one encoder of"
                f" {len(choices)} layers, or {[[item] for item in choices]} to choose among encoders of one."
            )
        if not choices:
            raise InputError(f"The search space has no choice for {name}.")
        checked = (_checked(name, item) for item in choices)
        entry = list({json.dumps(plain(item)): item for item in checked}.values())
    if name == "seed" and len(entry) > 1:
        raise InputError("The seed cannot be searched: a lucky one says nothing about new samples.")
    if name == "metric" and len(entry) > 1:
        raise InputError("The metric cannot be searched: trials are compared by it.")
    return entry


def _checked(name: str, value: Any) -> Any:
    return getattr(Config(**{name: value}), name)


def _range(name: str, entry: Mapping[str, Any]) -> dict[str, Any]:
    for key in entry.keys() - RANGE_KEYS:
        raise unknown_name(f"key in the range of {name}", key, RANGE_KEYS)
    low, high = (_checked(name, entry[end]) if end in entry else None for end in ("min", "max"))
    if not (isinstance(low, int | float) and isinstance(high, int | float) and low < high):
        raise InputError(f'Expected numbers as "min" and, above it, "max" in the range of {name}, not {dict(entry)}.')
    step, log = entry.get("step"), entry.get("log", False)
    if not isinstance(log, bool) or (log and not low):
        raise InputError(f'"log" in the range of {name} is true or false, and true needs a "min" above 0.')
    if step is not None and not (isinstance(step, int | type(high)) and step > log):
        raise InputError(f'The "step" of {name} is a number like its ends: above 0, or with "log" a factor above 1.')
    return {"min": low, "max": high, "log": log, "step": step}
