"""A plan: every decision about how to read some files. `inference` makes one, and `execution` carries it out.

The fields are the keys of a stored format, which docs/plans.md describes and `plan_file` reads and writes.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from samv_data.columns import ColumnTypes

ALL = "*"  # As a view's columns: all that have no role.
BY_PREFIX = "prefix"  # As `patients`: a sample's id starts with its patient's.

Part = Literal["train", "validation", "test"]
Role = Literal["label", "group", "split", "order", "batch", "id"]
Axis = Literal["rows", "columns"]
Coding = Literal["one-hot", "copies"]


class Place(NamedTuple):
    """Where a table or an array is stored.

    Attributes:
        file: Its name, or its path from the folder that was given.
        format: The name of a module in `formats`.
        member: The sheet or variable, unless that is named after the file.
    """

    file: str = ""
    format: str = ""
    member: str | None = None


@dataclass(kw_only=True, eq=False)
class InputPlan:
    """What a table's plan and an array's have in common.

    Attributes:
        name: What options, messages and other inputs of the same part call it.
        part: The part of a given split that it belongs to. With None, it belongs to all.
        views: For each view that it feeds, the names or patterns of the columns.
        ignore: Columns, as they are once the samples are rows, that no view takes.
        column_names: The input that lists the names of its columns, if it has none itself.
    """

    name: str
    file: str
    format: str
    member: str | None = None
    part: Part | None = None
    views: dict[str, list[str]] = field(default_factory=dict)
    ignore: list[str] = field(default_factory=list)
    column_names: str | None = None

    @property
    def place(self) -> Place:
        return Place(self.file, self.format, self.member)


@dataclass(kw_only=True, eq=False)
class TablePlan(InputPlan):
    """How to read one table. `separator`, `header` and `skip` are found from the file if they are None.

    Attributes:
        header: The header's line, from 1, or 0 for none.
        skip: With no header, the number of lines above the values.
        comments: Whether lines that start with # or ! just below the header, and at the end, are left out.
        samples: Whether a sample is a row or a column, or has one row for each feature ("long").
        id: The column that names the rows: the samples or, if those are the columns, the features.
        id_pattern: A regular expression whose first group is the id. A column that does not match it is no sample.
        annotation: Columns of the file that are left out before anything else is done.
        feature, value: A long table's columns. Without them, it gives each sample's first row.
        where: Only the rows with these cells are read from a long table.
        rows: The number of samples in a table with no ids, if blank rows are among them.
        patients: If the ids are those of patients: the TABLE:COLUMN that has each sample's patient, or BY_PREFIX.
        roles: The columns that have each role.
    """

    separator: str | None = None
    header: int | None = None
    skip: int | None = None
    comments: bool = True
    samples: Literal["rows", "columns", "long"] = "rows"
    id: str | None = None
    id_pattern: str | None = None
    annotation: list[str] = field(default_factory=list)
    feature: str | None = None
    value: str | None = None
    where: dict[str, str] = field(default_factory=dict)
    rows: int | None = None
    patients: str | None = None
    roles: dict[Role, list[str]] = field(default_factory=dict)


@dataclass(kw_only=True, eq=False)
class ArrayPlan(InputPlan):
    """How to read one array.

    Attributes:
        samples: Whether the samples lie along its first axis or its last.
        role: Its role. A mask's is "present" or "absent", after what its ones mark.
        coding: How a matrix holds one label a sample. With None, each of its columns is a target.
        ids: The input that lists its samples' ids.
        masks: The view that each column of a mask is about.
    """

    samples: Axis = "rows"
    role: Role | Literal["present", "absent"] | None = None
    coding: Coding | None = None
    ids: str | None = None
    masks: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class ReadPlan:
    """The inputs, in the order of their views, and what holds for all of them. Most fields are options of `load_views`.

    Attributes:
        question: In a draft, what inference could not decide. A plan that has one is not carried out.
        targets: The order of the targets, if there are several.
        match_ids: With "loosely", ids that differ only in case or punctuation are one sample.
        keep_split: Whether the inputs' parts become the data's own split.
    """

    question: str | None = None
    task: str | dict[str, str] | None = None
    time: str | None = None
    event: str | None = None
    targets: list[str] = field(default_factory=list)
    types: ColumnTypes = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    variables: list[str] = field(default_factory=list)
    match_ids: Literal["exactly", "loosely"] = "exactly"
    keep_split: bool = True
    inputs: list[InputPlan] = field(default_factory=list)

    def by_part(self) -> dict[Part | None, list[InputPlan]]:
        """The inputs of each part of a given split, or all inputs under None."""
        all_parts: tuple[Part, ...] = ("train", "validation", "test")
        parts = [part for part in all_parts if any(each.part == part for each in self.inputs)]
        if not parts:
            return {None: self.inputs}
        return {part: [each for each in self.inputs if each.part in (part, None)] for part in parts}


def roles_of(plan: InputPlan) -> list[str]:
    if isinstance(plan, TablePlan):
        return [role for role, columns in plan.roles.items() if columns]
    return [plan.role] if isinstance(plan, ArrayPlan) and plan.role else []


def used_inputs(inputs: list[InputPlan]) -> list[InputPlan]:
    """Those that feed a view or have a role, and those that they refer to. The others need not be parsed."""
    active = [each for each in inputs if each.views or roles_of(each)]
    lists = {each.column_names for each in active} | {each.ids for each in active if isinstance(each, ArrayPlan)}
    links = [each.patients for each in active if isinstance(each, TablePlan) and each.patients]
    return [
        each
        for each in inputs
        if each in active or each.name in lists or any(link.startswith(f"{each.name}:") for link in links)
    ]
