"""Size, latency and test accuracy of exports.

exports.py SET              each format of the paper's network, with its throughput too
exports.py SET int8         the default recipe's model, as float32 and as int8 files for one row
exports.py SET int8-small   the same for a network that fits a microcontroller
"""

import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import numpy.typing as npt
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import samv_keras as samv
from benchmarks.common import SETS, dense, load, median_seconds, report

BATCH_SIZE = 256
INT8_NETWORKS: dict[str, dict[str, Any]] = {
    "int8": {},
    "int8-small": {
        "encoder_units": (16,),
        "attention_units": 16,
        "hops": 2,
        "head_units": 32,
        "linear_path": False,
        "trust": False,
    },
}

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


def compare_formats(name: str, folder: Path) -> None:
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


def compare_int8(name: str, options: dict[str, Any], folder: Path) -> None:
    train, validation, test = load(name).split(seed=0)
    model = samv.SAMVClassifier(random_state=0, **options).fit(train, validation_data=validation).model_
    inputs = {name: view.astype("float32") for name, view in dense(test).items()}
    inputs["present"] = test.present.astype("float32")
    rows = [{name: values[row : row + 1] for name, values in inputs.items()} for row in range(len(test))]

    figures: dict[str, float] = {"test_rows": len(test)}
    classes = {}
    for form, quantize, calibration_data in (("float32", None, None), ("int8", "int8", train)):
        path = folder / f"{form}.tflite"
        export = samv.export_tflite(model, path, validation, quantize, calibration_data=calibration_data, batch_size=1)
        run = Interpreter(str(export.path)).get_signature_runner("masked")
        classes[form] = np.concatenate([run(**row)["class_id"] for row in rows])
        figures[f"{form}_kb"] = export.size / 1e3
        figures[f"{form}_accuracy"] = 100 * np.mean(classes[form] == test.y)
        figures[f"{form}_row_ms"] = 1e3 * median_seconds(partial(run, **rows[0]), 201)
    changed_rows = np.sum(classes["float32"] != classes["int8"])
    report(**figures, changed_rows=changed_rows, mean_difference=export.mean_difference)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if len(sys.argv) > 2:
            compare_int8(sys.argv[1], INT8_NETWORKS[sys.argv[2]], Path(scratch))
        else:
            compare_formats(sys.argv[1], Path(scratch))
