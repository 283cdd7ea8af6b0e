"""What scikit-learn hands an estimator, as views."""

import fnmatch
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd
import scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from samv_data.annotated import is_annotated
from samv_data.dataset import MultiViewData, Views
from samv_data.errors import InputError, quoted, unknown_name
from samv_data.frames import as_pandas
from samv_data.ragged import NESTED
from samv_data.schema import TableLayout
from samv_data.wide_table import split_by_position

EstimatorInput: TypeAlias = MultiViewData | Views | pd.DataFrame | scipy.sparse.sparray | npt.ArrayLike
ColumnChoice = slice | str | int | Iterable[str | int]  # A name may be a pattern, such as "rna_*".


def as_views(estimator: BaseEstimator, X: Any, fitting: bool) -> Any:
    """Views as they are, or one table cut up by `estimator.views`. A DataFrame's columns are matched by name."""
    if not is_one_table(X):
        return X
    table = _validated_table(estimator, as_pandas(X), fitting)
    return split_by_position(table, table_layout(estimator, table.shape[1]))


def is_one_table(X: object) -> bool:
    return not (_holds_views(X) or is_annotated(X))


def table_layout(estimator: BaseEstimator, width: int) -> TableLayout:
    """Where `estimator.views` puts each view in a table of this width."""
    if not isinstance(estimator.views, Mapping | None):
        raise InputError(f'Expected views such as {{"rna": "rna_*", "clinic": [0, 1]}}, not {estimator.views!r}.')
    names = list(getattr(estimator, "feature_names_in_", []))
    choices = estimator.views or {"view1": slice(None)}
    return TableLayout(width, {str(view): _positions(view, choice, names, width) for view, choice in choices.items()})


def _holds_views(X: object) -> bool:
    if isinstance(X, list | tuple):
        return any(_is_view(item) for item in X)
    return isinstance(X, Mapping | MultiViewData) and not scipy.sparse.issparse(X)  # A DOK matrix is a dict.


def _is_view(item: object) -> bool:
    """Whether an item of a list is a view, and not a row of one table."""
    if len(getattr(item, "shape", ())) > 1:
        return True
    return isinstance(item, list | tuple | np.ndarray) and any(isinstance(sample, NESTED) for sample in item[:100])


def _validated_table(estimator: BaseEstimator, X: Any, fitting: bool) -> Any:
    if not isinstance(X, pd.DataFrame):
        return validate_data(estimator, X, reset=fitting, accept_sparse="csr", ensure_all_finite="allow-nan")
    if not fitting and hasattr(estimator, "feature_names_in_"):
        if missing := [name for name in estimator.feature_names_in_ if name not in X.columns]:
            raise InputError(f"X lacks the column {quoted(missing)}, which fit was given.")
        X = X[estimator.feature_names_in_]
    return validate_data(estimator, X, reset=fitting, skip_check_array=True).reset_index(drop=True)


def _positions(view: str, choice: ColumnChoice, names: list[str], width: int) -> list[int]:
    if isinstance(choice, slice):
        return list(range(width)[choice])
    position_of = {name: position for position, name in enumerate(names)}
    positions = []
    for column in np.atleast_1d(np.asarray(choice, object)):
        if isinstance(column, str):
            matches = [column] if column in position_of else fnmatch.filter(names, column)
            if not matches:
                known = names or ["positions, since X has no column names"]
                raise unknown_name(f"column of view {view!r}", column, known)
            positions += [position_of[name] for name in matches]
        elif isinstance(column, bool | np.bool_) or column not in range(-width, width):
            raise InputError(f"View {view!r} names the column {column!r}, but X has the positions 0 to {width - 1}.")
        else:
            positions.append(int(column) % width)
    return positions
