"""Which views get quantile bins. They are also the views that the teacher's boosted trees read."""

from collections.abc import Mapping

import numpy as np

from samv_data.schema import Schema, ViewSchema
from samv_data.statistics import ColumnStatistics
from samv_data.view import View

DEFAULT_BINS = 48
MIN_ROWS = 500  # With fewer, thresholds cannot be told from noise.
MAX_COLUMNS = 100
MAX_COLUMNS_TIMES_OUTPUTS = 600  # Boosting's time grows with both.
EXAMINED_ROWS = 2000
FEW_VALUES = 12
MIN_SHARE_WITH_FEW_VALUES = 0.25
MIN_RATIO_OF_DEVIATIONS = 20.0


def views_to_bin(
    schema: Schema, views: Mapping[str, View], statistics: Mapping[str, ColumnStatistics], candidates: list[str]
) -> list[str]:
    """The narrow views among the `candidates`, if most of their columns are in mixed tables. Otherwise none.

    The columns of a descriptor, such as a histogram, are alike and act together, which suits kernels. Those of a
    clinical or a business table each have their own meaning, and often act through thresholds.
    """
    narrow = [view for view in schema.views if view.name in candidates and view.width <= MAX_COLUMNS]
    n_columns = sum(view.width for view in narrow)
    n_outputs = sum(target.n_outputs for target in schema.task.targets)
    if len(next(iter(views.values()))) < MIN_ROWS or n_columns * n_outputs > MAX_COLUMNS_TIMES_OUTPUTS:
        return []
    n_mixed = sum(view.width for view in narrow if _is_mixed(view, views[view.name], statistics[view.name]))
    return [view.name for view in narrow] if 2 * n_mixed >= n_columns else []


def _is_mixed(schema: ViewSchema, view: View, statistics: ColumnStatistics) -> bool:
    """Whether the table has categories or dates, many columns with few values, or columns in different units."""
    if schema.categories or schema.encodings:
        return True
    cells = view.dense(np.flatnonzero(view.present)[:EXAMINED_ROWS])
    if np.mean([len(np.unique(column)) <= FEW_VALUES for column in cells.T]) >= MIN_SHARE_WITH_FEW_VALUES:
        return True
    small, large = np.quantile(statistics.deviation, [0.1, 0.9])
    return bool(large >= MIN_RATIO_OF_DEVIATIONS * small)
