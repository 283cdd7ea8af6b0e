"""One reader a format. Each returns the arrays or tables in a file, and leaves their meaning open."""

from collections.abc import Callable, Sequence
from pathlib import Path

from samv_data.errors import InputError, quoted
from samv_data.labels import natural_order
from samv_data.readers import limits
from samv_data.readers.formats import mat
from samv_data.readers.formats.excel import read_excel
from samv_data.readers.formats.hdf5 import read_hdf5
from samv_data.readers.formats.matrix_market import read_matrix_market
from samv_data.readers.formats.numpy_files import read_npy, read_npz
from samv_data.readers.formats.parquet import read_parquet
from samv_data.readers.formats.text import read_text
from samv_data.readers.item import Item
from samv_data.readers.names import PARTS
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table

Found = Item | Table

READERS: dict[str, Callable[[Path, str, Reading], Sequence[Found]]] = {
    ".mat": mat.read_mat,
    ".npy": read_npy,
    ".npz": read_npz,
    ".mtx": read_matrix_market,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), read_hdf5),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm"), read_excel),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".data"), read_text),
}
NOT_DATA = (".", "~$", "readme", "license", "licence", "notes.")


def read_files(paths: list[Path], reading: Reading) -> list[Found]:
    files = [pair for path in paths for pair in _files(path, reading)]
    limits.check("The data", len(files), 4 * limits.MOST_VIEWS, "files")
    found: list[Found] = []
    for name, path in files:
        content = _read(path, name, reading)
        reading.files.append(path)
        if len(files) > 1 and isinstance(content[0], Item):
            for item in content:
                assert isinstance(item, Item)
                item.own_file = len(content) == 1
                item.cell = item.cell and f"{name}/{item.cell}"
                item.name = name if item.own_file else f"{name}/{item.name}"
        found += content
    names = [item.name for item in found]
    if len(set(names)) < len(names):
        twice = {name for name in names if names.count(name) > 1}
        raise InputError(f"Several files would give the view {quoted(twice)}. Rename one, or list the files to read.")
    return [item for item in found if not {item.name, getattr(item, "cell", None)} & set(reading.ignore)]


def _format(path: Path) -> tuple[str, str]:
    """The stem, and the suffix that tells the format."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return plain.stem, plain.suffix.lower()


def _files(path: Path, reading: Reading) -> list[tuple[str, Path]]:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir():
        if _format(path)[1] not in READERS:
            raise InputError(
                f"Cannot tell the format of {path.name}. Expected a folder, or one of {quoted(READERS, 24)}."
            )
        return [(_format(path)[0], path)]
    files = []
    for entry in sorted(path.iterdir(), key=lambda entry: natural_order(entry.name)):
        stem, suffix = _format(entry)
        if entry.name.lower().startswith(NOT_DATA) or {entry.name, stem} & set(reading.ignore):
            continue
        if entry.is_dir() and entry.name.lower() in PARTS and path.name.lower() not in PARTS:
            files += [(f"{entry.name}/{name}", file) for name, file in _files(entry, reading)]
        elif entry.is_file() and suffix in READERS:
            files.append((stem, entry))
        else:
            reading.note(f"{entry.name} is in no format that is read, and is left out.")
    if not files:
        raise InputError(f"{path} holds no file in a format that is read: {quoted(READERS, 24)}.")
    return files


def _read(path: Path, name: str, reading: Reading) -> Sequence[Found]:
    reader = READERS[_format(path)[1]]
    try:
        if not path.stat().st_size:
            raise InputError(f"{path.name} is empty.")
        content = reader(path, name, reading)
    except InputError:
        raise
    except Exception as error:  # Each parser has its own errors for a damaged file.
        advice = mat.ADVICE if reader is mat.read_mat else "Check that it is whole, and in the format of its suffix."
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise InputError(f"Cannot read {path.name}: {cause}. {advice}") from error
    if not content:
        raise InputError(f"{path.name} holds no array or table{' of those names' if reading.variables else ''}.")
    if isinstance(content[0], Item):
        content = sorted(content, key=lambda item: natural_order(item.name))
    return content
