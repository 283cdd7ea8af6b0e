"""python -m benchmarks.faulty_views_figure: prints the means of `faulty_views`, and draws docs/trust.png."""

import json
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.__main__ import RESULTS

METHODS = {
    "mean": "Mean of the views",
    "attention": "Attention",
    "mean-taught": "Mean, taught on spoiled rows",
    "attention-taught": "Attention, taught on spoiled rows",
    "trust": "Attention with trust (the default)",
}
COLOURS = ["#c8c8c8", "#969696", "#f0c490", "#dc9440", "#1f5fa8"]
FAULT_NAMES = {
    "swapped": "Another sample's",
    "noisy": "Noisy",
    "shuffled": "Columns shuffled",
    "zeros": "All zeros",
    "units": "Ten times too large",
}


def main() -> None:
    means = pd.DataFrame(json.loads(path.read_text()) for path in RESULTS.glob("faulty_views-*.json")).mean()
    table = means.set_axis(means.index.str.split(expand=True)).unstack()
    print(table[["clean", "absent", *FAULT_NAMES]].round(3).to_string())
    lost = table.loc[list(METHODS), list(FAULT_NAMES)].rsub(table.loc[list(METHODS), "clean"], axis=0)
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = lost.rename(index=METHODS, columns=FAULT_NAMES).T.plot.bar(ax=figure.subplots(), rot=0, color=COLOURS)
    axes.set(ylabel="Points of accuracy lost", title="One view is wrong in half of the test samples")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize=8)
    figure.savefig(Path(__file__).parents[1] / "docs" / "trust.png", dpi=110)


if __name__ == "__main__":
    main()
