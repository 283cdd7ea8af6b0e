"""`load_views`. The package `formats` turns files into arrays and tables, and `assembly` works out what they mean."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Never

from samv_data.catalogue import fetch
from samv_data.dataset import MultiViewData
from samv_data.errors import InputError, unknown_name
from samv_data.files import PathLike
from samv_data.readers.folders import read_files
from samv_data.readers.parts import assemble_parts
from samv_data.readers.reading import Hints, Reading, ViewColumns
from samv_data.schema import Schema
from samv_data.source import Source


def load_views(
    path: PathLike | Sequence[PathLike],
    *,
    label: str | Sequence[str] | None = None,
    task: str | None = None,
    id: str | None = None,
    group: str | None = None,
    split: str | None = None,
    order: str | None = None,
    mask: str | None = None,
    views: str | Sequence[str] | ViewColumns | None = None,
    variables: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    categorical: str | Sequence[str] | None = None,
    types: Mapping[str, str] | None = None,
    samples: str | Mapping[str, str] | None = None,
    header: int | Mapping[str, int] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    impute_missing: bool = False,
    schema: Schema | None = None,
    hints: Hints | None = None,
    **unknown_options: Never,
) -> MultiViewData:
    """Reads multi-view data from files. It infers the layout, and each option overrides one of its guesses.

    Args:
        path: A file, a folder, a list of files, "catalogue:NAME" or "tfds:NAME". docs/data.md shows the layouts.
        label: The column, variable or file that holds the labels, or "none". For several numeric targets, a list
            of columns, or the table or matrix that holds them.
        task: "classification" or "regression". By default, labels with fractions mean regression.
        id: The column, variable or file that holds the samples' ids, or "none".
        group: The one that holds the groups, such as patients, that a split keeps together, or "none".
        split: The one that says "train", "validation" or "test" for each sample, or "none".
        order: The one that holds each sample's date or time. Every split then tests on later samples than it trains on.
        mask: The array whose ones mark present views, "~NAME" if they mark absent ones, or "none".
        views: The names of the views. For one wide table or TFDS, a map from each view to its columns or features.
        variables: The only variables to read from a MAT, HDF5 or NPZ file.
        ignore: Columns, variables, sheets or files to leave out.
        categorical: Columns to take as categories, whatever they hold.
        types: The types of some columns: "number", "category", "date", "date:dmy", "date:mdy", "text" or "identifier".
        samples: Whether the samples are the "rows" or the "columns", for all views or as a dict by view.
        header: The header's line, from 1, or 0 for none, for all tables or as a dict by name.
        decimal: The decimal mark, "." or ",".
        encoding: For text that is not UTF-8, UTF-16 with a byte-order mark, or Windows-1252.
        impute_missing: With `schema`, whether to fill in columns that the files lack.
        schema: A model's schema, which decides the orientation and the columns of new data.
        hints: The `source.settled` of the training data: its encoding, and the names that had each role. Unlike
            an option, a hint is passed over if the files lack that name.
        **unknown_options: Any other keyword is refused, with the nearest option's name.

    Returns:
        The views with their labels, ids, groups and given split. `source.notes` has a sentence for each guess.

    Raises:
        InputError: If a file cannot be read, or can be read in two ways. The message names the option that decides.

    Example:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     file = pathlib.Path(folder, "study.csv")
        ...     _ = file.write_text("id,age,rna1,rna2,dx\\na,31,0.5,1.5,ill\\nb,47,0.1,2.5,well\\nc,52,0.7,0.5,ill\\n")
        ...     data = load_views(file, label="dx", views={"genes": "rna*", "clinic": "age"})
        >>> list(data.views), data.ids.tolist(), data.classes.tolist()
        (['genes', 'clinic'], ['a', 'b', 'c'], ['ill', 'well'])
    """
    options: dict[str, Any] = {
        "label": label,
        "task": task,
        "id": id,
        "group": group,
        "split": split,
        "order": order,
        "mask": mask,
        "views": views,
        "variables": variables,
        "ignore": ignore,
        "categorical": categorical,
        "types": types,
        "samples": samples,
        "header": header,
        "decimal": decimal,
        "encoding": encoding,
        "impute_missing": impute_missing or None,
        "schema": schema,
        "hints": hints,
    }
    if unknown_options:
        raise unknown_name("option", next(iter(unknown_options)), options)
    given_options = {name: value for name, value in options.items() if value is not None}
    reading = Reading(**given_options)
    paths = path_list(path)

    scheme, _, name = str(paths[0]).partition(":")
    if scheme == "tfds":
        from samv_data.readers.tfds import read_tfds  # It imports TensorFlow.

        data = read_tfds(name, reading)
    elif scheme == "catalogue":
        files, credit = fetch(name)
        reading.note(credit)
        data = assemble_parts(read_files(files, reading), reading)
    else:
        files = [Path(file).expanduser().absolute() for file in paths]
        data = assemble_parts(read_files(files, reading), reading)
        paths = list(files)
    data.source = _source(paths, given_options, reading)
    return data


def path_list(path: object) -> list[PathLike]:
    paths: list[Any] = list(path) if isinstance(path, list | tuple) else [path]
    if not paths or not all(isinstance(entry, str | os.PathLike) for entry in paths):
        raise InputError(
            f"Expected a path or a list of paths, not {type(path).__name__}. For arrays, use MultiViewData."
        )
    return paths


def _source(paths: Sequence[PathLike], given_options: Mapping[str, object], reading: Reading) -> Source:
    stored_options = {name: value for name, value in given_options.items() if name != "schema"}
    hints = dict(reading.resolved_roles)
    if reading.encoding:
        hints["encoding"] = reading.encoding
    return Source(
        paths=[str(path) for path in paths],
        options=json.loads(json.dumps(stored_options, default=list)),  # As they will come back from run.json.
        settled=hints,
        notes=reading.notes,
        files=reading.files,
    )
