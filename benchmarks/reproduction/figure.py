"""Figure 2: training loss and validation accuracy by epoch, as means over the runs."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from benchmarks.reproduction.results import Results


def draw(results: Results, path: Path) -> bool:
    """Draws a column for each set that has curves. Returns whether any has."""
    names = [name for name in results.plan.curve_epochs if results.curves(name, "loss")]
    if not names:
        return False
    figure = Figure((4 * len(names), 6), layout="constrained")
    top_row, bottom_row = figure.subplots(2, len(names), sharex="col", squeeze=False)
    for name, top, bottom in zip(names, top_row, bottom_row, strict=True):
        _plot_means(top, results.curves(name, "loss"))
        top.set(title=name, ylabel="Training loss")
        top.legend()
        _plot_means(bottom, results.curves(name, "val_accuracy"))
        bottom.set(xlabel="Epoch", ylabel="Validation accuracy")
        bottom.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.savefig(path, dpi=120)
    return True


def _plot_means(ax: Axes, curves_by_fusion: dict[str, np.ndarray]) -> None:
    for fusion, curves in curves_by_fusion.items():
        epochs = np.arange(1, curves.shape[1] + 1)
        ax.plot(epochs, curves.mean(axis=0), label=fusion)
