"""An epoch beside plain Keras, and trials a minute beside stock KerasTuner, on whatever device Keras finds.

It makes its own data, and needs no TensorFlow: KERAS_BACKEND=jax python -m benchmarks.search_device
"""

import argparse
import math
import time
from collections import defaultdict
from typing import NamedTuple

import keras
import numpy as np
from sklearn.datasets import make_classification

import samv_keras as samv
from benchmarks.common import dense, epoch_seconds, report
from benchmarks.search_rate import SearchSize, search_rates
from benchmarks.speed import ROUNDS, plain_keras

CLASSES = 10


class Workload(NamedTuple):
    rows: int
    views: int
    view_width: int
    search: SearchSize  # Its network, batch size and epochs serve for timing an epoch too.


FULL = Workload(5000, 3, 300, SearchSize(encoder_units=(256, 128, 64), batch_size=64, trials=6, epochs=5))
QUICK = Workload(300, 2, 25, SearchSize(encoder_units=(16,), batch_size=32, trials=2, epochs=2))


def make_data(workload: Workload) -> samv.MultiViewData:
    columns = workload.views * workload.view_width
    x, y = make_classification(
        workload.rows, columns, n_informative=20, n_redundant=columns // 5, n_classes=CLASSES, random_state=0
    )
    return samv.MultiViewData(np.split(x, workload.views, axis=1), y)


def epoch_times(data: samv.MultiViewData, size: SearchSize) -> dict[str, float]:
    """For each rival, the median epoch with validation, and the first epoch, which includes compilation."""
    train, validation, _ = data.split(seed=0)
    views, units = dense(train), size.encoder_units
    steps = math.ceil(len(train) / size.batch_size)
    models = {
        "plain": plain_keras(views, units, CLASSES),
        "plain_xla": plain_keras(views, units, CLASSES, jit_compile=True, steps_per_execution=steps),
        "ours": samv.build_model(train, "paper", encoder_units=units, seed=0),
        "ours_float16": samv.build_model(train, "paper", encoder_units=units, seed=0, precision="mixed_float16"),
    }
    options = {"validation_data": (dense(validation), validation.y), "batch_size": size.batch_size}
    figures: dict[str, float] = {}
    later_epochs: dict[str, list[float]] = defaultdict(list)
    for _ in range(ROUNDS):
        for rival, model in models.items():
            seconds = epoch_seconds(model, views, train.y, epochs=size.epochs, **options)
            figures.setdefault(f"{rival}_first_epoch_s", seconds[0])
            later_epochs[rival].extend(seconds[1:])
    return {f"{rival}_ms": 1e3 * float(np.median(seconds)) for rival, seconds in later_epochs.items()} | figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="Only show that it runs. The figures mean little.")
    workload = QUICK if parser.parse_args().quick else FULL
    start = time.perf_counter()
    print(f"On {keras.distribution.list_devices()[0]} ({keras.backend.backend()})", flush=True)
    data = make_data(workload)
    report(**epoch_times(data, workload.search))
    report(**search_rates(data, workload.search), total_minutes=(time.perf_counter() - start) / 60)


if __name__ == "__main__":
    main()
