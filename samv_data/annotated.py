"""AnnData and MuData objects. They are told by their attributes, so neither library is imported."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd
import scipy.sparse

from samv_data.errors import InputError, unknown_name
from samv_data.names import numbered_repeats
from samv_data.view import View, checked_view

MAIN_MATRIX = "X"  # The view of an AnnData object. Those of a MuData object are named after its modalities.


class Annotated(Protocol):
    """An AnnData or a MuData object."""

    @property
    def obs(self) -> pd.DataFrame: ...
    @property
    def var(self) -> pd.DataFrame: ...
    @property
    def obsm(self) -> Any: ...
    @property
    def X(self) -> Any: ...


def is_annotated(value: object) -> bool:
    return all(hasattr(type(value), attribute) for attribute in ("obs_names", "var_names", "obsm"))


def is_multimodal(data: Annotated) -> bool:
    return getattr(data, "mod", None) is not None


def modalities(data: Annotated) -> Mapping[str, Annotated]:
    """An AnnData object is its own only modality, with an empty name."""
    by_name = getattr(data, "mod", None)
    return {"": data} if by_name is None else by_name


def in_memory(matrix: Any) -> np.ndarray | scipy.sparse.sparray:
    """The values of a matrix that may be backed by a file. A sparse one stays sparse."""
    if hasattr(matrix, "to_memory"):
        matrix = matrix.to_memory()
    return matrix if scipy.sparse.issparse(matrix) else np.asarray(matrix)


def views_of(data: Annotated) -> dict[str, View]:
    """Each modality's X with its column names, and with a row for each row of `data.obs`."""
    views = {}
    for modality_name, modality in modalities(data).items():
        name = modality_name or MAIN_MATRIX
        if modality.X is None:
            raise InputError(f"{name!r} has no matrix. To use a layer, call load_views(data, views=[NAME]).")
        view = checked_view(name, in_memory(modality.X), tuple(numbered_repeats(map(str, modality.var.index))))
        if not modality.obs.index.equals(data.obs.index):
            if not modality.obs.index.is_unique:
                raise InputError(f"The obs_names of {name!r} repeat. Call obs_names_make_unique().")
            rows = modality.obs.index.get_indexer(data.obs.index)
            view = view.take(rows).hide(rows < 0)
        views[name] = view
    return views


def obs_column(data: Annotated, values: Any) -> Any:
    """The column of `obs` that `values` names, if it is a name. Otherwise the values, in the order of `obs`."""
    if isinstance(values, pd.Series | pd.DataFrame):
        is_by_id = values.index.is_unique and values.index.isin(data.obs.index).any()
        return (values.reindex(data.obs.index) if is_by_id else values).reset_index(drop=True)
    if not isinstance(values, str):
        return values
    for holder in (data, *modalities(data).values()):
        if values in holder.obs:
            return obs_column(data, holder.obs[values])
    raise unknown_name("column of obs", values, data.obs.columns)
