"""fusions.py SET: the test accuracy of SAMVClassifier with each fusion, with all views and with some taken away."""

import sys
import time

import numpy as np

import samv_keras as samv
from benchmarks.accuracy.cases import read, split, with_absent
from benchmarks.common import report

FUSIONS = ("attention", "sigmoid", "hard", "transformer", "tree", "chain")


def measure(name: str, fusion: str) -> dict[str, float]:
    train, validation, test = split(*read(name), seed=0)
    start = time.process_time()
    fitted = samv.SAMVClassifier(random_state=0, fusion=fusion).fit(*train, validation_data=validation)
    return {
        f"{fusion}_cpu_s": time.process_time() - start,
        f"{fusion}_accuracy": 100 * fitted.score(*test),
        f"{fusion}_absent_at_test": 100 * fitted.score(*with_absent(test, np.random.default_rng(0))),
    }


if __name__ == "__main__":
    report(**{key: value for fusion in FUSIONS for key, value in measure(sys.argv[1], fusion).items()})
