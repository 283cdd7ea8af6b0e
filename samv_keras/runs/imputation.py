"""Estimating the columns that a cohort lacks from those that it has, by a factor model of the training rows.

The network alone would take each at its mean, and lose what the other columns say about it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from samv_data.files import reading_stored
from samv_data.read_counts import size_factors
from samv_data.schema import ViewSchema
from samv_data.view import View
from samv_keras.layers.scaling import MAX_Z_SCORE, Z_SCORE_SCALINGS, ViewScaling
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import Rows
from samv_keras.runs import folder as files

MAX_FACTORS = 64
MAX_ROWS = 2000
MIN_OWN_VARIANCE = 0.1  # The share of a column's variance that the factors are never trusted to explain.

Loadings = Mapping[str, np.ndarray]  # By the view's input name, (inputs, factors).


def write_loadings(model: SAMVModel, train: Rows, folder: Path) -> None:
    """The leading principal components of each table with named columns of z-scores. They hold no row."""
    from sklearn.utils.extmath import randomized_svd  # Slow to import.

    loadings = {}
    for schema in model.schema.views:
        scaling, view = model.scaling_of(schema.name), train.views[schema.name]
        rows = np.random.default_rng(0).permutation(np.flatnonzero(view.present))[:MAX_ROWS]
        n_factors = min(MAX_FACTORS, len(rows) // 2, schema.n_columns - 1)
        if schema.kind == "table" and schema.columns and scaling.kind in Z_SCORE_SCALINGS and n_factors:
            _, sizes, axes = randomized_svd(_z_scores(schema, scaling, view.take(rows)), n_factors, random_state=0)
            loadings[f"view_{schema.input}"] = (axes.T * sizes / np.sqrt(len(rows))).astype("float16")
    np.savez(folder / files.LOADINGS, **loadings)


def read_loadings(folder: Path) -> Loadings:
    """A run of an earlier release has none."""
    if not (path := folder / files.LOADINGS).exists():
        return {}
    with reading_stored(path, files.IF_DAMAGED), np.load(path) as arrays:
        return {name.removeprefix("view_"): arrays[name].astype("float64") for name in arrays.files}


def with_estimated_columns(
    model: SAMVModel, loadings: Loadings, rows: Rows, lacking: Mapping[str, Sequence[str]]
) -> Rows:
    """The rows with the `lacking` columns of each view filled in, wherever the view is present."""
    views = dict(rows.views)
    for schema in model.schema.views:
        if schema.name not in lacking or schema.kind != "table":
            continue
        scaling, view = model.scaling_of(schema.name), views[schema.name]
        is_lacking = pd.Index(schema.feature_names).isin(lacking[schema.name])[schema.column_of_input]
        if scaling.kind == "counts":
            views[schema.name] = _stretched(scaling, view, is_lacking)
        elif schema.input in loadings:
            views[schema.name] = _filled(schema, scaling, loadings[schema.input], view, is_lacking)
    return replace(rows, views=views)


def _stretched(scaling: ViewScaling, view: View, is_lacking: np.ndarray) -> View:
    """Sparse counts get zeros, since a little of every word is like no real row. The others make up the total."""
    means = np.abs(scaling.mean.numpy())
    gain = means.sum() / means[~is_lacking].sum() if means[~is_lacking].any() else 1
    return View(np.where(is_lacking & view.present[:, None], 0, view.dense() * gain), view.present)


def _filled(schema: ViewSchema, scaling: ViewScaling, loadings: np.ndarray, view: View, is_lacking: np.ndarray) -> View:
    """Each lacking z-score is its expectation under the factor model, given the others."""
    own_variance = (1 - np.square(loadings).sum(axis=1, keepdims=True)).clip(MIN_OWN_VARIANCE)
    weighted = loadings / own_variance * ~is_lacking[:, None]
    precision = np.eye(loadings.shape[1]) + loadings.T @ weighted
    factors = np.linalg.solve(precision, (_z_scores(schema, scaling, view) @ weighted).T).T

    tails, factor = scaling.tails, _factor_of_numbers(schema, scaling)
    deviations = np.divide(1, factor, out=np.zeros_like(factor), where=factor > 0)
    estimates = tails.expand(tails.compress(scaling.mean.numpy().astype("float64")) + factors @ loadings.T * deviations)
    values = view.dense()
    if scaling.kind == "log_cpm":
        estimates = np.expm1(estimates.clip(0)) * size_factors(values, scaling.mean_counts.numpy())
    is_filled = is_lacking & (factor > 0) & view.present[:, None]
    return View(np.where(is_filled, estimates.astype("float32"), values), view.present)


def _z_scores(schema: ViewSchema, scaling: ViewScaling, view: View) -> np.ndarray:
    tails = scaling.tails
    centred = tails.tame(scaling.normalised(view).dense()) - tails.compress(scaling.mean.numpy().astype("float64"))
    return np.nan_to_num(centred * _factor_of_numbers(schema, scaling)).clip(-MAX_Z_SCORE, MAX_Z_SCORE)


def _factor_of_numbers(schema: ViewSchema, scaling: ViewScaling) -> np.ndarray:
    """Zero for categories, dates, texts and the columns that the model does not read."""
    return scaling.factor.numpy().astype("float64") * ~schema.inputs_of_type("date", "text")
