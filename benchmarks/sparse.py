"""One view of 100,000 rows by 100,000 columns, 0.1% filled. Five of a row's entries fall in its class's 50 columns."""

import sys
import time

import numpy as np
import scipy.sparse

import samv_keras as samv
from benchmarks.common import epoch_seconds, memory, report

SIZE, ENTRIES, CLASSES = 100_000, 100, 4

if __name__ == "__main__":
    random = np.random.default_rng(0)
    y = random.integers(CLASSES, size=SIZE)
    columns = random.integers(SIZE, size=(SIZE, ENTRIES), dtype="int32")
    columns[:, :5] = 50 * y[:, None] + random.integers(50, size=(SIZE, 5))
    starts = np.arange(SIZE + 1, dtype="int32") * ENTRIES
    view = scipy.sparse.csr_array((np.ones(columns.size, "float32"), columns.ravel(), starts), shape=(SIZE, SIZE))
    train, test = samv.MultiViewData([view], y).split((0.9, 0.1))
    preset = None if sys.argv[1] == "default" else sys.argv[1]
    model = samv.build_model(train, preset, encoder_units=(32, 32, 16), seed=0)
    seconds = epoch_seconds(model, train, batch_size=256, epochs=2)
    start = time.perf_counter()
    accuracy = np.mean(model.predict(test, verbose=0).argmax(axis=1) == test.y)
    report(epoch_s=seconds[1], predict_s=time.perf_counter() - start, accuracy=accuracy, peak_mib=memory())
