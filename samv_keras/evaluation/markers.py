"""markers.csv: how each feature goes with each class or target, and what the model gains by it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData
from samv_keras.evaluation.explanation import stability_of
from samv_keras.evaluation.importance import Importance
from samv_keras.evaluation.marker_values import MarkerValues, marker_values
from samv_keras.model.model import SAMVModel

MARKER_COLUMNS = ["view", "feature", "class", "direction", "importance", "stability", "q", "correlation"]
MAX_Q = 0.1  # Of the markers that are printed and plotted.
MIN_PERMUTATIONS = 199
MAX_PERMUTATIONS = 1999
MAX_PRODUCTS = 4e9
MAX_NULL_VALUES = 1e7


def find_markers(model: SAMVModel, data: MultiViewData, importances: Sequence[Importance]) -> pd.DataFrame:
    """One row for each feature and output. The tests read the labelled `data`, and `importances` are held-out."""
    outputs = model.head.target.output_names[: model.head.n_marker_outputs]
    n_tests = len(outputs) * sum(view.width for view in model.schema.views)
    rng = np.random.default_rng(model.config.seed)
    tables = []
    for view in marker_values(model, data):
        affordable = min(MAX_PRODUCTS / n_tests / len(view.rows), MAX_NULL_VALUES / max(n_tests, len(view.rows)))
        n_permutations = int(np.clip(affordable, MIN_PERMUTATIONS, MAX_PERMUTATIONS))
        correlations, p = _test_features(view, data, len(outputs), n_permutations, rng)
        position = model.schema.names.index(view.view.name)
        by_fold = np.array([importance.features[position].by_output for importance in importances])
        for output, name in enumerate(outputs):
            gains = pd.DataFrame(by_fold[:, output].T).dropna(axis=1, how="all")
            table = {
                "view": view.view.name,
                "feature": view.names,
                "class": str(name),
                "direction": np.where(correlations[output] > 0, "up", "down"),
                "importance": gains.mean(axis=1).to_numpy("float32")[view.columns],
                "stability": stability_of(gains).to_numpy("float32")[view.columns],
                "correlation": correlations[output],
            }
            tables.append(pd.DataFrame(table | {"p": p[output], "output": output}))
    if not tables:
        return pd.DataFrame(columns=MARKER_COLUMNS)
    markers = pd.concat(tables, ignore_index=True)
    markers["q"] = _q_values(markers["p"], markers["view"]).astype("float32")
    return markers.sort_values(["output", "q", "importance"], ascending=[True, True, False], ignore_index=True)[
        MARKER_COLUMNS
    ]


def top_markers(markers: pd.DataFrame, count: int) -> pd.DataFrame:
    """The most important markers, each with its row for one class, in which it is up if it can be.

    The classes take turns.
    """
    called = markers[markers["q"] < MAX_Q].sort_values("importance", ascending=False, kind="stable")
    in_turns = called.iloc[np.argsort(called.groupby("class").cumcount().to_numpy(), kind="stable")]
    up_first = called.sort_values("direction", ascending=False, kind="stable").drop_duplicates(["view", "feature"])
    return in_turns[["view", "feature"]].drop_duplicates().head(count).merge(up_first)


def _test_features(
    view: MarkerValues, data: MultiViewData, n_outputs: int, n_permutations: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rank correlations (outputs, features), and their two-sided p-values.

    The permutations of a view's features are pooled, as in Storey and Tibshirani (2003), which resolves small p-values
    with few of them. A normal approximation would be far too small for a rare class or a column of mostly zeros.
    """
    units, contrasts, values = view.ranked(data)
    contrasts = contrasts[:, :n_outputs]
    orders = units.permutations(n_permutations, rng)
    p = []
    for labels in contrasts.T:
        sizes = np.abs(labels[orders] @ values)
        p.append(1 - np.searchsorted(np.sort(sizes, axis=None), sizes[0] - 1e-6) / sizes.size)
    return contrasts.T @ values, np.array(p)


def _q_values(p: pd.Series, views: pd.Series) -> np.ndarray:
    """Benjamini and Hochberg's, weighted so that every view has the same share of the false discoveries.

    A few clinical columns then need not pay for thousands of genes (Genovese, Roeder and Wasserman, 2006).
    """
    weights = len(p) / views.nunique() / views.map(views.value_counts())
    weighted = (p / weights).to_numpy()
    order = np.argsort(weighted)
    q = np.empty(len(p))
    q[order] = np.minimum.accumulate((weighted[order] * len(p) / np.arange(1, len(p) + 1))[::-1])[::-1]
    return np.maximum(q, p.to_numpy()).clip(max=1)
