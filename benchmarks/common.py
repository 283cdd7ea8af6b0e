"""The data sets, clocks and output that the benchmarks share."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np

import samv_keras as samv

# The file in SAMV_DATA, the name in the catalogue, the encoder widths and the batch size.
SETS = {
    "leaves": ("100leaves/100leaves.mat", "leaves100", (64, 32, 16), 4),
    "handwritten": ("handwritten/handwritten.mat", "mfeat", (256, 128, 64), 32),
    "cornell": ("cornell/Cornell.mat", "cornell", (1024, 512, 128), 16),
    "texas": ("texas/Texas.mat", "texas", (1024, 512, 128), 16),
    "bbc": ("bbc/BBC4view_685.mat", "bbc", (1024, 512, 512), 32),
}


def load(name: str) -> samv.MultiViewData:
    """From the folder that SAMV_DATA names, or else from the catalogue. Leaves is its first six species."""
    file, entry, *_ = SETS[name]
    folder = os.environ.get("SAMV_DATA")
    data = samv.load_views(Path(folder, "benchmarks", file) if folder else f"catalogue:{entry}")
    assert data.y is not None
    rows = data[data.y < 6] if name == "leaves" else data
    return samv.MultiViewData(rows.views, rows.y)


def dense(data: samv.MultiViewData) -> dict[str, np.ndarray]:
    return {name: view.toarray() if hasattr(view, "toarray") else np.asarray(view) for name, view in data.views.items()}


def epoch_seconds(model: keras.Model, *data: Any, **options: Any) -> np.ndarray:
    """Each epoch of one `fit`. The first includes compilation."""
    ends = [time.perf_counter()]
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.fit(*data, callbacks=[clock], verbose=0, **options)
    return np.diff(ends)


def median_seconds(work: Callable[[], Any], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))


def memory(kind: str = "VmHWM") -> float:
    """The process's peak resident memory in MiB, or with "VmRSS" its present one. Linux only."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(kind))
    return int(line.split()[1]) / 1024


def report(**figures: float) -> None:
    print(json.dumps({name: float(f"{value:.4g}") for name, value in figures.items()}))
