"""The plan of one part, while it is being inferred."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

from samv_data.readers.execution.contents import Contents
from samv_data.readers.formats import Entry
from samv_data.readers.named_array import NamedArray
from samv_data.readers.plan import ArrayPlan, InputPlan, Part, ReadPlan, TablePlan
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table
from samv_data.readers.unpacking import with_sample_axis


class Draft:
    """What the steps of inference share.

    Attributes:
        inputs: The plan of each table and array, in the order of the files.
        entries: Those that are still under study, each with its content: at first as stored, and later as arranged.
        view_map: The option `views`, or what a run remembers of it.
        sample_count: The number of samples, once the roles or the views have shown it.
    """

    def __init__(
        self, plan: ReadPlan, part: Part | None, entries: Sequence[Entry], contents: Contents, reading: Reading
    ) -> None:
        self.plan = plan
        self.contents = contents
        self.reading = reading
        self.entries: dict[InputPlan, Entry] = {}
        for entry in entries:
            file, format_name, member = entry.place
            if isinstance(entry, Table):
                table = TablePlan(name=entry.name, file=file, format=format_name, member=member, part=part)
                self.entries[replace(table, **entry.layout)] = entry
            else:
                array = ArrayPlan(name=entry.name, file=file, format=format_name, member=member, part=part)
                self.entries[array] = with_sample_axis(entry, reading)
        self.inputs = list(self.entries)
        self.sample_count: int | None = None
        self.view_map = dict(reading.view_map or reading.remembered_view_map)

    @property
    def tables(self) -> dict[TablePlan, Table]:
        pairs = self.entries.items()
        return {plan: table for plan, table in pairs if isinstance(plan, TablePlan) and isinstance(table, Table)}

    def arrays(self, labelled: bool = False) -> dict[ArrayPlan, NamedArray]:
        """The arrays whose format says nothing of their samples, or with `labelled` those that come with ids."""
        return {
            plan: array
            for plan, array in self.entries.items()
            if isinstance(plan, ArrayPlan) and isinstance(array, NamedArray) and (array.ids is not None) == labelled
        }

    def plan_of(self, entry: Entry) -> InputPlan:
        return next(plan for plan, each in self.entries.items() if each is entry)

    def divide(self, plan: TablePlan, pieces: Sequence[TablePlan]) -> None:
        """Puts several inputs, which read the same table, in the place of one."""
        pieces = [deepcopy(piece) for piece in pieces]  # They were made from one plan, and must not share its lists.
        position = self.inputs.index(plan)
        self.inputs[position : position + 1] = pieces
        entries = dict(self.entries)
        entries.update((piece, replace(entries[plan], name=piece.name)) for piece in pieces)
        self.entries = {each: entries[each] for each in self.inputs if each in entries}
