"""Makes the views from the tables and arrays that remain once the roles are assigned."""

from collections.abc import Mapping
from dataclasses import replace

from samv_data.errors import InputError, quoted, unknown_name
from samv_data.names import suggests, suggests_role
from samv_data.readers import masks
from samv_data.readers.arrays import choose_views, oriented_views
from samv_data.readers.candidates import describes_samples
from samv_data.readers.named_array import NamedArray
from samv_data.readers.reading import NONE, Reading
from samv_data.readers.roles import Roles
from samv_data.readers.tables.encoding import table_view
from samv_data.readers.tables.table import Table
from samv_data.readers.tables.wide import split_wide
from samv_data.readers.vectors import Vector
from samv_data.view import View


def feature_tables(tables: list[Table], roles: Roles, is_only_entry: bool, reading: Reading) -> list[Table]:
    """The tables without their labels, groups and split. A table that only describes the samples is left out."""
    assigned = [vector for role, copies in roles.items() for vector in copies if not _stays_feature(role, vector)]
    label_is_named_as_one = any(vector.any_name_suggests("label") for vector in roles["label"])
    kept = []
    for table in tables:
        role_columns = {vector.column for vector in assigned if vector.container is table and vector.column is not None}
        features = table.drop_columns(role_columns)
        if not features.width:
            continue
        is_annotation = not is_only_entry and describes_samples(table, reading)
        if table.width == 1:  # A lone column of classes is a view only beside labels that are named as such.
            is_named_for_role = suggests_role(table.name) or suggests_role(table.column_names[0])
            is_annotation = is_annotation and (is_named_for_role or not label_is_named_as_one)
        elif role_columns and len(tables) > 1 and not features.is_numeric.any():
            is_annotation = True

        if is_annotation and not reading.model_view(table.name) and not reading.lists_view(table.name):
            reading.note(
                f"{table.origin} describes the samples, and {quoted(features.column_names)} is left out. --views names"
                " the views."
            )
        else:
            kept.append(features)
    return kept


def _stays_feature(role: str, vector: Vector) -> bool:
    """A date that gives the order still has a weekday and an hour to learn from."""
    return role == "order" and vector.is_text and not vector.stands_apart


def known_tables(tables: list[Table], reading: Reading) -> list[Table]:
    """For a model, the tables that are named after one of its views, or that hold some of its columns."""
    model_columns = {column for view in reading.model_views for column in view.columns or ()}
    widths = {table.name: table.width for table in tables if model_columns.isdisjoint(table.column_names)}
    unknown = _unknown_views(widths, [table.name for table in tables], reading)
    return [table for table in tables if table.name not in unknown]


def known_views(views: dict[str, View], reading: Reading) -> dict[str, View]:
    """For a model, the views that it knows, or that could be one of its own under another name."""
    unknown = _unknown_views({name: view.width for name, view in views.items()}, list(views), reading)
    return {name: view for name, view in views.items() if name not in unknown}


def _unknown_views(widths: dict[str, int], given: list[str], reading: Reading) -> list[str]:
    unknown = reading.schema.unknown_views(widths, given) if reading.schema else []
    if unknown:
        reading.note(f"The model does not know the view {quoted(unknown)}, which is left out.")
    return unknown


def feature_arrays(arrays: list[NamedArray], roles: Roles, reading: Reading) -> list[NamedArray]:
    """The arrays that may be views: matrices, and vectors that are plainly views of one column."""
    assigned = {vector.container for copies in roles.values() for vector in copies}
    arrays = [array for array in arrays if array not in assigned and array.is_numeric]
    matrix_families = {array.family for array in arrays if not array.is_vector}
    kept = []
    for array in arrays:
        is_asked_for = (
            reading.lists_view(array.name) or array.name in reading.known_widths or array.name == reading.mask
        )
        looks_like_view = not array.is_vector or _has_fractions(array) or array.family in matrix_families
        if is_asked_for or (looks_like_view and not suggests("label", array.variable)):
            kept.append(array)
        else:
            reading.note(f"The array {array.variable!r} is not used.")
    return kept


def _has_fractions(vector: NamedArray) -> bool:
    return vector.values.dtype.kind == "f" and bool((vector.values % 1 > 0).any())


def split_if_wide(tables: list[Table], arrays: list[NamedArray], reading: Reading) -> list[Table]:
    """A table that holds all the features may hold several views."""
    if len(tables) == 1 and not arrays:
        return split_wide(tables[0], reading)
    if isinstance(reading.views, Mapping):
        raise InputError("A map of columns in --views is for one wide table. Here, list the views by name.")
    return tables


def table_views(tables: list[Table], reading: Reading) -> dict[str, View]:
    views = {}
    for table in tables:
        if not reading.views or reading.lists_view(table.name):
            view = table_view(table, reading)
            if view:
                views[table.name] = view
    return views


def array_views(arrays: list[NamedArray], sample_count: int, reading: Reading) -> dict[str, View]:
    """The views among arrays that share their samples. One of the arrays may be a mask of absent views."""
    if reading.mask != NONE:
        for array in arrays:
            other_arrays = [other for other in arrays if other is not array]
            if masks.may_be_mask(array, other_arrays, sample_count, reading):
                trial = replace(reading)  # It has notes of its own, which count only if this array is the mask.
                views = masks.apply_mask(array, _unmasked_views(other_arrays, sample_count, trial), reading)
                if views:
                    for note in trial.notes:
                        reading.note(note)
                    return views
        if reading.mask is not None:
            raise unknown_name("mask", reading.mask, [array.name for array in arrays])
    return _unmasked_views(arrays, sample_count, reading)


def _unmasked_views(arrays: list[NamedArray], sample_count: int, reading: Reading) -> dict[str, View]:
    return oriented_views(choose_views(arrays, sample_count, reading), sample_count, reading)
