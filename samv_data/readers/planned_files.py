"""Finds and parses the files that a plan names."""

from collections.abc import Sequence
from pathlib import Path

from samv_data.errors import InputError, quoted
from samv_data.readers.folders import format_of, list_files
from samv_data.readers.formats import DataFile, Entry, read_file, reader_named
from samv_data.readers.plan import ALL, InputPlan, ReadPlan, TablePlan, used_inputs
from samv_data.readers.reading import Reading


def locate_files(plan: ReadPlan, paths: Sequence[Path], reading: Reading) -> list[DataFile]:
    """Each of the plan's files among the paths or in their folders. For a model, the plan loses those that are not."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    found = {each.file: match for each in plan.inputs if (match := _find(each.file, paths))}
    if len(paths) == 1 and paths[0].is_file() and not found:  # A lone file may have any name.
        names = {each.file for each in plan.inputs if each.views or not reading.schema}
        if len(names) == 1:
            (name,) = names
            found[name] = paths[0]
            if paths[0].suffix != Path(name).suffix and (format_name := format_of(paths[0])):
                _change_format(plan, name, format_name)

    needed = dict.fromkeys(each.file for inputs in plan.by_part().values() for each in used_inputs(inputs))
    if lacking := [name for name in needed if name not in found]:
        if not reading.schema or len(lacking) == len(needed):
            raise InputError(
                f"The plan reads {quoted(lacking)}, which is not in {quoted(path.name for path in paths)}."
            )
        reading.note(f"The plan's {quoted(lacking)} is not among the files.")
    plan.inputs = [each for each in plan.inputs if each.file in found]
    _note_unplanned(paths, set(found.values()), reading)
    if lacking and reading.unplanned_files:  # A view, or the labels, may lie there under another name.
        raise InputError(f"The plan reads {quoted(lacking)}, but the data has {quoted(reading.unplanned_files)}.")
    files = {(each.file, each.format): DataFile(found[each.file], each.file, each.format) for each in plan.inputs}
    for file in files.values():
        reader_named(file.format)  # For its error.
    return list(files.values())


def _find(name: str, paths: Sequence[Path]) -> Path | None:
    candidates = [path / name if path.is_dir() else path for path in paths if path.is_dir() or path.name == name]
    return next((path for path in candidates if path.is_file()), None)


def _change_format(plan: ReadPlan, file: str, format_name: str) -> None:
    for each in plan.inputs:
        if each.file == file:
            each.format = format_name
            if isinstance(each, TablePlan):
                each.separator = None


def _note_unplanned(paths: Sequence[Path], planned: set[Path], reading: Reading) -> None:
    try:
        present = list_files(paths, listing := Reading(views=[ALL]))  # With views listed, it warns of nothing.
    except InputError:
        return
    reading.notes += [note for note in listing.notes if "is not read" in note]
    reading.unplanned_files = [file.listed_as for file in present if file.path not in planned]
    if reading.unplanned_files:
        reading.note(f"The plan does not read {quoted(reading.unplanned_files)}.")


def plans_by_stored_name(file: DataFile, inputs: Sequence[InputPlan]) -> dict[str, InputPlan]:
    """The file's inputs, for `Reading.planned`."""
    return {each.member or file.name: each for each in reversed(inputs) if each.file == file.listed_as}


def read_planned_files(plan: ReadPlan, files: Sequence[DataFile], reading: Reading, reads_unused: bool) -> list[Entry]:
    """Parses the files that the plan uses. If an option may yet use the others, those that can be parsed are too."""
    needed = {each.file for inputs in plan.by_part().values() for each in used_inputs(inputs)}
    entries = []
    for file in files:
        if file.listed_as in needed or reads_unused:
            reading.planned = plans_by_stored_name(file, plan.inputs)
            try:
                entries += read_file(file, reading)
            except InputError:
                if file.listed_as in needed:
                    raise
    return entries
