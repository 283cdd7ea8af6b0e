"""The file formats. Each is one module here, and one entry in `READERS`.

The module has a function `read(path, name, reading)`. It returns the file's arrays or its tables, and leaves their
meaning open. `name` is for content that has no name in the file. Before it allocates a size that the file declares, it
checks that size against `limits`. It need not catch its parser's errors: `read_file` reports them with the file's name.
It may also have `outline(path, name, reading)`, which gives the names of a table's columns without parsing its rows.
"""

import importlib
import re
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from samv_data.errors import InputError, unknown_name
from samv_data.labels import natural_order
from samv_data.readers.named_array import NamedArray
from samv_data.readers.plan import Place
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table
from samv_data.readers.unpacking import unpack_arrays

Entry = NamedArray | Table


@dataclass(frozen=True)
class Reader:
    """How to read one format.

    Attributes:
        module: The name of its module. That is imported on first use, since parsers are slow to import.
        advice: What the user can try if the parser fails.
        has_chunks: Whether the module also has a class `Chunked`, which is a `ChunkedFile`.
    """

    module: str
    advice: str = "Check that it is whole, and in the format of its suffix."
    has_chunks: bool = False

    def load(self) -> ModuleType:
        return importlib.import_module(f"{__name__}.{self.module}")


MAT_ADVICE = (
    "If it is a MAT file with stray bytes at its end, name the variables to read, such as --variables data,labels."
)
ARFF_ADVICE = "String attributes and sparse rows are not read. Save such a file from Weka as CSV."
TENX = Reader("tenx")  # It has no suffix of its own. `tenx_lists` tells it.
TENX_MATRIX = re.compile(r"(.*)matrix\.mtx(\.gz)?")

READERS: dict[str, Reader] = {
    ".mat": Reader("mat", MAT_ADVICE),
    ".npy": Reader("npy"),
    ".npz": Reader("npz"),
    ".mtx": Reader("matrix_market"),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), Reader("hdf5")),
    **dict.fromkeys((".parquet", ".pq"), Reader("parquet", has_chunks=True)),
    **dict.fromkeys((".xlsx", ".xlsm"), Reader("excel")),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".gct"), Reader("text", has_chunks=True)),
    **dict.fromkeys((".h5ad", ".h5mu"), Reader("scverse")),
    **dict.fromkeys((".feather", ".arrow"), Reader("feather")),
    ".dta": Reader("stata"),
    ".arff": Reader("arff", ARFF_ADVICE),
}


def stem_and_suffix(path: Path) -> tuple[str, str]:
    """The file's stem, and the suffix that tells its format: "rna.CSV.gz" gives "rna" and ".csv"."""
    unpacked = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return unpacked.stem, unpacked.suffix.lower()


def tenx_lists(path: Path) -> list[Path]:
    """The barcodes and the features that lie beside a matrix of 10x Genomics. Empty for any other file."""
    match = TENX_MATRIX.fullmatch(path.name)
    if not match:
        return []
    lists = []
    for names in (["barcodes.tsv"], ["features.tsv", "genes.tsv", "peaks.bed"]):
        candidates = [path.with_name(f"{match[1]}{name}{packing}") for name in names for packing in ("", ".gz")]
        lists += [file for file in candidates if file.is_file()][:1]
    return lists if len(lists) == 2 else []


def reader_named(format_name: str) -> Reader:
    readers = {reader.module: reader for reader in (*READERS.values(), TENX)}
    if format_name not in readers:
        raise unknown_name("format", format_name, readers)
    return readers[format_name]


@dataclass(frozen=True)
class DataFile:
    """A file to read.

    Attributes:
        listed_as: What a plan calls it: its name, or its path from the folder that was given.
        format: The name of its reader's module.
    """

    path: Path
    listed_as: str
    format: str

    @property
    def name(self) -> str:
        """The name that its content gets: "rna" or, in the folder of a part, "train/rna"."""
        return self.name_of(self.listed_as)

    @staticmethod
    def name_of(listed_as: str) -> str:
        folder, slash, file_name = listed_as.rpartition("/")
        return folder + slash + stem_and_suffix(Path(file_name))[0]

    def place_of(self, entry: Entry) -> Place:
        return Place(self.listed_as, self.format, None if entry.name == self.name else entry.name)


def read_file(file: DataFile, reading: Reading) -> list[Entry]:
    """The arrays of one file in the order of their names, or its tables and labelled matrices in the file's order."""
    path, reader = file.path, reader_named(file.format)
    module = reader.load()
    reading.files.append(path)
    try:
        if not path.stat().st_size:
            raise InputError(f"{path.name} is empty.")
        entries: list[Entry] = module.read(path, file.name, reading)
    except InputError:
        raise
    except Exception as error:  # Each parser has different errors for a damaged file.
        message = str(error).strip() or type(error).__name__
        first_line = message.splitlines()[0][:200]
        raise InputError(f"Cannot read {path.name}: {first_line}. {reader.advice}") from error
    if not entries:
        raise InputError(f"{path.name} holds no array or table{' of those names' if reading.variables else ''}.")
    arrays = [entry for entry in entries if isinstance(entry, NamedArray) and entry.ids is None]
    if arrays:
        entries = list(unpack_arrays(sorted(arrays, key=lambda array: natural_order(array.name)), reading))
    for entry in entries:
        entry.place = file.place_of(entry)
    return entries
