"""coverage.py SET: how often 90% prediction sets hold the class of a test row, and how large they are."""

import sys

import numpy as np
import pandas as pd

import samv_keras as samv
from benchmarks.accuracy import cases
from benchmarks.common import report

COVERAGE = 0.9
SMALL_SET, SPLITS_OF_A_SMALL_SET = 400, 2
MIN_ROWS_OF_A_CLASS = 20  # With fewer, its coverage is mostly noise.


def outcomes(classifier: samv.SAMVClassifier, test: cases.Samples) -> pd.DataFrame:
    sets = classifier.predict_set(test.views, COVERAGE)
    is_covered = (sets & (test.y[:, None] == classifier.classes_)).any(axis=1)
    return pd.DataFrame({"class": test.y, "covered": is_covered, "size": sets.sum(axis=1)})


def main(name: str) -> None:
    samples, tables = cases.read(name), []
    for seed in range(SPLITS_OF_A_SMALL_SET if len(samples.y) < SMALL_SET else 1):
        train, validation, test = cases.split(samples, seed)
        damaged = cases.with_absent_views(test, np.random.default_rng(seed))
        for calibration, held_out in (("validation", tuple(validation)), ("teacher", None)):
            classifier = samv.SAMVClassifier(random_state=0).fit(*train, validation_data=held_out)
            tables.append(outcomes(classifier, test).assign(case=calibration))
            tables.append(outcomes(classifier, damaged).assign(case=f"{calibration}_absent"))
    figures = {}
    for case, rows in pd.concat(tables).groupby("case"):
        by_class = rows.groupby("class")["covered"].agg(["mean", "size"])
        figures[f"{case}_coverage"], figures[f"{case}_size"] = rows["covered"].mean(), rows["size"].mean()
        figures[f"{case}_worst_class"] = by_class["mean"][by_class["size"] >= MIN_ROWS_OF_A_CLASS].min()
        print(case, by_class.round(2).T.to_string(), file=sys.stderr)
    report(test_rows=len(rows), **figures)


if __name__ == "__main__":
    main(sys.argv[1])
