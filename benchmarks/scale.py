"""An epoch's time and the peak memory for ROWS rows of three views with 100 columns each."""

import sys

import numpy as np

import samv_keras as samv
from benchmarks.common import epoch_seconds, memory, report

if __name__ == "__main__":
    rows, random = int(sys.argv[1]), np.random.default_rng(0)
    views = [random.standard_normal((rows, 100), "float32") for _ in range(3)]
    data = samv.MultiViewData(views, views[0][:, 0] > views[1][:, 0])
    model = samv.build_model(data, encoder_units=(64, 32, 16), seed=0)
    epoch = float(np.median(epoch_seconds(model, data, batch_size=256, epochs=3 if rows > 10**5 else 8)[1:]))
    size = sum(view.nbytes for view in views) / 2**20
    report(epoch_s=epoch, microseconds_a_row=1e6 * epoch / rows, data_mib=size, peak_mib=memory())
