"""How training went, and how good the answers are. `data` holds labelled rows that `model` was not trained on."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.calibration import calibration_curve

from samv_data.errors import InputError, unknown_name
from samv_keras.model.model import check_model
from samv_keras.plots.drawing import Axes, axes, heat_map, legend, shown, some_rows
from samv_keras.training.predictions import Predictions

MOST_TARGETS = 10
GUIDE = {"color": "grey", "linestyle": "--", "linewidth": 1, "zorder": 0}


def learning_curves(history: Any, metric: str = "loss", ax: Axes | None = None) -> Axes:
    """A logged figure by epoch, for training and validation rows. `history` is Keras's, or a run's."""
    table = pd.DataFrame(getattr(history, "history", history))
    curves = {
        name: table[key].dropna()
        for name, key in (("training", metric), ("validation", f"val_{metric}"))
        if key in table
    }
    if not curves:
        raise unknown_name("figure of the history", metric, table.columns)
    ax = axes(ax)
    for name, curve in curves.items():
        ax.plot(
            curve.index + 1, curve, "C0" if name == "training" else "C1", marker="." * (len(curve) < 30), label=name
        )
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(xlabel="epoch", ylabel=metric.replace("_", " "))
    ax.legend(frameon=False)
    return ax


def confusion_matrix(model: Any, data: Any = None, ax: Axes | None = None) -> Axes:
    """Counts, coloured by their share of the true class."""
    found, ax = _predictions(model, data, "confusion_matrix"), axes(ax)
    names = found.task.names
    counts = np.bincount(found.y * len(names) + found.decided, minlength=len(names) ** 2).reshape(len(names), -1)
    heat_map(ax, counts / counts.sum(axis=1, keepdims=True).clip(1), list(names), list(names), lambda *at: counts[at])
    ax.set(xlabel="predicted", ylabel="true")
    return ax


def calibration(model: Any, data: Any = None, ax: Axes | None = None) -> Axes:
    """How often an answer is right, by its probability. Of two classes it shows the second. Bins are of one size."""
    found, ax = _predictions(model, data, "calibration"), axes(ax)
    happened, claimed, of = found.answers.argmax(axis=1) == found.y, found.answers.max(axis=1), "the likeliest class"
    if found.task.outputs == 2:
        happened, claimed, of = found.y == 1, found.answers[:, 1], shown(found.task.names[1])
    bins = int(np.clip(len(claimed) // 15, 2, 10))
    seen, said = calibration_curve(happened, claimed.clip(0, 1), n_bins=bins, strategy="quantile")
    ax.axline((0, 0), slope=1, **GUIDE)
    ax.plot(said, seen, marker="o")
    ax.set(xlabel=f"probability of {of}", ylabel="share that are of it", xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return ax


def predicted_against_true(model: Any, data: Any = None, ax: Axes | None = None) -> Axes:
    """Several targets are each shown in deviations from their mean."""
    found, ax = _predictions(model, data, "predicted_against_true"), axes(ax)
    true, predicted, unit = _targets(found)
    _scatter(ax, true, predicted, found)
    ax.axline((true.mean(), true.mean()), slope=1, **GUIDE)
    ax.set(xlabel=f"true {unit}", ylabel="predicted")
    return ax


def residuals(model: Any, data: Any = None, ax: Axes | None = None) -> Axes:
    """The true value less the predicted one, against the predicted one."""
    found, ax = _predictions(model, data, "residuals"), axes(ax)
    true, predicted, unit = _targets(found)
    _scatter(ax, predicted, true - predicted, found)
    ax.axhline(0, **GUIDE)
    ax.set(xlabel=f"predicted {unit}", ylabel="true minus predicted")
    return ax


def _predictions(model: Any, data: Any, plot: str) -> Predictions:
    found = (
        model if isinstance(model, Predictions) else Predictions.of(check_model(getattr(model, "model", model)), data)
    )
    if plot not in found.task.plots:
        raise InputError(f"{plot} is not for {found.task.name}, which has {' and '.join(found.task.plots)}.")
    return found


def _targets(found: Predictions) -> tuple[np.ndarray, np.ndarray, str]:
    rows = some_rows(len(found.y))
    true, predicted = (values.reshape(len(found.y), -1)[rows, :MOST_TARGETS] for values in (found.y, found.answers))
    if found.task.outputs == 1:
        return true, predicted, shown(found.task.names[0]).replace("prediction", "value")
    mean, deviation = true.mean(axis=0), true.std(axis=0).clip(1e-30)
    return (true - mean) / deviation, (predicted - mean) / deviation, "value, in deviations"


def _scatter(ax: Axes, x: np.ndarray, y: np.ndarray, found: Predictions) -> None:
    points = [ax.scatter(*pair, s=14, alpha=0.6, linewidths=0) for pair in zip(x.T, y.T, strict=True)]
    if len(points) > 1:
        legend(ax, points, list(found.task.names[: len(points)]))
