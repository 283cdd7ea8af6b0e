"""search_gain.py SET SEED: the test accuracy of the set's preset before and after a search."""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import samv_keras as samv
from benchmarks.common import load, report

TRIALS = 8
FOLDS = 3


def main(name: str, seed: int, folder: Path) -> None:
    data = load(name)
    tuned = samv.tune(data, folder / "tuned", preset=name, trials=TRIALS, folds=FOLDS, seed=seed)
    assert tuned is not None  # Only a worker gets no run.
    untuned = samv.train(data, folder / "untuned", preset=name, seed=seed)
    trial_scores = 100 * pd.read_csv(tuned.path / "trials.csv")["val_accuracy"]
    report(
        untuned=100 * untuned.metrics["test"]["accuracy"],
        tuned=100 * tuned.metrics["test"]["accuracy"],
        gain_in_search=trial_scores.max() - trial_scores[0],  # The first trial is the untuned preset.
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], int(sys.argv[2]), Path(scratch))
