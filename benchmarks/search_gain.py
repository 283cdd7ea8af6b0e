"""Test accuracy of a set's preset before and after a search, on one seed's split."""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import samv_keras as samv
from benchmarks.common import load, report

TRIALS, FOLDS = 8, 3

if __name__ == "__main__":
    name, seed = sys.argv[1], int(sys.argv[2])
    data = load(name)
    with tempfile.TemporaryDirectory() as folder:
        tuned = samv.tune(data, Path(folder, "tuned"), name, trials=TRIALS, folds=FOLDS, seed=seed)
        assert tuned is not None
        untuned = samv.train(data, Path(folder, "untuned"), name, seed=seed)
        scores = 100 * pd.read_csv(tuned.path / "trials.csv")["val_accuracy"]
    report(
        untuned=100 * untuned.metrics["test"]["accuracy"],
        tuned=100 * tuned.metrics["test"]["accuracy"],
        gain_in_search=scores.max() - scores[0],
    )
