"""Which views get quantile bins. They are also the views that the teacher's boosted trees read."""

from collections.abc import Mapping

import numpy as np

from samv_data.schema import Schema, ViewSchema
from samv_data.statistics import ColumnStatistics
from samv_data.view import View
from samv_keras.model.config import NetworkConfig

FINE_BINS = 48
COARSE_BINS = 6
MIN_ROWS = 500  # With fewer, thresholds cannot be told from noise.
MAX_COLUMNS = 100
MAX_COLUMNS_TIMES_OUTPUTS = 600  # Boosting's time grows with both.
ROWS_FOR_COARSE_BINS = range(3001, 50_001)  # With more, fine-tuning on the labels serves, and bins would slow it.
MAX_COLUMNS_FOR_COARSE_BINS = 300
MAX_OUTPUTS_FOR_COARSE_BINS = 30
EXAMINED_ROWS = 2000
FEW_VALUES = 12
MIN_SHARE_WITH_FEW_VALUES = 0.25
MIN_RATIO_OF_DEVIATIONS = 20.0


def default_bins(
    schema: Schema, views: Mapping[str, View], statistics: Mapping[str, ColumnStatistics], candidates: list[str]
) -> dict[str, int]:
    """The number of bins of each view among the `candidates` that gets any.

    The columns of a descriptor, such as a histogram, are alike and act together, which suits kernels. Those of a
    clinical or a business table each have their own meaning, and often act through thresholds. So narrow views get
    fine bins if most of their columns are in such mixed tables. With many rows and few columns, trees and ranks help
    with descriptors too, and every view gets coarse bins.
    """
    narrow = views_for_fine_bins(schema, candidates)
    n_rows = len(next(iter(views.values())))
    if narrow and n_rows >= MIN_ROWS:
        n_mixed = sum(view.width for view in narrow if _is_mixed(view, views[view.name], statistics[view.name]))
        if 2 * n_mixed >= sum(view.width for view in narrow):
            return {view.name: FINE_BINS for view in narrow}
    has_few_columns = sum(view.width for view in schema.views) <= MAX_COLUMNS_FOR_COARSE_BINS
    is_affordable = has_few_columns and _count_outputs(schema) <= MAX_OUTPUTS_FOR_COARSE_BINS
    if n_rows in ROWS_FOR_COARSE_BINS and is_affordable and candidates == schema.names:
        return dict.fromkeys(candidates, COARSE_BINS)
    return {}


def views_for_fine_bins(schema: Schema, candidates: list[str]) -> list[ViewSchema]:
    """The narrow views among the `candidates`, or none if boosting on them would take too long."""
    narrow = [view for view in schema.views if view.name in candidates and view.width <= MAX_COLUMNS]
    return narrow if sum(view.width for view in narrow) * _count_outputs(schema) <= MAX_COLUMNS_TIMES_OUTPUTS else []


def has_coarse_bins(config: NetworkConfig, schema: Schema) -> bool:
    """Whether some view has bins, and none has fine ones. The config must be a resolved one."""
    return 0 < max(config.per_view("bins", schema.names).values()) <= COARSE_BINS


def _count_outputs(schema: Schema) -> int:
    return sum(target.n_outputs for target in schema.task.targets)


def _is_mixed(schema: ViewSchema, view: View, statistics: ColumnStatistics) -> bool:
    """Whether the table has categories or dates, many columns with few values, or columns in different units."""
    if schema.categories or schema.encodings:
        return True
    cells = view.dense(np.flatnonzero(view.present)[:EXAMINED_ROWS])
    if np.mean([len(np.unique(column)) <= FEW_VALUES for column in cells.T]) >= MIN_SHARE_WITH_FEW_VALUES:
        return True
    small, large = np.quantile(statistics.deviation, [0.1, 0.9])
    return bool(large >= MIN_RATIO_OF_DEVIATIONS * small)
