"""Each view as a table of plain numbers, one column a possible marker."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from samv_data.dataset import MultiViewData, labels_of, split_groups
from samv_data.schema import ViewSchema
from samv_data.view import View
from samv_keras.evaluation.permutation import Units
from samv_keras.layers.scaling import ViewScaling
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import input_rows

MIN_ROWS = 500
MAX_ROWS = 5000
MAX_CELLS = 2**26


@dataclass(frozen=True, eq=False)
class MarkerValues:
    """One view. Counts are corrected for depth, a category is an indicator, and a channel is its mean over a sample.

    Attributes:
        names: That of each column of `values`. A category's is COLUMN=CATEGORY.
        columns: The position of the view's column that each comes from. Tokens and free text give none.
        rows: The positions of the samples in `values`, which all have the view.
    """

    view: ViewSchema
    names: np.ndarray
    columns: np.ndarray
    rows: np.ndarray
    values: np.ndarray

    def ranked(self, data: MultiViewData) -> tuple[Units, np.ndarray, np.ndarray]:
        """The units of these labelled samples, and the `Units.ranks` of their contrasts and of their values."""
        contrasts = data.task.first.contrasts(data.task.split(labels_of(data))[0][self.rows])
        groups, batches = (None if each is None else each[self.rows] for each in (split_groups(data), data.batches))
        units = Units.of(contrasts, groups, batches)
        return units, units.ranks(contrasts, data.task.first.ranks_contrasts), units.ranks(self.values)


def marker_values(model: SAMVModel, data: MultiViewData) -> Iterator[MarkerValues]:
    """Those of each view that has any. Of many samples, each view takes the first in the same random order."""
    order = np.random.default_rng(0).permutation(len(data))
    for schema, view in zip(model.schema.views, input_rows(model.schema, data).views.values(), strict=True):
        rows = order[view.present[order]][: np.clip(MAX_CELLS // view.cells, MIN_ROWS, MAX_ROWS)]
        is_number = ~(schema.is_categorical | schema.inputs_of_type("text"))[: schema.n_columns]
        if schema.kind == "tokens" or not len(rows) or not (is_number.any() or schema.category_counts):
            continue
        values, all_names = _numbers(view.take(rows), model.scaling_of(schema.name)), schema.feature_names
        columns = np.flatnonzero(is_number).tolist()
        names, blocks = [all_names[column] for column in columns], [values[:, columns]]
        for column in schema.category_counts:
            categories, codes = schema.categories[all_names[column]], values[:, [column]]
            blocks.append(np.where(np.isnan(codes), codes, codes == np.arange(len(categories))))
            names += [f"{all_names[column]}={category}" for category in categories]
            columns += [column] * len(categories)
        yield MarkerValues(schema, np.array(names, object), np.array(columns, int), rows, np.hstack(blocks))


def _numbers(view: View, scaling: ViewScaling) -> np.ndarray:
    values = scaling.normalised(view).dense()
    if scaling.kind == "counts":
        return values / np.nansum(np.abs(values), axis=1, keepdims=True).clip(1e-30)
    if view.kind == "table":
        return values
    with warnings.catch_warnings(action="ignore"):  # A sample may lack a channel.
        return np.nanmean(values, axis=tuple(range(1, values.ndim - 1)))
