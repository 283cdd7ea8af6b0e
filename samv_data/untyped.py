"""Data as it was read before columns had types. A search, a comparison or a run from then goes on with it."""

import json
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from samv_data.columns import IDENTIFIER
from samv_data.columns.inference import is_named_as_id, is_nearly_all_different
from samv_data.dataset import MultiViewData, stored_views, with_views, without_types
from samv_data.errors import InputError
from samv_data.files import reading_stored
from samv_data.identity import DIGEST_KEY, TYPES_KEY, digest
from samv_data.readers import load_views
from samv_data.view import View


def as_stored(data: MultiViewData, stored_identity: Mapping[str, Any]) -> MultiViewData:
    """The data with the treatment of columns that a stored record had: today's, or categories for all text.

    Files then lost the columns that looked like identifiers, and DataFrames did not. The record's hash shows which.
    """
    if TYPES_KEY in stored_identity:
        return data
    views = stored_views(data)
    whole = without_types(data, {name: _untyped(view, drops_identifiers=False) for name, view in views.items()})
    if not any(view.types for view in views.values()) or digest(whole) == stored_identity[DIGEST_KEY]:
        return whole
    from_files = {name: _untyped(view, drops_identifiers=True) for name, view in views.items()}
    return without_types(data, {name: view for name, view in from_files.items() if view.width} or stored_views(whole))


def as_recorded(data: MultiViewData, path: Path, *keys: str) -> MultiViewData:
    """`as_stored`, for the identity under these keys of a JSON file. With no such file, the data stays as it is."""
    if not path.is_file():
        return data
    with reading_stored(path, "Name a new folder."):
        stored = json.loads(path.read_bytes())
    try:
        identity = reduce(getitem, keys, stored)
        untyped = as_stored(data, identity)
        if TYPES_KEY in identity or digest(untyped) == identity[DIGEST_KEY] or not data.source:
            return untyped
    except (KeyError, TypeError):  # Whoever reads the whole file says what is wrong with it.
        return data
    # Fewer words meant a missing value then.
    with warnings.catch_warnings(action="ignore"), suppress(InputError):
        options: dict[str, Any] = {**data.source.options, "hints": {"untyped": True}}
        read_again = load_views(data.source.paths, **options)
        if len(read_again) == len(data):
            return as_stored(with_views(data, stored_views(read_again)), identity)
    return untyped


def _untyped(view: View, drops_identifiers: bool) -> View:
    if view.types:
        view = view.take_columns([i for i in range(view.width) if not (drops_identifiers and _was_dropped(view, i))])
    return replace(view, types={}, precise={})


def _was_dropped(view: View, position: int) -> bool:
    name = view.name_of(position)
    if view.types.get(name) not in (IDENTIFIER, "date", "text"):
        return False
    cells = view.column(position)
    return is_named_as_id(cells) or (name in view.categories and is_nearly_all_different(cells))
