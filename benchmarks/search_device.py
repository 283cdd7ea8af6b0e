"""A search on synthetic data, on whatever backend and device Keras has. It needs no TensorFlow and no data set.

KERAS_BACKEND=jax python -m benchmarks.search_device [MINUTES]
"""

import json
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

import samv_keras as samv

ROWS = 20_000
VIEWS = 4
VIEW_WIDTH = 500
DEFAULT_MINUTES = 2.5  # For each precision.


def search(data: samv.MultiViewData, precision: str, minutes: float) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        run = samv.tune(
            data,
            folder,
            "paper",
            minutes=minutes,
            space={"batch_size": [256, 512, 1024]},
            batch_size=256,
            epochs=5,
            pretrain_epochs=0,
            precision=precision,
        )
        assert run is not None  # Only a worker gets no run.
        trials = pd.read_csv(Path(folder, "trials.csv"))
        return {
            "trials": trials["status"].value_counts().to_dict(),
            "median_seconds": trials["seconds"].median(),
            "test_accuracy": run.metrics["test"]["accuracy"],
        }


def main(minutes: float) -> None:
    x, y = make_classification(
        ROWS, VIEWS * VIEW_WIDTH, n_informative=40, n_redundant=400, n_classes=10, random_state=0
    )
    data = samv.MultiViewData(np.split(x, VIEWS, axis=1), y)
    figures = {precision: search(data, precision, minutes) for precision in ("float32", "mixed_float16")}
    device = f"{keras.distribution.list_devices()[0]} ({keras.backend.backend()})"
    print(json.dumps({"device": device, **figures}))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_MINUTES)
