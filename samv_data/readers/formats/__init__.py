"""The file formats. Each is one module here, and one entry in `READERS`.

The module has a function `read(path, name, reading)`. It returns the file's arrays or its tables, and leaves their
meaning open. `name` is for content that has no name in the file. Before it allocates a size that the file declares, it
checks that size against `limits`. It need not catch its parser's errors: `read_file` reports them with the file's name.
"""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from samv_data.errors import InputError
from samv_data.labels import natural_order
from samv_data.readers.named_array import NamedArray
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table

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


MAT_ADVICE = (
    "If it is a MAT file with stray bytes at its end, name the variables to read, such as --variables data,labels."
)

READERS: dict[str, Reader] = {
    ".mat": Reader("mat", MAT_ADVICE),
    ".npy": Reader("npy"),
    ".npz": Reader("npz"),
    ".mtx": Reader("matrix_market"),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), Reader("hdf5")),
    **dict.fromkeys((".parquet", ".pq"), Reader("parquet", has_chunks=True)),
    **dict.fromkeys((".xlsx", ".xlsm"), Reader("excel")),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".data"), Reader("text", has_chunks=True)),
}


def stem_and_suffix(path: Path) -> tuple[str, str]:
    """The file's stem, and the suffix that tells its format: "rna.CSV.gz" gives "rna" and ".csv"."""
    unpacked = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return unpacked.stem, unpacked.suffix.lower()


def read_file(path: Path, name: str, reading: Reading) -> Sequence[Entry]:
    """The arrays of one file in the order of their names, or its tables in the file's order."""
    _, suffix = stem_and_suffix(path)
    reader = READERS[suffix]
    module = importlib.import_module(f"{__name__}.{reader.module}")
    try:
        if not path.stat().st_size:
            raise InputError(f"{path.name} is empty.")
        entries: Sequence[Entry] = module.read(path, name, reading)
    except InputError:
        raise
    except Exception as error:  # Each parser has different errors for a damaged file.
        message = str(error).strip() or type(error).__name__
        first_line = message.splitlines()[0][:200]
        raise InputError(f"Cannot read {path.name}: {first_line}. {reader.advice}") from error
    if not entries:
        raise InputError(f"{path.name} holds no array or table{' of those names' if reading.variables else ''}.")
    if isinstance(entries[0], NamedArray):
        return sorted(entries, key=lambda array: natural_order(array.name))
    return entries
