"""recipe_scale.py ROWS: the default classifier's time, peak memory and accuracy, for three views of 30 columns."""

import sys
import time

import numpy as np

import samv_keras as samv
from benchmarks.common import peak_memory_mib, report

HELD_OUT_ROWS = 10_000


def simulated(rows: int, seed: int) -> samv.MultiViewData:
    """The class depends on products of columns from different views, and on no noise."""
    random = np.random.default_rng(seed)
    first, second, third = (random.standard_normal((rows, 30), "float32") for _ in range(3))
    score = (first[:, :5] * second[:, :5]).sum(axis=1) + np.sin(2 * third[:, 0]) + third[:, 1]
    return samv.MultiViewData([first, second, third], score > 0)


def main(rows: int) -> None:
    train, validation, test = simulated(rows, 0), simulated(HELD_OUT_ROWS, 1), simulated(HELD_OUT_ROWS, 2)
    start = time.process_time()
    classifier = samv.SAMVClassifier(random_state=0).fit(train, validation_data=validation)
    report(
        cpu_s=time.process_time() - start,
        peak_mib=peak_memory_mib(),
        accuracy=100 * classifier.score(test, test.classes[test.y]),
    )


if __name__ == "__main__":
    main(int(sys.argv[1]))
