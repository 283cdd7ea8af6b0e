"""exports.py SET: size, latency, throughput and test accuracy of each format, for the paper's network."""

import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import keras
import numpy as np
import numpy.typing as npt
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import samv_keras as samv
from benchmarks.common import SETS, dense, load, median_seconds, report

BATCH_SIZE = 256

Predict = Callable[[dict[str, np.ndarray]], npt.ArrayLike]  # From views to probabilities.


def trained_model(name: str, train: samv.MultiViewData, validation: samv.MultiViewData) -> samv.SAMVModel:
    model = samv.build_model(train, "paper", encoder_units=SETS[name].encoder_units, seed=0)
    callbacks = [keras.callbacks.EarlyStopping(patience=5, restore_best_weights=True)]
    batch_size = SETS[name].batch_size
    model.fit(train, validation_data=validation, batch_size=batch_size, epochs=60, callbacks=callbacks, verbose=0)
    return model


def predict_with(signature: Callable[..., Mapping[str, npt.ArrayLike]]) -> Predict:
    return lambda views: signature(**views)["probabilities"]


def with_rows(views: dict[str, np.ndarray], rows: int) -> dict[str, np.ndarray]:
    """The views cut, or repeated, to this many rows."""
    return {name: np.resize(view, (rows, view.shape[1])) for name, view in views.items()}


def measure(format_name: str, size_bytes: int, predict: Predict, test: samv.MultiViewData) -> dict[str, float]:
    views = dense(test)
    accuracy = np.mean(np.argmax(predict(views), axis=1) == test.y)
    one_row = with_rows(views, 1)
    batch = with_rows(views, BATCH_SIZE)
    return {
        f"{format_name}_mb": size_bytes / 1e6,
        f"{format_name}_accuracy": 100 * accuracy,
        f"{format_name}_row_ms": 1e3 * median_seconds(lambda: predict(one_row), 201),
        f"{format_name}_rows_a_second": BATCH_SIZE / median_seconds(lambda: predict(batch), 11),
    }


def main(name: str, folder: Path) -> None:
    train, validation, test = load(name).split(seed=0)
    model = trained_model(name, train, validation)

    keras_file = folder / "model.keras"
    model.save(keras_file)
    figures = measure("keras", keras_file.stat().st_size, lambda views: np.asarray(model.predict_on_batch(views)), test)

    version_folder = samv.export_saved_model(model, folder / "serving", validation)
    saved_model = tf.saved_model.load(str(version_folder))
    size_bytes = sum(file.stat().st_size for file in version_folder.rglob("*") if file.is_file())
    figures |= measure("saved_model", size_bytes, predict_with(saved_model.signatures["serving_default"]), test)

    for quantize in (None, "float16", "dynamic"):
        tflite = samv.export_tflite(model, folder / f"{quantize}.tflite", validation, quantize)
        runner = Interpreter(str(tflite.path)).get_signature_runner("serving_default")
        figures |= measure(quantize or "float32", tflite.size, predict_with(runner), test)
    report(**figures)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
