"""One table that holds the columns of several views."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from samv_data.frames import as_pandas
from samv_data.schema import Schema, TableLayout


def split_wide_table(schema: Schema, x: Any) -> dict[str, Any]:
    """The schema's views in `x`, by their columns' names or else by position. Empty if `x` is no such table."""
    table = as_pandas(x)
    if isinstance(table, pd.DataFrame) and _columns_tell_views(schema):
        return _split_by_name(schema, table)
    is_table = isinstance(table, pd.DataFrame | np.ndarray) or scipy.sparse.issparse(table)
    if schema.table is not None and is_table and table.shape[1:] == (schema.table.width,):
        return split_by_position(table, schema.table)
    return {}


def split_by_position(table: Any, layout: TableLayout) -> dict[str, Any]:
    if scipy.sparse.issparse(table):
        table = table.tocsr()
    cells = table.iloc if isinstance(table, pd.DataFrame) else table
    return {view: cells[:, positions] for view, positions in layout.positions.items()}


def _columns_tell_views(schema: Schema) -> bool:
    """Views that were given apart may share names, such as those of genes. Either one's table would then fit both."""
    if not all(view.kind == "table" and view.columns for view in schema.views):
        return False
    columns = [column for view in schema.views for column in view.columns or ()]
    return schema.table is not None or (len(schema.views) > 1 and len(set(columns)) == len(columns))


def _split_by_name(schema: Schema, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A view of which the table has no column is left out. Columns of no view, such as the label, are ignored."""
    names = table.columns.map(str)
    is_in_view = {view.name: names.isin(view.columns or ()) for view in schema.views}
    return {view: table.loc[:, is_used] for view, is_used in is_in_view.items() if is_used.any()}
