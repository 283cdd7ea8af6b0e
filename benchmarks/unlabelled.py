"""unlabelled.py SET: the test accuracy when nine labels in ten are hidden, without and with those rows."""

import sys
import warnings

import numpy as np

import samv_keras as samv
from benchmarks.accuracy.cases import Samples, read, split
from benchmarks.common import report

SEEDS = range(3)


def keeps_label(samples: Samples) -> np.ndarray:
    """Every tenth row of each class."""
    keeps = np.zeros(len(samples.y), bool)
    keeps[np.argsort(samples.y, kind="stable")[::10]] = True
    return keeps


def accuracies(name: str, seed: int) -> list[float]:
    train, validation, test = split(read(name), seed)
    is_labelled, validation = keeps_label(train), validation.take(keeps_label(validation))
    with_unlabelled = Samples(train.views, np.where(is_labelled, train.y, np.nan))
    return [
        100 * samv.SAMVClassifier(random_state=seed).fit(*rows, validation_data=validation).score(*test)
        for rows in (train.take(is_labelled), with_unlabelled)
    ]


def main(name: str) -> None:
    with warnings.catch_warnings(action="ignore"):
        labelled_only, with_unlabelled = np.mean([accuracies(name, seed) for seed in SEEDS], axis=0)
    report(labelled_only=labelled_only, with_unlabelled=with_unlabelled)


if __name__ == "__main__":
    main(sys.argv[1])
