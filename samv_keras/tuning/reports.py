"""What a search's folder shows of its trials: a table, TensorBoard's events and a plot."""

import math
import time
from pathlib import Path

import numpy as np
import pandas as pd
from keras_tuner.engine.trial import Trial

from samv_data.spreadsheets import write_csv
from samv_keras.tasks import METRICS
from samv_keras.tuning.oracle import best_trial
from samv_keras.tuning.space import Space

TABLE, BOARD, PLOT = "trials.csv", "tensorboard", "hyperparameters.png"
PLOTS_IN_A_ROW = 4


def write_reports(trials: list[Trial], space: Space, folder: Path, scratch: Path) -> None:
    """Brings the table and TensorBoard's events up to date. Each appears whole, by way of `scratch`."""
    write_csv(trial_table(trials, space), scratch / TABLE)
    (scratch / TABLE).replace(folder / TABLE)
    (folder / BOARD).mkdir(exist_ok=True)
    for trial in trials:
        events = folder / BOARD / f"trial_{trial.trial_id}"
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
    shape = math.ceil(len(names) / PLOTS_IN_A_ROW), min(len(names), PLOTS_IN_A_ROW)
    figure = Figure(figsize=(3.4 * shape[1] + 1, 3 * shape[0] + 0.4), layout="constrained")
    axes = figure.subplots(*shape, sharey=True, squeeze=False)
    for ax in axes.flat[len(names) :]:
        ax.remove()
    for ax, name in zip(axes.flat, names, strict=False):
        shown, entry = table[table[name].notna()], space.searched.get(name, {"log": False})
        x = shown[name]
        if isinstance(entry, list):
            ticks = sorted(set(x), key=lambda value: (isinstance(value, str), value))
            slanted = {"rotation": 30, "ha": "right"} if sum(len(str(tick)) for tick in ticks) > 24 else {}
            ax.set_xticks(range(len(ticks)), [str(tick)[:30] for tick in ticks], parse_math=False, **slanted)
            ax.set_xlim(-0.5, len(ticks) - 0.5)
            x = x.map(ticks.index)
        elif entry["log"]:
            ax.set_xscale("log")
        y = shown[space.objective.name].to_numpy(float)
        for label, rows, style in (
            ("trial", np.ones(len(y), bool), {"color": "tab:blue", "alpha": 0.5}),
            ("untuned", (shown["trial"] == 0).to_numpy(), {"edgecolor": "black", "facecolor": "none", "s": 130}),
            ("winner", shown["winner"].to_numpy(bool), {"color": "tab:red", "marker": "*", "s": 90}),
        ):
            ax.scatter(x.to_numpy(float)[rows], y[rows], label=label, **style)
        ax.set_xlabel(name)
    axes[0, 0].xaxis.get_major_locator().set_params(integer=True)
    figure.supylabel(f"validation {METRICS[str(space.untuned.metric)].title}")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
