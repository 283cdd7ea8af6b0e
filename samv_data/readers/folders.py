"""From the paths that were given to the arrays and tables in their files."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from samv_data.errors import InputError, quoted
from samv_data.labels import natural_order
from samv_data.names import PART_OF_SPELLING
from samv_data.readers import limits
from samv_data.readers.formats import READERS, Entry, read_file, stem_and_suffix
from samv_data.readers.named_array import NamedArray
from samv_data.readers.own_output import is_own_output
from samv_data.readers.reading import Reading

NON_DATA_PREFIXES = (".", "~$", "readme", "license", "licence")
NOTES_FILES = ("notes.txt", "notes.xlsx")  # In another format, notes are more likely a view of free text.


def read_files(paths: Sequence[Path], reading: Reading) -> list[Entry]:
    """The arrays and tables in these files and folders, each under a name of its own."""
    named_files = [named_file for path in paths for named_file in list_files(path, reading)]
    if not named_files:
        raise InputError(f"{quoted(path.name for path in paths)} holds the output of samv, and no data.")
    limits.check("The data", len(named_files), limits.MAX_FILES, "files")
    entries: list[Entry] = []
    for name, file in named_files:
        file_entries = read_file(file, name, reading)
        reading.files.append(file)
        if len(named_files) > 1:
            _name_arrays_after_file(file_entries, name)
        entries += file_entries

    repeated = [name for name, count in Counter(entry.name for entry in entries).items() if count > 1]
    if repeated:
        raise InputError(
            f"Several files would give the view {quoted(repeated)}. Rename one, or list the files to read."
        )
    return [entry for entry in entries if not _is_ignored(entry, reading)]


def list_files(path: Path, reading: Reading) -> list[tuple[str, Path]]:
    """The files to read for one given path, each with the name that its content gets."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if is_own_output(path):
        _note_own_output(path, reading)
        return []
    if path.is_dir():
        return _list_folder(path, reading)
    stem, suffix = stem_and_suffix(path)
    if suffix not in READERS:
        raise InputError(f"Cannot tell the format of {path.name}. Expected a folder, or one of {quoted(READERS, 24)}.")
    return [(stem, path)]


def _list_folder(folder: Path, reading: Reading) -> list[tuple[str, Path]]:
    """The only subfolders that are read are the parts of a split, such as train/ and test/."""
    named_files = []
    for path in sorted(folder.iterdir(), key=lambda path: natural_order(path.name)):
        stem, suffix = stem_and_suffix(path)
        if (
            path.name.lower().startswith(NON_DATA_PREFIXES)
            or path.name in reading.ignored_names
            or stem in reading.ignored_names
        ):
            continue
        if path.name.lower() in NOTES_FILES:
            reading.note(f"{path.name} is taken as notes about the data, and is left out. Rename it if it is a view.")
        elif path.exists() and is_own_output(path):
            _note_own_output(path, reading)
        elif _is_part_folder(path) and not _is_part_folder(folder):
            named_files += [(f"{path.name}/{name}", file) for name, file in _list_folder(path, reading)]
        elif path.is_file() and suffix in READERS:
            named_files.append((stem, path))
        else:
            reading.note(f"{path.name} is in no format that is read, and is left out.")
    if not named_files:
        raise InputError(f"{folder} holds no file in a format that is read: {quoted(READERS, 24)}.")
    return named_files


def _note_own_output(path: Path, reading: Reading) -> None:
    reading.note(f"{path.name} is taken as the output of samv, and is left out.")


def _is_part_folder(path: Path) -> bool:
    return path.is_dir() and path.name.lower() in PART_OF_SPELLING


def _name_arrays_after_file(file_entries: Sequence[Entry], file_name: str) -> None:
    """Several files may each hold an "X". A file's only array takes its name, and other arrays get it as a prefix."""
    for entry in file_entries:
        if isinstance(entry, NamedArray):
            entry.fills_file = len(file_entries) == 1
            entry.name = file_name if entry.fills_file else f"{file_name}/{entry.name}"
            if entry.cell_array:
                entry.cell_array = f"{file_name}/{entry.cell_array}"


def _is_ignored(entry: Entry, reading: Reading) -> bool:
    return entry.name in reading.ignored_names or (
        isinstance(entry, NamedArray) and entry.cell_array in reading.ignored_names
    )
