"""Test accuracy of a preset over seeds 0 to 4, as `samv train --preset NAME --seed N` gets it."""

import sys
import tempfile

import numpy as np

import samv_keras as samv
from benchmarks.common import load, report

if __name__ == "__main__":
    data, scores = load(sys.argv[1]), {}
    for seed in range(5):
        with tempfile.TemporaryDirectory() as folder:
            scores[f"seed_{seed}"] = 100 * samv.train(data, folder, sys.argv[1], seed=seed).metrics["test"]["accuracy"]
    found = np.array(list(scores.values()))
    report(mean=found.mean(), deviation=found.std(ddof=1), **scores)
