"""Reads new data for a model in chunks of rows, so that memory does not grow with the files.

A file's layout is found once, from its first lines. Each chunk then goes through the same steps as a whole file. Some
of those steps judge by the cells, as when they look for the ids or the decimal mark. If they judge every chunk alike,
the chunks add up to what `load_views` gives. If they do not, or if a chunk has a mistake, `NotStreamable` is raised.
The caller then discards its work and calls `load_views`, whose result or message is that of the whole files.
"""

import importlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData, stored_views
from samv_data.files import PathLike
from samv_data.readers import formats, limits, path_list
from samv_data.readers.folders import list_files
from samv_data.readers.formats.chunks import ChunkedFile, NotStreamable, TableChunk
from samv_data.readers.parts import assemble_parts
from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table

CHUNK_CELLS = 2**20
MIN_CHUNK_ROWS = 1024  # Each chunk has a cost for every column, so even a wide table needs some rows to spread it over.


@dataclass(frozen=True)
class Chunk:
    """Consecutive samples.

    Attributes:
        data: The samples. Without ids, they are numbered on from the chunk before.
        share_read: How much of the files has been read, from 0 to 1.
    """

    data: MultiViewData
    share_read: float


class ChunkStream:
    """The samples of `load_views(path, **options)`, chunk by chunk. The options include a model's `schema`.

    Labels, groups and a split are read, but are checked only within each chunk.

    Attributes:
        files: The files that it reads.
        notes: A sentence for each guess so far, as in `Source.notes`.

    Raises:
        NotStreamable: At any point, even after the last chunk. Also for files of no more than one chunk.
    """

    def __init__(self, path: PathLike | Sequence[PathLike], options: Mapping[str, Any]) -> None:
        with _leaving_errors_to_load_views():
            self._reading = Reading(**{name: value for name, value in options.items() if value is not None})
            self._chunked_files = _open_files(path, self._reading)
        self.files = self._reading.files
        self.notes = self._reading.notes

    def __iter__(self) -> Iterator[Chunk]:
        with _leaving_errors_to_load_views():
            yield from _read_chunks(self._chunked_files, self._reading)


@contextmanager
def _leaving_errors_to_load_views() -> Iterator[None]:
    try:
        yield
    except NotStreamable:
        raise
    except Exception as error:  # Each parser has errors of its own, and `load_views` words them all.
        raise NotStreamable("a part of the files cannot be read by itself") from error


def _read_chunks(files: list[ChunkedFile], reading: Reading) -> Iterator[Chunk]:
    width = sum(file.width for file in files)
    row_count = MIN_CHUNK_ROWS * max(1, CHUNK_CELLS // (MIN_CHUNK_ROWS * width))  # It divides into full batches.
    first_decisions = None
    id_hashes = []
    first_row = 0
    for table_chunks in zip(*(file.chunks(row_count) for file in files), strict=True):
        is_last = table_chunks[0].is_last
        if is_last and not first_row:
            raise NotStreamable("the files are small")
        chunk_reading = replace(reading)  # The same options, with a new record.
        chunk_reading.first_row = first_row
        chunk_reading.has_more_rows = not is_last
        data = _assemble_chunk(table_chunks, chunk_reading)

        decisions = _decisions(data, chunk_reading)
        first_decisions = first_decisions or decisions
        if decisions != first_decisions:
            raise NotStreamable("later rows are laid out unlike the first")
        if data.ids.dtype == object:
            id_hashes.append(pd.util.hash_array(data.ids, categorize=False))
        else:
            data.ids = data.ids + first_row
        for note in chunk_reading.notes:
            reading.note(note)
        first_row += len(data)
        yield Chunk(data, table_chunks[0].share_read)
    if id_hashes and _has_repeats(np.concatenate(id_hashes)):
        raise NotStreamable("the column that seemed to hold the ids has repeats")


def _open_files(path: PathLike | Sequence[PathLike], reading: Reading) -> list[ChunkedFile]:
    if any(view.kind != "table" for view in reading.model_views):
        raise NotStreamable("the model has views that are not tables")
    paths = [Path(entry).expanduser().absolute() for entry in path_list(path)]
    named_files = [named_file for entry in paths for named_file in list_files(entry, reading)]
    names = {name for name, _ in named_files}
    if not len(names) == len(named_files) <= limits.MAX_VIEWS or not names.isdisjoint(reading.ignored_names):
        raise NotStreamable("the files are not one table each")

    files = []
    for name, file in named_files:
        _, suffix = formats.stem_and_suffix(file)
        reader = formats.READERS[suffix]
        if not reader.has_chunks or reading.sample_axis(name) == "columns":
            raise NotStreamable(f"{file.name} is not stored row by row")
        module = importlib.import_module(f"{formats.__name__}.{reader.module}")
        files.append(module.Chunked(file, name, reading))
        reading.files.append(file)
    return files


def _assemble_chunk(table_chunks: Sequence[TableChunk], reading: Reading) -> MultiViewData:
    """Joins the same rows of each file. They must be the same samples, or a match could lie in another chunk."""
    tables = [chunk.parse(reading) for chunk in table_chunks]
    if not all(np.array_equal(table.is_blank, tables[0].is_blank) for table in tables):
        raise NotStreamable("the files differ in their rows")
    data = assemble_parts(list(tables), reading)
    if not all(_holds_the_samples(table, data) for table in reading.tables):
        raise NotStreamable("the files differ in their rows")
    return data


def _holds_the_samples(table: Table, data: MultiViewData) -> bool:
    return len(table) == len(data) and (table.ids is None or np.array_equal(table.ids, data.ids))


def _decisions(data: MultiViewData, reading: Reading) -> dict[str, object]:
    """All that was judged by a chunk's cells and bears on its ids or on the model's inputs."""
    has_headers = all(table.has_header for table in reading.tables)
    views: dict[str, tuple[set[str], int | None]] = {}
    for name, view in stored_views(data).items():
        model_view = reading.model_view(name)
        if has_headers and model_view and model_view.columns and view.columns:
            # The model picks its columns by name, so it does not matter which others are kept.
            views[name] = (set(view.columns) & set(model_view.columns), None)
        else:
            views[name] = (set(view.columns or ()), view.width)
    return {
        "views": views,
        "columns beside the ids": [(table.name, table.column_names) for table in reading.tables],
        "has ids": data.ids.dtype == object,
        "decimal commas": reading.decimal_comma_columns,
    }


def _has_repeats(hashes: np.ndarray) -> bool:
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())
