"""The data sets, clocks and output that the benchmarks share."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import scipy.sparse

import samv_keras as samv

LEAF_SPECIES = 6  # The paper's Leaves has six of the 100 species.


class BenchmarkSet(NamedTuple):
    """Where a data set is, and the size of the network that is timed on it."""

    file: str  # Within SAMV_DATA/benchmarks.
    catalogue_name: str
    encoder_units: tuple[int, ...]
    batch_size: int


SETS = {
    "leaves": BenchmarkSet("100leaves/100leaves.mat", "leaves100", (64, 32, 16), 4),
    "handwritten": BenchmarkSet("handwritten/handwritten.mat", "mfeat", (256, 128, 64), 32),
    "cornell": BenchmarkSet("cornell/Cornell.mat", "cornell", (1024, 512, 128), 16),
    "texas": BenchmarkSet("texas/Texas.mat", "texas", (1024, 512, 128), 16),
    "bbc": BenchmarkSet("bbc/BBC4view_685.mat", "bbc", (1024, 512, 512), 32),
}


def load(name: str) -> samv.MultiViewData:
    """One of SETS, from the folder that SAMV_DATA names or else from the catalogue."""
    if folder := os.environ.get("SAMV_DATA"):
        data = samv.load_views(Path(folder, "benchmarks", SETS[name].file))
    else:
        data = samv.load_views(f"catalogue:{SETS[name].catalogue_name}")
    if name == "leaves":
        data = data[np.asarray(data.y) < LEAF_SPECIES]
    return samv.MultiViewData(data.views, data.y)  # A subset would keep the classes that it has no rows of.


def dense(data: samv.MultiViewData) -> dict[str, np.ndarray]:
    """Each view as a NumPy array."""
    return {
        name: view.toarray() if scipy.sparse.issparse(view) else np.asarray(view) for name, view in data.views.items()
    }


def epoch_seconds(model: keras.Model, *data: object, **options: object) -> np.ndarray:
    """The duration of each epoch of `model.fit(*data, **options)`. The first includes compilation."""
    times = [time.perf_counter()]
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: times.append(time.perf_counter()))
    model.fit(*data, callbacks=[clock], verbose=0, **options)
    return np.diff(times)


def median_seconds(function: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))


def peak_memory_mib() -> float:
    """The most resident memory that this process has had. Linux only."""
    lines = Path("/proc/self/status").read_text().splitlines()
    peak_line = next(line for line in lines if line.startswith("VmHWM"))
    return int(peak_line.split()[1]) / 1024


def report(**figures: float) -> None:
    """Prints one line of JSON, with four significant digits."""
    print(json.dumps({name: float(f"{value:.4g}") for name, value in figures.items()}))
