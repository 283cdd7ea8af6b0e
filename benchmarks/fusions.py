"""fusions.py SET: the test accuracy of SAMVClassifier with each fusion, with all views and with some taken away."""

import sys
import time

import numpy as np

import samv_keras as samv
from benchmarks.accuracy.cases import read, split, with_absent_views
from benchmarks.common import report

FUSIONS = ("attention", "sigmoid", "hard", "transformer", "tree", "chain")


def main(name: str) -> None:
    train, validation, test = split(read(name), seed=0)
    incomplete_test = with_absent_views(test, np.random.default_rng(0))
    figures = {}
    for fusion in FUSIONS:
        start = time.process_time()
        classifier = samv.SAMVClassifier(random_state=0, fusion=fusion)
        classifier.fit(train.views, train.y, validation_data=validation)
        figures[f"{fusion}_cpu_s"] = time.process_time() - start
        figures[f"{fusion}_accuracy"] = 100 * classifier.score(test.views, test.y)
        figures[f"{fusion}_absent_at_test"] = 100 * classifier.score(incomplete_test.views, test.y)
    report(**figures)


if __name__ == "__main__":
    main(sys.argv[1])
