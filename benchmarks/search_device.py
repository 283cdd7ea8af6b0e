"""A search on data made here, on whatever backend and device Keras has. It needs no TensorFlow and no data set.

KERAS_BACKEND=jax python -m benchmarks.search_device [MINUTES]
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

import samv_keras as samv
from samv_keras.tuning.device import training_device

ROWS, VIEWS, WIDTH = 20_000, 4, 500
OPTIONS: dict[str, Any] = {"space": {"batch_size": [256, 512, 1024]}, "batch_size": 256, "epochs": 5}

if __name__ == "__main__":
    minutes = float(sys.argv[1]) if sys.argv[1:] else 2.5
    x, y = make_classification(ROWS, VIEWS * WIDTH, n_informative=40, n_redundant=400, n_classes=10, random_state=0)
    data, figures = samv.MultiViewData(np.split(x, VIEWS, axis=1), y), {}
    for precision in ("float32", "mixed_float16"):
        with tempfile.TemporaryDirectory() as folder:
            run = samv.tune(data, folder, "paper", minutes=minutes, precision=precision, pretrain_epochs=0, **OPTIONS)
            assert run is not None
            trials = pd.read_csv(Path(folder, "trials.csv"))
        figures[precision] = {
            "trials": trials["status"].value_counts().to_dict(),
            "median_seconds": trials["seconds"].median(),
            "test_accuracy": run.metrics["test"]["accuracy"],
        }
    print(json.dumps({"device": training_device(), **figures}))
