"""scale.py ROWS: an epoch's time and the peak memory, for three views with 100 columns each."""

import sys

import numpy as np

import samv_keras as samv
from benchmarks.common import epoch_seconds, peak_memory_mib, report


def main(rows: int) -> None:
    random = np.random.default_rng(0)
    views = [random.standard_normal((rows, 100), "float32") for _ in range(3)]
    labels = views[0][:, 0] > views[1][:, 0]
    data = samv.MultiViewData(views, labels)
    model = samv.build_model(data, encoder_units=(64, 32, 16), seed=0)
    seconds = epoch_seconds(model, data, batch_size=256, epochs=3 if rows > 10**5 else 8)
    median = float(np.median(seconds[1:]))  # The first epoch includes compilation.
    report(
        epoch_s=median,
        microseconds_a_row=1e6 * median / rows,
        data_mib=sum(view.nbytes for view in views) / 2**20,
        peak_mib=peak_memory_mib(),
    )


if __name__ == "__main__":
    main(int(sys.argv[1]))
