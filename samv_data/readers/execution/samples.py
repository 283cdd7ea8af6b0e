"""Brings the inputs of one part to the same samples: one spelling for each id, and a patient's row for each sample."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted, unknown_name
from samv_data.readers.execution.contents import Contents
from samv_data.readers.formats import Entry
from samv_data.readers.plan import BY_PREFIX, InputPlan, TablePlan
from samv_data.readers.reading import Reading
from samv_data.readers.sample_ids import positions_in, positions_of_prefixes, respelled, respellings
from samv_data.readers.tables.table import Table

Entries = dict[InputPlan, Entry]


def align_samples(inputs: Sequence[InputPlan], contents: Contents, reading: Reading, matches_loosely: bool) -> Entries:
    """Each input's table, with one row a sample, or its array."""
    entries = {
        each: contents.arranged(each) if isinstance(each, TablePlan) else contents.entry(each) for each in inputs
    }
    if matches_loosely:
        entries = with_one_spelling(entries, reading)
    for plan, table in entries.items():
        if isinstance(plan, TablePlan) and isinstance(table, Table):
            if plan.patients:
                entries[plan] = _for_each_sample(table, plan.patients, entries)
            elif table.ids is None:
                entries[plan] = table.take_rows(sample_rows(table, plan.rows))
    return entries


def with_one_spelling(entries: Entries, reading: Reading) -> Entries:
    """The spelling of a matrix wins, since predictions may go back to it, and then that of the first view."""

    def precedence(plan: InputPlan) -> tuple[bool, bool]:
        return isinstance(plan, TablePlan), not plan.views

    indexes = [ids for plan in sorted(entries, key=precedence) if (ids := entries[plan].ids) is not None]
    spellings = respellings(indexes)
    if not spellings:
        return entries
    return {
        plan: entry if entry.ids is None else replace(entry, ids=respelled(entry.ids, spellings))
        for plan, entry in entries.items()
    }


def sample_rows(table: Table, sample_count: int | None) -> np.ndarray:
    """A mask of the rows that are samples, in a table with no ids. By default, those that are not blank."""
    positions = np.arange(len(table))
    if sample_count is None:
        return ~table.is_blank
    blank_rows_fill_the_count = table.filled_row_count < sample_count <= len(table)
    if blank_rows_fill_the_count and table.is_blank[sample_count:].all():
        return positions < sample_count
    has_one_row_too_many = table.filled_row_count == sample_count + 1
    if has_one_row_too_many and table.width == 1 and not table.has_header and table.numbers[0, 0] == 0:
        return ~table.is_blank & (positions > 0)  # pandas heads an unnamed Series with 0.
    return ~table.is_blank


def _for_each_sample(table: Table, link: str, entries: Entries) -> Table:
    """A table of patients, with its row repeated for each of a patient's samples."""
    if table.ids is None:
        raise InputError(f'{table.origin} is planned as a table of patients, and so needs an "id".')
    about_samples = {plan: entry for plan, entry in entries.items() if not getattr(plan, "patients", None)}
    ids_by_name = {plan.name: entry.ids for plan, entry in about_samples.items() if entry.ids is not None}
    if link == BY_PREFIX:
        _refuse_disjoint(
            {plan.name: ids_by_name[plan.name] for plan in entries if plan.views and plan.name in ids_by_name}
        )
        samples = pd.Index([], dtype="str").append(list(ids_by_name.values())).unique()
        rows = positions_of_prefixes(table.ids, samples)
    else:
        samples, patients = _linking_column(link, about_samples)
        rows = positions_in(table.ids, pd.Series(patients).fillna(""))
    if (rows < 0).all():
        raise InputError(f"No sample belongs to a patient of {table.origin}, such as {quoted(table.ids[:3])}.")
    table = replace(table, patients=table.ids.to_numpy(object)).take_rows(rows[rows >= 0])
    return replace(table, ids=samples[rows >= 0])


def _linking_column(link: str, entries: Entries) -> tuple[pd.Index, np.ndarray]:
    for plan, table in entries.items():
        if isinstance(table, Table) and table.ids is not None and link.startswith(f"{plan.name}:"):
            return table.ids, table.column_text(table.position_of(link.removeprefix(f"{plan.name}:")))
    raise unknown_name("value for patients,", link, [BY_PREFIX, *(f"{plan.name}:COLUMN" for plan in entries)])


def _refuse_disjoint(ids_by_name: Mapping[str, pd.Index]) -> None:
    """Each assay of a sample may have a barcode of its own. All would find their patient, and none the other views."""
    for name, ids in ids_by_name.items():
        others = [other_ids for other, other_ids in ids_by_name.items() if other != name]
        if others and not any(ids.isin(other_ids).any() for other_ids in others):
            raise InputError(
                f"The ids of {name!r} ({ids[0]!r}, ...) match no other view's ({others[0][0]!r}, ...). If they differ"
                ' only in their ends, write a plan with --plan, and give each an "id_pattern" such as "(.{15}).*".'
            )
