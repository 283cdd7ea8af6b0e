"""One call of `load_views`: its options, and the record of what it read and guessed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from samv_data import checks
from samv_data.columns import ColumnTypes, checked_types
from samv_data.columns.spellings import MISSING, USUAL_MISSING, is_plain_number
from samv_data.errors import InputError, unknown_name, warn
from samv_data.names import ROLES
from samv_data.readers.patterns import WILDCARD, ColumnFinder
from samv_data.readers.plan import InputPlan, TablePlan
from samv_data.schema import Schema, ViewSchema
from samv_data.task import TaskArgument, owner_of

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
        planned: If a plan was given, its inputs by the names that they have in their files.
        found_names: The files, members, views and columns that options have been held against and have matched.
        unread_members: The layers and the entries of `obsm` that nothing named.
        unparsed_files: The files that the option `views` spared the parsing.
        unlisted_files: Those, and any others that it does not list.
        unplanned_files: The files of the data that a given plan does not name.
        is_later_part: Whether an earlier part of a given split has been planned. A later one may lack views or labels.
        known_widths: The width of each view that the schema, or an earlier part of a split, has shown.
        tables: The tables with their samples as rows and their ids taken out.
        decimal_comma_columns: For each table that has any, the columns that were read with a decimal comma.
        lacking_columns: By view, the model's columns that the files lack.
        keeps_label_spellings: Whether labels that look like numbers are classes by their text, as "250.0" and "250.00".
        first_row: If the files are read in chunks, the number of samples before this chunk.
        has_more_rows: Whether another chunk follows.
    """

    label: str | Sequence[str] | None = None
    task: TaskArgument = None
    time: str | None = None
    event: str | None = None
    id: str | None = None
    group: str | None = None
    split: str | None = None
    order: str | None = None
    batch: str | None = None
    mask: str | None = None
    views: Sequence[str] | ViewColumns | None = None
    variables: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    types: ColumnTypes = field(default_factory=dict)
    missing: Sequence[str] = ()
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
    planned: dict[str, InputPlan] = field(default_factory=dict, init=False)
    found_names: set[str] = field(default_factory=set, init=False)
    unread_members: list[str] = field(default_factory=list, init=False)
    unparsed_files: list[str] = field(default_factory=list, init=False)
    unlisted_files: set[str] = field(default_factory=set, init=False)
    unplanned_files: list[str] = field(default_factory=list, init=False)
    is_later_part: bool = field(default=False, init=False)
    known_widths: dict[str, int] = field(default_factory=dict, init=False)
    tables: "list[Table]" = field(default_factory=list, init=False)
    decimal_comma_columns: dict[str, list[int]] = field(default_factory=dict, init=False)
    lacking_columns: dict[str, list[str]] = field(default_factory=dict, init=False)
    keeps_label_spellings: bool = field(default=False, init=False)
    first_row: int = field(default=0, init=False)
    has_more_rows: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self._check_options()
        self.types = checked_types(self.types)
        for option in ("views", "variables", "ignore", "categorical", "missing"):
            if isinstance(getattr(self, option), str | int | float):
                setattr(self, option, [getattr(self, option)])
        if isinstance(self.task, Mapping) and not self.label and not self.schema:
            outcome = [name for name, kind in self.task.items() if kind == "survival" and self.time][:1]
            self.label = [name for name in self.task if name not in outcome]
        if isinstance(self.label, list | tuple) and len(self.label) == 1:
            self.label = self.label[0]
        self.missing = [str(word).strip() for word in (*self.missing, *self.hints.get("missing", ()))]
        self.encoding = self.encoding or self.hints.get("encoding")
        if self.schema:
            self.task = self.task or self.schema.task.argument
            self.known_widths = {view.name: view.n_columns for view in self.schema.views}
            self.keeps_label_spellings = self.schema.classes.dtype == object

    def _check_options(self) -> None:
        for axis in _all_values(self.samples):
            if axis not in ("rows", "columns", "long"):
                raise unknown_name("value for samples", axis, ("rows", "columns", "long"))
        for line in _all_values(self.header):
            checks.integer("header", line, minimum=0)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"Expected '.' or ',' for decimal, but received {self.decimal!r}.")

    def note(self, text: str) -> None:
        """Tells the user of a guess, once."""
        if text not in self.notes:
            self.notes.append(text)

    def warn(self, text: str) -> None:
        """A note that a program's user should see too."""
        if text not in self.notes:
            warn(text)
        self.note(text)

    @cached_property
    def missing_spellings(self) -> tuple[str, ...]:
        """The text that is a missing value. To work that predates column types, "[Not Available]" is a category."""
        categories = (values for view in self.model_views for values in view.categories.values())
        is_old = self.hints.get("untyped") or any(not set(MISSING).isdisjoint(values) for values in categories)
        return USUAL_MISSING if is_old else MISSING

    @cached_property
    def missing_words(self) -> list[str]:
        """The user's own spellings of a missing value that are no numbers, in lower case."""
        return [word.lower() for word in self.missing if not is_plain_number(word)]

    @cached_property
    def missing_numbers(self) -> list[float]:
        return [float(word) for word in self.missing if is_plain_number(word)]

    @cached_property
    def declared_types(self) -> dict[str, str]:
        """The type of each column that an option or a hint gives one."""
        return {**self.hints.get("types", {}), **dict.fromkeys(self.categorical, "category"), **self.types}

    @cached_property
    def ignored_names(self) -> set[str]:
        """The names to leave out, with those that the training data left out."""
        return {*self.ignore, *self.hints.get("ignore", ())}

    def ignored_in(self, table: str, finder: ColumnFinder) -> list[str]:
        """Those of the `ignored_names` that match a column of this table: as a name, a pattern or TABLE:NAME."""
        matching = {name: name.removeprefix(f"{table}:") for name in sorted(map(str, self.ignored_names))}
        matching = {name: pattern for name, pattern in matching.items() if finder.find(pattern)}
        self.found_names.update(matching)
        return list(matching.values())

    @cached_property
    def option_names(self) -> set[str]:
        """The names in those options that need not match anything for the reading to succeed."""
        by_name = [option for option in (self.samples, self.header) if isinstance(option, Mapping)]
        return {str(name) for names in (self.ignore, self.categorical, self.types, *by_name) for name in names}

    def sample_axis(self, view: str) -> str | None:
        """Either "rows" or "columns", if the option `samples` says which for this view."""
        self.found_names.add(view)
        return None if self.is_declared_long(view) else _value_for(view, self.samples)

    def is_declared_long(self, table: str) -> bool:
        return _value_for(table, self.samples) == "long"

    def header_line(self, table: str) -> int | None:
        """The header's line, or 0 for none, if the option `header` gives it for this table."""
        return _value_for(table, self.header)

    def planned_table(self, name: str) -> TablePlan | None:
        plan = self.planned.get(name)
        return plan if isinstance(plan, TablePlan) else None

    def option_for(self, role: str) -> str | Sequence[str] | None:
        """The option that names the column or variable with one of the `ROLES`, or with another role."""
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

    def outcome_columns(self) -> list[str]:
        """The columns of the time and of the event, or none."""
        time, event = self.name_for("time"), self.name_for("event")
        return [str(time), str(event).partition("=")[0]] if time and event else []

    def expand_label_patterns(self, columns: Sequence[str], other_names: Sequence[str]) -> None:
        """A pattern such as "tag_*" stands for its columns, and so does a target that the option `task` names."""
        known, finder = {*columns, *other_names}, ColumnFinder.of(columns)
        if not self.label or (isinstance(self.label, str) and self.label in known):
            return

        def matches(name: str) -> list[str]:
            if name in known:
                return [name]
            if WILDCARD.search(name):
                return [columns[position] for position in finder.find(name)]
            kinds = self.task if isinstance(self.task, Mapping) and name in self.task else {}
            return [column for column in columns if kinds and owner_of(column, kinds) == name]

        names = list(dict.fromkeys(each for name in self.label_names() for each in matches(name) or [name]))
        if names != self.label_names():
            self.label = names if len(names) > 1 else names[0]

    def names_with_roles(self) -> set[str]:
        """Every name that an option or a hint gives a role to."""
        names = [self.name_for(role) for role in (*ROLES, "order", "batch")]
        for plan in self.planned.values():
            if isinstance(plan, TablePlan):
                names += [plan.id, plan.feature, *plan.where, *(name for each in plan.roles.values() for name in each)]
        return {name for name in names if isinstance(name, str)} | set(self.label_names())

    @cached_property
    def view_map(self) -> dict[str, list[str]]:
        """The option `views` as a map, in which a listed name stands for itself."""
        return as_view_map(self.views)

    @cached_property
    def remembered_view_map(self) -> dict[str, list[str]]:
        return as_view_map(self.hints.get("views"))

    @property
    def maps_columns(self) -> bool:
        """Whether the option `views`, or else what a run remembers of it, is a map."""
        return isinstance(self.views or self.hints.get("views"), Mapping)

    def lists_view(self, name: str) -> bool:
        """Whether the option `views` names this table or array, as a view or as the source of one."""
        return name in self.view_map or any(name in patterns for patterns in self.view_map.values())

    def wants_member(self, *names: str) -> bool:
        """Whether an option, the plan or the model names a member of a file that is not read by default."""
        remembered = [name for patterns in self.remembered_view_map.values() for name in patterns]
        return any(
            self.lists_view(name) or name in self.planned or name in remembered or self.model_view(name)
            for name in names
        )

    @property
    def model_views(self) -> Sequence[ViewSchema]:
        """The views of the model that the data is read for, if there is one."""
        return self.schema.views if self.schema else ()

    def batch_features(self, plan: TablePlan) -> set[str]:
        """A column that gives the batch is no feature, unless the model was trained on it."""
        return {
            name for name in plan.roles.get("batch", ()) for view in self.model_views if name in (view.columns or ())
        }

    def model_view(self, name: str) -> ViewSchema | None:
        return next((view for view in self.model_views if view.name == name), None)


def columns_read_as_text(view: ViewSchema) -> set[str]:
    """The columns that a model takes by their spelling, even where new cells all look like numbers."""
    spelled = [position for position in view.encodings if position not in view.offsets]
    return {*view.categories, *(view.columns[position] for position in spelled if view.columns)}


def as_view_map(views: Sequence[str] | ViewColumns | None) -> dict[str, list[str]]:
    if not isinstance(views, Mapping):
        return {str(name): [str(name)] for name in views or ()}
    return {
        str(view): [str(name) for name in ([names] if isinstance(names, str | int) else names)]
        for view, names in views.items()
    }


def _value_for(name: str, option: Value | Mapping[str, Value] | None) -> Value | None:
    """An option holds one value for all, or a value by name, with "*" for the rest."""
    return option.get(name, option.get("*")) if isinstance(option, Mapping) else option


def _all_values(option: object) -> list[object]:
    if option is None:
        return []
    return list(option.values()) if isinstance(option, Mapping) else [option]
