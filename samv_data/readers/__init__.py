"""load_views: files are read by `formats`, and `assembly` works out what their arrays and tables mean."""

import json
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from samv_data.catalogue import fetch
from samv_data.dataset import MultiViewData
from samv_data.errors import InputError, unknown_name
from samv_data.readers.formats import read_files
from samv_data.readers.parts import assemble_parts
from samv_data.readers.reading import Reading
from samv_data.source import Source

OPTIONS = [field.name for field in fields(Reading) if field.init]


def load_views(path: Any, **options: Any) -> MultiViewData:
    """Reads multi-view data. What it had to guess is in the result's `source.notes`, and an option overrides each.

    Args:
        path: A file, a folder, a list of files, "catalogue:NAME" or "tfds:NAME". docs/data.md shows the layouts.
        label, id, group, split: The column, variable or file that has this role, or "none".
            Several numeric targets are a list of columns as `label`, or the table or matrix that holds them.
        task: "classification" or "regression". By default, labels with fractions mean regression.
        views: The names of the views. For one wide table or TFDS, a map from each view to its columns or features.
        variables: The only variables to read from a MAT, HDF5 or NPZ file.
        ignore: Columns, variables, sheets or files to leave out.
        categorical: Columns to take as categories, whatever they hold.
        mask: The array whose ones mark present views, "~NAME" if they mark absent ones, or "none".
        samples: "rows" or "columns", for all views or as a dict by view.
        header: The header's line, from 1, or 0 for none; for all tables or as a dict by name.
        decimal: "." or ",".
        encoding: For text that is not UTF-8, UTF-16 with a byte-order mark, or Windows-1252.
        schema: A model's schema, which settles the orientation and the columns of new data.
        impute_missing: With `schema`, fill in columns that the files lack.
    """
    for name in options.keys() - set(OPTIONS):
        raise unknown_name("option", name, OPTIONS)
    reading = Reading(**options)
    paths = list(path) if isinstance(path, list | tuple) else [path]
    if not paths or not all(isinstance(item, str | os.PathLike) for item in paths):
        raise InputError(
            f"Expected a path or a list of paths, not {type(path).__name__}. For arrays, use MultiViewData."
        )
    scheme, _, name = str(paths[0]).partition(":")
    if scheme == "tfds":
        from samv_data.readers.tfds import read_tfds

        data = read_tfds(name, reading)
    elif scheme == "catalogue":
        files, credit = fetch(name)
        reading.note(credit)
        data = assemble_parts(read_files(files, reading), reading)
    else:
        paths = [Path(item).expanduser().absolute() for item in paths]
        data = assemble_parts(read_files(paths, reading), reading)
    stored = {name: value for name, value in options.items() if name != "schema"}
    settled = reading.settled | ({"encoding": reading.encoding} if reading.encoding else {})
    data.source = Source(
        [str(item) for item in paths],
        json.loads(json.dumps(stored, default=list)),
        settled,
        reading.notes,
        reading.files,
    )
    return data
