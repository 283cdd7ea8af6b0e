"""What scikit-learn hands an estimator, as views."""

import fnmatch
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.utils.validation import validate_data

from samv_data.dataset import MultiViewData, joint_labels, stored_views
from samv_data.errors import InputError, quoted, unknown_name
from samv_data.ragged import NESTED


def as_views(estimator: Any, X: Any, fitting: bool) -> Any:
    """Views as they are, or one table cut up by `estimator.views`. A DataFrame's columns are matched by name."""
    listing = isinstance(X, list | tuple) and any(len(getattr(item, "shape", ())) > 1 or _nested(item) for item in X)
    if listing or (isinstance(X, Mapping | MultiViewData) and not scipy.sparse.issparse(X)):  # A DOK matrix is a dict.
        return X
    if isinstance(X, pd.DataFrame):
        if not fitting and hasattr(estimator, "feature_names_in_"):
            if missing := [name for name in estimator.feature_names_in_ if name not in X.columns]:
                raise InputError(f"X lacks the column {quoted(missing)}, which fit was given.")
            X = X[estimator.feature_names_in_]
        X = validate_data(estimator, X, reset=fitting, skip_check_array=True).reset_index(drop=True)
    else:
        X = validate_data(estimator, X, reset=fitting, accept_sparse="csr", ensure_all_finite="allow-nan")
    if not isinstance(estimator.views, Mapping | None):
        raise InputError(f'Expected views such as {{"rna": "rna_*", "clinic": [0, 1]}}, not {estimator.views!r}.')
    names = list(getattr(estimator, "feature_names_in_", []))
    cells = X.iloc if isinstance(X, pd.DataFrame) else X
    wanted = estimator.views or {"view1": slice(None)}
    return {view: cells[:, _positions(view, columns, names, X.shape[1])] for view, columns in wanted.items()}


def _nested(item: Any) -> bool:
    """Whether this is a view that lists its samples, and not a row of one table."""
    return isinstance(item, list | tuple | np.ndarray) and any(isinstance(part, NESTED) for part in item[:100])


def _positions(view: str, columns: Any, names: list[str], width: int) -> list[int]:
    if isinstance(columns, slice):
        return list(range(width)[columns])
    position, found = {name: at for at, name in enumerate(names)}, []
    for column in np.atleast_1d(np.asarray(columns, object)):
        if isinstance(column, str):
            matches = [column] if column in position else fnmatch.filter(names, column)
            if not matches:
                raise unknown_name(
                    f"column of view {view!r}", column, names or ["positions, since X has no column names"]
                )
            found += [position[name] for name in matches]
        elif isinstance(column, bool | np.bool_) or column not in range(-width, width):
            raise InputError(f"View {view!r} names the column {column!r}, but X has the positions 0 to {width - 1}.")
        else:
            found.append(int(column) % width)
    return found


def stacked(first: MultiViewData, second: MultiViewData) -> MultiViewData:
    """The rows of both, with no ids. Rows that have no group are each a group of their own."""
    views, others = first.views, second.views
    if views.keys() != others.keys():
        raise InputError(f"To refit, the validation rows need the views {quoted(views)}, and no others.")
    for name, view in views.items():
        if isinstance(view, pd.DataFrame):
            views[name] = pd.concat([view, pd.DataFrame(others[name], columns=view.columns)], ignore_index=True)
        elif view.ndim != 2:  # Sample by sample, since the two may have their own padding, or nothing but None.
            samples = (
                sample if has else None
                for sample, has in zip(others[name], stored_views(second)[name].present, strict=True)
            )
            views[name] = np.fromiter([*view, *samples], object)
        else:
            views[name] = (scipy.sparse.vstack if scipy.sparse.issparse(view) else np.vstack)([view, others[name]])
    groups = None
    if first.groups is not None:
        own = [f"validation row {row}" for row in range(len(second))] if second.groups is None else second.groups
        groups = [str(group) for group in (*first.groups, *own)]
    return MultiViewData(views, joint_labels([first, second]), groups=groups, task=first.task.name)
