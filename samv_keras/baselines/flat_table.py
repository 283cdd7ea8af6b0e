"""Views as the one table of numbers that a scikit-learn estimator takes, with the network's own scaling."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import scipy.sparse
from keras import ops

from samv_data.dataset import MultiViewData
from samv_data.schema import ViewSchema
from samv_data.view import View
from samv_keras.layers.scaling import ViewScaling
from samv_keras.model.backbone import make_scalings
from samv_keras.model.fitting.batches import inference_batch_size
from samv_keras.model.plan import ModelPlan
from samv_keras.model.rows import input_rows

Matrix: TypeAlias = np.ndarray | scipy.sparse.csr_array

MAX_DENSE_CELLS = 2**26


def flat_tables(plan: ModelPlan, parts: Sequence[MultiViewData]) -> list[Matrix]:
    """Each part's scaled views side by side. The first part is the plan's training rows.

    Every view has the same share of a training row's mean squared norm, which is 1.
    """
    schema = plan.schema
    scalings = make_scalings(schema.views, plan.config)
    plan.adapt_scalings(scalings)
    rows = [input_rows(schema, part) for part in parts]
    n_cells = sum(map(len, rows)) * sum(view.vocabulary or view.width for view in schema.views)
    sparse = n_cells > MAX_DENSE_CELLS and any(view.sparse or view.kind == "tokens" for view in rows[0].views.values())
    block_size = inference_batch_size(rows[0])

    tables_by_part: list[list[Matrix]] = [[] for _ in parts]
    for view in schema.views:
        tables = [_view_table(view, scalings[view.name], part.views[view.name], block_size, sparse) for part in rows]
        norm = float(np.sqrt((tables[0] ** 2).sum() / len(rows[0]) * len(schema.views))) or 1.0
        for part_tables, table in zip(tables_by_part, tables, strict=True):
            part_tables.append(table / norm)
    return [scipy.sparse.hstack(tables) if sparse else np.hstack(tables) for tables in tables_by_part]


def _view_table(schema: ViewSchema, scaling: ViewScaling, view: View, block_size: int, sparse: bool) -> Matrix:
    blocks = []
    for start in range(0, len(view), block_size):
        scaled, is_filled = map(ops.convert_to_numpy, scaling(view.dense(slice(start, start + block_size))))
        block = _flatten(schema, scaled, is_filled)
        blocks.append(scipy.sparse.csr_array(block) if sparse else block)
    return scipy.sparse.vstack(blocks) if sparse else np.vstack(blocks)


def _flatten(schema: ViewSchema, scaled: np.ndarray, is_filled: np.ndarray) -> np.ndarray:
    """An image's pixels, the log of each token's count, or each channel's mean, deviation, minimum and maximum."""
    if schema.vocabulary is not None:
        codes = scaled[:, :, 0]
        is_known = is_filled & (codes >= 0)
        counts = np.zeros((len(scaled), schema.vocabulary), "float32")
        np.add.at(counts, (np.nonzero(is_known)[0], codes[is_known].astype(int)), 1)
        return np.log1p(counts)
    if schema.kind != "sequence":
        return scaled.reshape(len(scaled), -1)
    steps = np.ma.masked_array(scaled, np.broadcast_to(~is_filled[:, :, None], scaled.shape))
    return np.hstack([statistic(axis=1).filled(0) for statistic in (steps.mean, steps.std, steps.min, steps.max)])
