"""Size, latency, throughput and test accuracy of each format, for the paper's network on one set."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import samv_keras as samv
from benchmarks.common import SETS, dense, load, median_seconds, report

BATCH = 256


def main(name: str, folder: Path) -> None:
    _, _, units, batch = SETS[name]
    train, validation, test = load(name).split(seed=0)
    model = samv.build_model(train, "paper", encoder_units=units, seed=0)
    stop = keras.callbacks.EarlyStopping(patience=5, restore_best_weights=True)
    model.fit(train, validation_data=validation, batch_size=batch, epochs=60, callbacks=[stop], verbose=0)
    views, figures = dense(test), {}

    def measure(kind: str, size: int, predict: Callable[[dict[str, np.ndarray]], Any]) -> None:
        figures[f"{kind}_mb"] = size / 1e6
        figures[f"{kind}_accuracy"] = 100 * np.mean(np.argmax(predict(views), axis=1) == test.y)
        one, many = ({key: np.resize(x, (rows, x.shape[1])) for key, x in views.items()} for rows in (1, BATCH))
        figures[f"{kind}_row_ms"] = 1e3 * median_seconds(lambda: predict(one), 201)
        figures[f"{kind}_rows_a_second"] = BATCH / median_seconds(lambda: predict(many), 11)

    def by_name(signature: Callable[..., Any]) -> Callable[[dict[str, np.ndarray]], Any]:
        return lambda x: signature(**x)["probabilities"]

    model.save(folder / "model.keras")
    measure("keras", (folder / "model.keras").stat().st_size, model.predict_on_batch)
    version = samv.export_saved_model(model, folder / "serving", validation)
    served = tf.saved_model.load(str(version))
    size = sum(file.stat().st_size for file in version.rglob("*") if file.is_file())
    measure("saved_model", size, by_name(served.signatures["serving_default"]))
    for quantize in (None, "float16", "dynamic"):
        export = samv.export_tflite(model, folder / f"{quantize}.tflite", validation, quantize)
        runner = Interpreter(str(export.path)).get_signature_runner("serving_default")
        measure(quantize or "float32", export.size, by_name(runner))
    report(**figures)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder))
