"""sparse.py default|PRESET: training on one view of 100,000 rows by 100,000 columns, which is 0.1% filled."""

import sys
import time

import numpy as np
import scipy.sparse

import samv_keras as samv
from benchmarks.common import epoch_seconds, peak_memory_mib, report

SIZE = 100_000
CLASSES = 4
ENTRIES_PER_ROW = 100
# Each class has some columns of its own, and a few of a row's entries fall in those of its class.
COLUMNS_PER_CLASS = 50
INFORMATIVE_ENTRIES = 5


def synthetic_data() -> samv.MultiViewData:
    random = np.random.default_rng(0)
    y = random.integers(CLASSES, size=SIZE)
    columns = random.integers(SIZE, size=(SIZE, ENTRIES_PER_ROW), dtype="int32")
    offsets = random.integers(COLUMNS_PER_CLASS, size=(SIZE, INFORMATIVE_ENTRIES))
    columns[:, :INFORMATIVE_ENTRIES] = COLUMNS_PER_CLASS * y[:, None] + offsets
    row_starts = np.arange(SIZE + 1, dtype="int32") * ENTRIES_PER_ROW
    values = np.ones(columns.size, "float32")
    view = scipy.sparse.csr_array((values, columns.ravel(), row_starts), shape=(SIZE, SIZE))
    return samv.MultiViewData([view], y)


def main(preset: str | None) -> None:
    train, test = synthetic_data().split((0.9, 0.1))
    model = samv.build_model(train, preset, encoder_units=(32, 32, 16), seed=0)
    seconds = epoch_seconds(model, train, batch_size=256, epochs=2)
    start = time.perf_counter()
    predictions = np.asarray(model.predict(test, verbose=0)).argmax(axis=1)
    predict_seconds = time.perf_counter() - start
    report(
        epoch_s=seconds[1],  # The first epoch includes compilation.
        predict_s=predict_seconds,
        accuracy=np.mean(predictions == test.y),
        peak_mib=peak_memory_mib(),
    )


if __name__ == "__main__":
    main(None if sys.argv[1] == "default" else sys.argv[1])
