"""What the model reads. `explanation` is from `samv.explain`."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from samv_data.dataset import MultiViewData, has_label
from samv_data.errors import InputError, unknown_name
from samv_keras.evaluation.explanation import Explanation
from samv_keras.model.inference import predict_rows
from samv_keras.model.model import check_model
from samv_keras.model.rows import input_rows
from samv_keras.plots.drawing import Axes, axes, heat_map, legend, shown, shown_apart, some_rows
from samv_keras.tasks import METRICS

MOST_IN_A_LEGEND = 10
LONGEST_FEATURE = 30


def attention_map(explanation: Explanation, by: str = "hop", ax: Axes | None = None) -> Axes:
    """The mean attention to each view, by "hop" or by "class"."""
    tables = {"hop": explanation.attention, "class": explanation.attention_by_class}
    if by not in tables:
        raise unknown_name("value for by", by, tables)
    if (table := tables[by]) is None:
        raise InputError(f"There is no attention by {by}: the fusion has no weights, or the rows have no classes.")
    ax, weights = axes(ax), table.to_numpy(float)
    heat_map(ax, weights, list(table.index), list(table.columns), lambda *at: f"{weights[at]:.2f}")
    ax.set(xlabel="view", ylabel=by)
    return ax


def view_importance(explanation: Explanation, ax: Axes | None = None) -> Axes:
    """What is lost without each view, as bars, beside its share of the attention, as dots."""
    views, ax = explanation.views, axes(ax)
    scored = views["worth"].notna().any()
    _bars(ax, views["worth" if scored else "shift"], shown_apart(views.index))
    title = METRICS[explanation.metric].title
    ax.set_xlabel(f"worsening of {title} without the view" if scored else "change without the view", color="C0")
    if views["attention"].notna().any():
        top, (low, high) = ax.twiny(), ax.get_xlim()
        top.plot(views["attention"], range(len(views)), "o", color="C1")
        most = 1.1 * views["attention"].max()
        ax.set_xlim(low, high := max(high, -low / 2))
        top.set_xlim(most * low / high, most)  # Both have their zero in one place.
        top.set_xticks([tick for tick in top.get_xticks() if 0 <= tick <= most])
        top.set_xlabel("attention", color="C1")
    return ax


def feature_importance(
    explanation: Explanation, view: str | None = None, top: int = 20, ax: Axes | None = None
) -> Axes:
    """The most important features of one view, or of all."""
    table = explanation.features
    if view is not None and view not in explanation.views.index:
        raise unknown_name("view", view, explanation.views.index)
    table = (table if view is None else table[table["view"] == view]).nlargest(top, "importance")
    pairs = zip(shown_apart(table["feature"], LONGEST_FEATURE), shown_apart(table["view"], 16), strict=True)
    names = [f"{feature} ({own})" if view is None else feature for feature, own in pairs]
    _bars(ax := axes(ax), table["importance"], names)
    ax.set_xlabel("importance")
    return ax


def representation(model: Any, data: MultiViewData, ax: Axes | None = None) -> Axes:
    """The fused rows along their first two principal axes, coloured by the label."""
    model, data, ax = check_model(getattr(model, "model", model)), data[some_rows(len(data))], axes(ax)
    fused = predict_rows(model.network.until(model.network.fused), input_rows(model.schema, data)).reshape(
        len(data), -1
    )
    padded = np.pad(fused, ((0, 0), (0, 1))) if len(fused) > 1 else np.eye(2)
    with np.errstate(invalid="ignore"):  # For rows that are all alike.
        x, y = PCA(2, random_state=0).fit_transform(padded)[: len(fused)].T
    known, style = has_label(data), {"s": 16, "linewidths": 0}
    ax.scatter(x[~known], y[~known], color="lightgrey", **style)
    if data.y is not None and known.any():
        values, many = data.y.reshape(len(data), -1)[known, 0], len(data.classes) > MOST_IN_A_LEGEND
        if len(data.classes) and not many:
            points = [ax.scatter(x[data.y == code], y[data.y == code], **style) for code in np.unique(values)]
            legend(ax, points, list(data.classes[np.unique(values)]))
        elif many:
            ax.scatter(x[known], y[known], c=values % 20, cmap="tab20", **style)
        else:
            ax.figure.colorbar(ax.scatter(x[known], y[known], c=values, **style), ax=ax, label=shown(data.targets[0]))
    ax.set(xlabel="first principal axis", ylabel="second", xticks=[], yticks=[])
    return ax


def _bars(ax: Axes, values: pd.Series, names: list[str]) -> None:
    ax.barh(range(len(names)), values)
    ax.set_yticks(range(len(names)), names, fontsize="small")
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=3)
