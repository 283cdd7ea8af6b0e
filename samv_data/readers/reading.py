"""One call of `load_views`: its options, and the record of what it read and guessed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from samv_data import checks
from samv_data.columns import ColumnTypes, checked_types
from samv_data.errors import InputError, unknown_name
from samv_data.names import ROLES
from samv_data.schema import Schema, ViewSchema

if TYPE_CHECKING:
    from samv_data.readers.tables.table import Table

NONE = "none"  # As the value of a role or of `mask`: the data has no such thing.

ViewColumns = Mapping[str, str | Sequence[str]]  # Each view's columns, by name or by a pattern such as "rna_*".
Hints = Mapping[str, Any]  # JSON: the name that had each role in the training data, and how that data was read.
Value = TypeVar("Value", str, int)


@dataclass
class Reading:
    """The options that `load_views` describes, and the state that the steps of one call share.

    Attributes:
        notes: A sentence for each guess.
        files: The files that were read.
        resolved_roles: The name of the column or variable that has each role, whether given or guessed.
        known_widths: The width of each view that the schema, or an earlier part of a split, has shown.
        tables: The tables with their samples as rows and their ids taken out.
        decimal_comma_columns: For each table that has any, the columns that were read with a decimal comma.
        keeps_label_spellings: Whether labels that look like numbers are classes by their text, as "250.0" and "250.00".
        first_row: If the files are read in chunks, the number of samples before this chunk.
        has_more_rows: Whether another chunk follows.
    """

    label: str | Sequence[str] | None = None
    task: str | None = None
    id: str | None = None
    group: str | None = None
    split: str | None = None
    order: str | None = None
    mask: str | None = None
    views: Sequence[str] | ViewColumns | None = None
    variables: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    types: ColumnTypes = field(default_factory=dict)
    samples: str | Mapping[str, str] | None = None
    header: int | Mapping[str, int] | None = None
    decimal: str | None = None
    encoding: str | None = None
    impute_missing: bool = False
    schema: Schema | None = None
    hints: Hints = field(default_factory=dict)

    notes: list[str] = field(default_factory=list, init=False)
    files: list[Path] = field(default_factory=list, init=False)
    resolved_roles: dict[str, str | Sequence[str]] = field(default_factory=dict, init=False)
    known_widths: dict[str, int] = field(default_factory=dict, init=False)
    tables: "list[Table]" = field(default_factory=list, init=False)
    decimal_comma_columns: dict[str, list[int]] = field(default_factory=dict, init=False)
    keeps_label_spellings: bool = field(default=False, init=False)
    first_row: int = field(default=0, init=False)
    has_more_rows: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self._check_options()
        self.types = checked_types(self.types)
        for option in ("views", "variables", "ignore", "categorical"):
            if isinstance(getattr(self, option), str):
                setattr(self, option, [getattr(self, option)])
        if isinstance(self.label, list | tuple) and len(self.label) == 1:
            self.label = self.label[0]
        self.encoding = self.encoding or self.hints.get("encoding")
        if self.schema:
            self.task = self.task or self.schema.task.name
            self.known_widths = {view.name: view.n_columns for view in self.schema.views}
            self.keeps_label_spellings = self.schema.classes.dtype == object

    def _check_options(self) -> None:
        for axis in _all_values(self.samples):
            if axis not in ("rows", "columns"):
                raise unknown_name("value for samples", axis, ("rows", "columns"))
        for line in _all_values(self.header):
            checks.integer("header", line, minimum=0)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"Expected '.' or ',' for decimal, but received {self.decimal!r}.")

    def note(self, text: str) -> None:
        """Tells the user of a guess, once."""
        if text not in self.notes:
            self.notes.append(text)

    @cached_property
    def declared_types(self) -> dict[str, str]:
        """The type of each column that an option or a hint gives one."""
        return {**self.hints.get("types", {}), **dict.fromkeys(self.categorical, "category"), **self.types}

    @cached_property
    def ignored_names(self) -> set[str]:
        """The names to leave out, with those that the training data left out."""
        return {*self.ignore, *self.hints.get("ignore", ())}

    def sample_axis(self, view: str) -> str | None:
        """Either "rows" or "columns", if the option `samples` says which for this view."""
        return _value_for(view, self.samples)

    def header_line(self, table: str) -> int | None:
        """The header's line, or 0 for none, if the option `header` gives it for this table."""
        return _value_for(table, self.header)

    def option_for(self, role: str) -> str | Sequence[str] | None:
        """The option that names the column or variable with one of the `ROLES`, or the order."""
        return getattr(self, role)

    def name_for(self, role: str) -> str | Sequence[str] | None:
        """The name that an option gives for a role, or else the one that had it in the training data."""
        return self.option_for(role) or self.hints.get(role)

    def label_names(self) -> list[str]:
        """The names that the label may stand for: several if it is a list, or text with commas."""
        label = self.name_for("label")
        if not label:
            return []
        return [name.strip() for name in label.split(",")] if isinstance(label, str) else list(label)

    def names_with_roles(self) -> set[str]:
        """Every name that an option or a hint gives a role to."""
        names = [self.name_for(role) for role in (*ROLES, "order")]
        return {name for name in names if isinstance(name, str)} | set(self.label_names())

    def lists_view(self, name: str) -> bool:
        """Whether the option `views` names this view."""
        return name in (self.views or ())

    @property
    def model_views(self) -> Sequence[ViewSchema]:
        """The views of the model that the data is read for, if there is one."""
        return self.schema.views if self.schema else ()

    def model_view(self, name: str) -> ViewSchema | None:
        return next((view for view in self.model_views if view.name == name), None)


def _value_for(name: str, option: Value | Mapping[str, Value] | None) -> Value | None:
    """An option holds one value for all, or a value by name, with "*" for the rest."""
    return option.get(name, option.get("*")) if isinstance(option, Mapping) else option


def _all_values(option: object) -> list[object]:
    if option is None:
        return []
    return list(option.values()) if isinstance(option, Mapping) else [option]
