"""Every option, declared once."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import keras
import numpy as np

from samv_data import checks
from samv_data.errors import InputError, unknown_name
from samv_data.kinds import KINDS
from samv_data.labels import plain_label
from samv_keras.layers.fusions import FUSIONS
from samv_keras.layers.scaling import SCALINGS
from samv_keras.model.fitting.fingerprint import all_layers
from samv_keras.model.plugins import check_layer
from samv_keras.model.presets import PRESETS
from samv_keras.model.schedules import SCHEDULES
from samv_keras.tasks import METRICS

ENCODERS = ("auto", "dense", "convolutional", "transformer")
PER_VIEW = ("view_kind", "encoder", "encoder_units", "scaling", "select_features")
PRECISIONS = ("float32", "mixed_float16", "mixed_bfloat16")
# What a file from before an option existed must be given, so that it stays as it was.
BEFORE_THE_OPTION = {"metric": "accuracy"}
UNNAMED = dict.fromkeys(("name", "layers", "input_layers", "output_layers"))  # Keras numbers names anew each time.


@dataclass(frozen=True)
class Config:
    """The options of a network and of its training. docs/model.md describes each."""

    view_kind: Any = "auto"
    encoder: Any = "auto"
    encoder_units: Any = (256, 128)
    scaling: Any = "auto"
    select_features: Any = None
    second_scaling: bool = True
    linear_path: bool = True
    fusion: Any = "attention"
    attention_units: int = 64
    hops: int | None = None
    penalty: float = 1e-4
    head: Any = "diversity"
    head_units: int = 256
    dropout: float = 0.3
    drop_views: bool = True

    learning_rate: float = 1e-3
    schedule: str = "constant"
    decay_epochs: int = 100
    decay_rate: float = 0.1
    warmup_epochs: int = 5
    plateau_epochs: int = 10
    batch_size: int = 32
    precision: str | None = None
    seed: int | None = None

    pretrain_epochs: int = 0
    pretrain_learning_rate: float | None = None
    pretrain_batch_size: int | None = None
    distill_epochs: int = 50
    epochs: int = 200
    patience: int = 20
    calibration: bool = True
    metric: str | None = None
    class_weight: Any = None
    threshold: Any = "auto"

    def __post_init__(self) -> None:
        for name, check in _CHECKS.items():
            value = getattr(self, name)
            if name in PER_VIEW and isinstance(value, Mapping):
                value = {str(view): check(f"{name} of view {view!r}", item) for view, item in value.items()}
            elif value is not None or getattr(Config, name) is not None:
                value = check(name, value)
            object.__setattr__(self, name, value)

    @classmethod
    def of(cls, preset: str | None = None, **options: Any) -> "Config":
        """The defaults, then the preset, then the options. A per-view option may name only some views."""
        if preset is not None and preset not in PRESETS:
            raise unknown_name("preset", preset, PRESETS)
        return (cls(**PRESETS[preset]) if preset else cls()).changed(**options)

    def changed(self, **options: Any) -> "Config":
        for name, value in options.items():
            if name not in _CHECKS:
                raise unknown_name("option", name, _CHECKS)
            if name in PER_VIEW and isinstance(value, Mapping):
                before = getattr(self, name)
                options[name] = {**(before if isinstance(before, Mapping) else {"*": before}), **value}
        return replace(self, **options)

    @classmethod
    def stored(cls, options: Mapping[str, Any]) -> "Config":
        return cls(**{**BEFORE_THE_OPTION, **options})

    def per_view(self, option: str, views: list[str]) -> dict[str, Any]:
        """A per-view option's value for each view. The key "*" stands for the views that are not named."""
        value = getattr(self, option)
        if not isinstance(value, Mapping):
            return dict.fromkeys(views, value)
        for name in value.keys() - {"*", *views}:
            raise unknown_name(f"view in {option}", name, views)
        return {name: value.get(name, value.get("*")) for name in views}

    def to_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def plain(value: Any) -> Any:
    """As JSON holds it, with a user's layer as the name of its class."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, keras.Model):  # Most are of two classes, so their layers tell them apart.
        layers = [(type(layer).__name__, layer.get_config() | UNNAMED) for layer in all_layers(value)]
        described = json.dumps([layer for layer in layers if layer[0] != "InputLayer"], default=lambda _: None)
        return f"{type(value).__name__} {hashlib.sha256(described.encode()).hexdigest()[:8]}"
    if isinstance(value, type | keras.layers.Layer):
        return (value if isinstance(value, type) else type(value)).__name__
    return value.item() if isinstance(value, np.generic) else value


def with_defaults(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Stored options, to be compared. One that came after they were written had its default there."""
    return {**plain(Config().to_dict()), **stored}


def with_seed(options: Mapping[str, Any]) -> dict[str, Any]:
    """What is written to a folder can be repeated, so its seed is never drawn."""
    return {**options, "seed": 0 if options.get("seed") is None else options["seed"]}


def _one_of(known: Any, or_layer: bool = False) -> Callable[[str, Any], Any]:
    def check(name: str, value: Any) -> Any:
        if or_layer and not isinstance(value, str):
            return check_layer(name, value)
        if not isinstance(value, str) or value not in known:
            raise unknown_name(name, value, known)
        return value

    return check


def _encoder_name(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"Expected a name or a keras.Model for {name}, not {value!r}. Wrap a layer in a Sequential.")
    return _one_of(ENCODERS)(name, value)


def _positive(name: str, value: Any) -> float:
    return checks.number(name, value, allow_zero=False)


def _decay_rate(name: str, value: Any) -> float:
    if _positive(name, value) > 1:
        raise InputError(f"Expected a number above 0 and at most 1 for {name}, but received {value!r}.")
    return float(value)


def _count(name: str, value: Any) -> int:
    return checks.integer(name, value, minimum=0)


def _class_weight(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(plain_label(key)): checks.number(f"{name} of {key!r}", item) for key, item in value.items()}
    if not isinstance(value, str) or value != "balanced":
        raise InputError(f'Expected "balanced" or weights by class, such as {{"rare": 5}}, for {name}, not {value!r}.')
    return value


_CHECKS: dict[str, Callable[[str, Any], Any]] = {field.name: checks.integer for field in fields(Config)} | {
    "view_kind": _one_of(("auto", *KINDS)),
    "encoder": lambda name, value: value if isinstance(value, keras.Model) else _encoder_name(name, value),
    "encoder_units": checks.widths,
    "scaling": _one_of(("auto", *SCALINGS)),
    "fusion": _one_of(FUSIONS, or_layer=True),
    "penalty": checks.number,
    "select_features": lambda name, value: value if value is None else checks.integer(name, value),
    "metric": _one_of(METRICS),
    "class_weight": _class_weight,
    "threshold": lambda name, value: (
        value if value == "auto" else checks.number(name, value, below=1, allow_zero=False)
    ),
    "head": _one_of(("diversity",), or_layer=True),
    "dropout": lambda name, value: checks.number(name, value, below=1),
    "learning_rate": _positive,
    "precision": _one_of(PRECISIONS),
    "pretrain_learning_rate": _positive,
    "schedule": _one_of(SCHEDULES),
    "decay_rate": _decay_rate,
    "warmup_epochs": _count,
    "seed": _count,
    "pretrain_epochs": _count,
    "distill_epochs": _count,
    **dict.fromkeys(("second_scaling", "linear_path", "drop_views", "calibration"), checks.boolean),
}
