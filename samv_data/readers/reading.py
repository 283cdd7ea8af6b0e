"""The options of one reading, and the notes on what it guessed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from samv_data import checks
from samv_data.errors import InputError, unknown_name
from samv_data.schema import Schema, ViewSchema

ROLES = ("label", "id", "group", "split")
NONE = "none"  # As the value of a role or of `mask`: the data has no such thing.


@dataclass
class Reading:
    """`load_views` describes the options."""

    label: str | Sequence[str] | None = None
    task: str | None = None
    id: str | None = None
    group: str | None = None
    split: str | None = None
    mask: str | None = None
    views: Sequence[str] | Mapping[str, Any] | None = None
    variables: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    samples: str | Mapping[str, str] | None = None
    header: int | Mapping[str, int] | None = None
    decimal: str | None = None
    encoding: str | None = None
    impute_missing: bool = False
    schema: Schema | None = None
    hints: Mapping[str, Any] | None = None

    notes: list[str] = field(default_factory=list, init=False)
    files: list[Path] = field(default_factory=list, init=False)
    settled: dict[str, Any] = field(default_factory=dict, init=False)
    widths: dict[str, int] = field(default_factory=dict, init=False)  # Known from the schema, or from an earlier part.

    def __post_init__(self) -> None:
        for name in ("views", "variables", "ignore", "categorical"):
            if isinstance(getattr(self, name), str):
                setattr(self, name, [getattr(self, name)])
        for value in _values(self.samples):
            if value not in ("rows", "columns"):
                raise unknown_name("value for samples", value, ("rows", "columns"))
        for value in _values(self.header):
            checks.integer("header", value, minimum=0)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"Expected '.' or ',' for decimal, but received {self.decimal!r}.")
        if isinstance(self.label, list | tuple) and len(self.label) == 1:
            (self.label,) = self.label
        self.task = self.task or (self.schema.task.name if self.schema else None)
        self.hints = self.hints or {}
        self.encoding = self.encoding or self.hints.get("encoding")
        self.widths = {view.name: view.width for view in self.schema.views} if self.schema else {}

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def for_view(self, option: str, name: str) -> Any:
        """An option that holds one value, or one for each view that it names."""
        value = getattr(self, option)
        return value.get(name, value.get("*")) if isinstance(value, Mapping) else value

    def named(self, role: str) -> Any:
        """The name given for a role, or else the one that had it in the training data."""
        return getattr(self, role) or (self.hints or {}).get(role)

    def label_names(self) -> list[str]:
        """The names that the label may stand for: several if it is a list, or text with commas."""
        named = self.named("label") or []
        return [name.strip() for name in named.split(",")] if isinstance(named, str) else list(named)

    def role_names(self) -> set[str]:
        return {name for role in ROLES if isinstance(name := self.named(role), str)} | set(self.label_names())

    def known(self, name: str) -> ViewSchema | None:
        return next((view for view in self.schema.views if view.name == name), None) if self.schema else None


def _values(option: Any) -> list[Any]:
    return list(option.values()) if isinstance(option, Mapping) else [] if option is None else [option]
