"""Figure 2: training loss and validation accuracy by epoch, as means over the runs."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from benchmarks.reproduction.results import Results

LOGS = {"loss": "Training loss", "val_accuracy": "Validation accuracy"}


def draw(results: Results, path: Path) -> bool:
    """Whether there was anything to draw."""
    names = [name for name in results.plan.curve_epochs if results.curves(name, "loss")]
    if not names:
        return False
    figure = Figure((4 * len(names), 6), layout="constrained")
    for name, column in zip(names, figure.subplots(2, len(names), sharex="col", squeeze=False).T, strict=True):
        for ax, (log, title) in zip(column, LOGS.items(), strict=True):
            for fusion, runs in results.curves(name, log).items():
                ax.plot(np.arange(runs.shape[1]) + 1, runs.mean(axis=0), label=fusion)
            ax.set_ylabel(title)
        column[0].set_title(name)
        column[0].legend()
        column[1].set_xlabel("Epoch")
        column[1].xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.savefig(path, dpi=120)
    return True
