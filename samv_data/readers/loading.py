"""The two ways from files to data: by a plan that is inferred, or by one that is given."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from samv_data.dataset import MultiViewData, stored_views
from samv_data.errors import InputError, quoted, unknown_name
from samv_data.files import PathLike
from samv_data.readers import plan_edits, plan_file
from samv_data.readers.execution import carry_out
from samv_data.readers.execution.contents import Contents
from samv_data.readers.folders import list_files
from samv_data.readers.formats import DataFile, Entry
from samv_data.readers.inference import infer_plan
from samv_data.readers.inference.files import left_out_files, parse_files
from samv_data.readers.plan import ALL, ArrayPlan, ReadPlan, TablePlan, roles_of
from samv_data.readers.planned_files import locate_files, read_planned_files
from samv_data.readers.reading import NONE, Reading
from samv_data.readers.tables.table import MAX_SUGGESTED_COLUMNS, Table

TABLE_FORMATS = ("text", "parquet", "feather", "stata", "arff")  # Each of their files is one table.


def read_by_inference(paths: Sequence[Path], plan: ReadPlan, reading: Reading, draft: PathLike | None) -> MultiViewData:
    """Fills the empty `plan`, and carries it out. If that fails, what was decided is written to the file `draft`."""
    files = list_files(paths, reading)
    with _leaving_draft(plan, files, draft):
        left_out = left_out_files(files, reading)
        reading.unlisted_files = {file.listed_as for file in left_out}
        before = copy.deepcopy(reading) if not all(left_out.values()) and not reading.schema else None
        contents = _inferred(plan, parse_files(files, left_out, reading), reading)
        has_label = any("label" in roles_of(each) for each in plan.inputs)
        if before and not has_label and reading.label != NONE:
            vars(reading).update(vars(before))  # The labels may lie in a file whose first lines did not show them.
            plan.inputs.clear()
            contents = _inferred(plan, parse_files(files, dict.fromkeys(left_out, True), reading), reading)
        return _carried_out(plan, contents, reading)


def read_entries(entries: Sequence[Entry], plan: ReadPlan, reading: Reading) -> MultiViewData:
    """Reads tables and arrays that are in memory already, by the plan or, if it has no inputs, by inference."""
    if not plan.inputs:
        return _carried_out(plan, _inferred(plan, entries, reading), reading)
    contents = _contents_of(entries, reading)
    plan_edits.edit_meanings(plan, contents, reading)
    return _carried_out(plan, contents, reading)


def read_by_plan(paths: Sequence[Path], plan: ReadPlan, reading: Reading) -> MultiViewData:
    """Carries out the plan, as the options edit it."""
    plan_edits.edit_layout(plan, reading)
    if not plan.inputs:
        raise InputError('The plan has no input left. List the tables and arrays under "inputs".')
    files = locate_files(plan, paths, reading)
    entries = read_planned_files(plan, files, reading, plan_edits.needs_all_inputs(reading))
    if reading.schema:  # New data for a model need not have every sheet, or any labels.
        places = {entry.place for entry in entries}
        plan.inputs = [each for each in plan.inputs if each.place in places] or plan.inputs
    return read_entries(entries, plan, reading)


def _inferred(plan: ReadPlan, entries: Sequence[Entry], reading: Reading) -> Contents:
    contents = _contents_of(entries, reading)
    infer_plan(plan, entries, contents, reading)
    return contents


def _contents_of(entries: Sequence[Entry], reading: Reading) -> Contents:
    if reading.label:
        columns = [name for entry in entries if isinstance(entry, Table) for name in entry.column_names]
        reading.expand_label_patterns(columns, [entry.name for entry in entries])
    return Contents(entries, reading)


def _carried_out(plan: ReadPlan, contents: Contents, reading: Reading) -> MultiViewData:
    data = carry_out(plan, contents, reading)
    _check_option_names(plan, contents, data, reading)
    return data


def _check_option_names(plan: ReadPlan, contents: Contents, data: MultiViewData, reading: Reading) -> None:
    """An option that matches nothing is most likely misspelt. A hint need not match."""
    if not reading.option_names:
        return
    entries = [contents.entry(each) for each in plan.inputs if contents.holds(each)]
    columns = [name for entry in entries if isinstance(entry, Table) for name in entry.column_names]
    columns += [name for view in stored_views(data).values() for name in view.columns or ()]
    names = [name for each in plan.inputs for name in (each.name, *each.views)]
    unmatched = reading.option_names - reading.found_names - {*columns, *names, ALL}
    for name in unmatched & reading.types.keys():
        raise unknown_name("column in --types", name, columns[:MAX_SUGGESTED_COLUMNS])
    for option in ("ignore", "categorical", "samples", "header"):
        given = getattr(reading, option)
        if isinstance(given, Mapping | list | tuple) and (missed := [name for name in given if name in unmatched]):
            reading.warn(f"--{option} names {quoted(missed)}, which matches nothing in the files that were read.")


@contextmanager
def _leaving_draft(plan: ReadPlan, files: Sequence[DataFile], draft: PathLike | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if draft is None:
            raise
        _complete_draft(plan, files)
        plan.question = str(error)
        plan_file.write(plan, draft)
        raise InputError(f"{error} A draft of the plan is in {draft}, and you may correct that instead.") from error


def _complete_draft(plan: ReadPlan, files: Sequence[DataFile]) -> None:
    """Gives the user something to edit for each file that inference did not reach."""
    reached = {each.file for each in plan.inputs}
    for file in files:
        if file.listed_as not in reached and file.format in TABLE_FORMATS:
            header = 1 if file.format == "text" else None
            plan.inputs.append(TablePlan(name=file.name, file=file.listed_as, format=file.format, header=header))
        elif file.listed_as not in reached:
            plan.inputs.append(ArrayPlan(name=file.name, file=file.listed_as, format=file.format))
    if not any(each.views for each in plan.inputs):
        for each in plan.inputs:
            each.views = {} if roles_of(each) else {each.name: [ALL]}
