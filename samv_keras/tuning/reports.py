"""What a search's folder shows of its trials: a table, TensorBoard's events and a plot."""

import math
import time
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from keras_tuner.engine.trial import Trial

from samv_data.spreadsheets import write_csv
from samv_keras.heads import all_metrics
from samv_keras.tuning.oracle import best_trial
from samv_keras.tuning.space import Space

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TABLE = "trials.csv"
TENSORBOARD = "tensorboard"
PLOT = "hyperparameters.png"
PLOTS_PER_ROW = 4


def write_reports(trials: list[Trial], space: Space, folder: Path, scratch: Path) -> None:
    """Brings the table and TensorBoard's events up to date. Each appears whole, by way of `scratch`."""
    write_csv(trial_table(trials, space), scratch / TABLE)
    (scratch / TABLE).replace(folder / TABLE)
    (folder / TENSORBOARD).mkdir(exist_ok=True)
    for trial in trials:
        events = folder / TENSORBOARD / f"trial_{trial.trial_id}"
        if trial.status == "COMPLETED" and not events.exists():
            _write_events(trial, space, scratch / events.name)
            (scratch / events.name).replace(events)


def trial_table(trials: list[Trial], space: Space) -> pd.DataFrame:
    """One row a trial. An option that did not matter in a trial is empty."""
    best = best_trial(trials, space.objective)
    rows = [
        {
            "trial": int(trial.trial_id),
            "status": trial.status.lower(),
            "winner": trial is best,
            **_scores(trial, space),
            **trial.hyperparameters.values,
            "reason": trial.message,
        }
        for trial in trials
    ]
    return pd.DataFrame(
        rows, columns=["trial", "status", "winner", *_score_names(space), *space.searched, "reason"], dtype=object
    )


def _score_names(space: Space) -> list[str]:
    return [space.objective.name, f"{space.objective.name}_deviation", "val_loss", "best_epoch", "seconds"]


def _scores(trial: Trial, space: Space) -> dict[str, float]:
    names = filter(trial.metrics.exists, _score_names(space))
    return {name: round(float(trial.metrics.get_last_value(name)), 6) for name in names}


def _write_events(trial: Trial, space: Space, folder: Path) -> None:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.plugins.hparams.summary_v2 import hparams_pb  # `hparams.api` needs TensorFlow.
    from tensorboard.plugins.scalar.summary_v2 import scalar_pb
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

    writer = EventFileWriter(str(folder))
    scalars = [scalar_pb(name, value) for name, value in _scores(trial, space).items()]
    for summary in (hparams_pb(trial.hyperparameters.values, trial.trial_id), *scalars):
        event = Event(wall_time=time.time())
        event.summary.ParseFromString(summary.SerializeToString())  # With TensorFlow installed, it is of its class.
        writer.add_event(event)
    writer.close()


def write_plot(trials: list[Trial], space: Space, path: Path) -> None:
    """The score against each hyperparameter, and against the trial's number."""
    from matplotlib.figure import Figure

    table = trial_table(trials, space).query("status == 'completed'")
    names = ["trial", *(name for name in space.searched if table[name].notna().any())]
    n_rows, n_columns = math.ceil(len(names) / PLOTS_PER_ROW), min(len(names), PLOTS_PER_ROW)
    figure = Figure(figsize=(3.4 * n_columns + 1, 3 * n_rows + 0.4), layout="constrained")
    axes = figure.subplots(n_rows, n_columns, sharey=True, squeeze=False)
    for ax in axes.flat[len(names) :]:
        ax.remove()
    for ax, name in zip(axes.flat, names, strict=False):
        _plot_scores(ax, table[table[name].notna()], name, space)
    axes[0, 0].xaxis.get_major_locator().set_params(integer=True)
    figure.supylabel(f"validation {all_metrics()[str(space.untuned.metric)].title}")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def _plot_scores(ax: "Axes", table: pd.DataFrame, name: str, space: Space) -> None:
    entry = space.searched.get(name, {"log": False})
    if isinstance(entry, list):
        x = _place_choices(ax, table[name])
    else:
        x = table[name].to_numpy(float)
        ax.set_xscale("log" if entry["log"] else "linear")
    y = table[space.objective.name].to_numpy(float)
    is_untuned, is_winner = (table["trial"] == 0).to_numpy(), table["winner"].to_numpy(bool)
    ax.scatter(x, y, label="trial", color="tab:blue", alpha=0.5)
    ax.scatter(x[is_untuned], y[is_untuned], label="untuned", edgecolor="black", facecolor="none", s=130)
    ax.scatter(x[is_winner], y[is_winner], label="winner", color="tab:red", marker="*", s=90)
    ax.set_xlabel(name)


def _place_choices(ax: "Axes", values: pd.Series) -> np.ndarray:
    """Gives each choice a tick on the x axis, and returns the position of each value."""
    choices = sorted(set(values), key=lambda value: (isinstance(value, str), value))
    labels = [str(choice)[:30] for choice in choices]
    rotation, alignment = (30, "right") if len("".join(labels)) > 24 else (0, "center")
    ax.set_xticks(range(len(choices)), labels, parse_math=False, rotation=rotation, ha=alignment)
    ax.set_xlim(-0.5, len(choices) - 0.5)
    return values.map(choices.index).to_numpy(float)
