"""views.py hapt|digits SEED: sequences and images as views, beside a random forest, and through both exports."""

import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import samv_keras as samv
from benchmarks.accuracy.cases import read, split
from benchmarks.common import report

Part = tuple[dict[str, Any], np.ndarray]
SENSORS = ("acc", "gyro")
DIGIT = (16, 15, 1)


def hapt() -> tuple[Part, Part]:
    """The published split, which is by subject."""
    stored = dict(np.load(Path(os.environ["SAMV_DATA"], "sequences_and_images", "hapt", "segments.npz")))
    views = {name: np.split(stored[name] * stored[f"{name}_scale"], stored["offsets"][1:-1]) for name in SENSORS}
    train, test = (
        ({name: [views[name][row] for row in rows] for name in SENSORS}, stored["activity"][rows])
        for rows in (np.flatnonzero(~stored["is_test"]), np.flatnonzero(stored["is_test"]))
    )
    return train, test


def summaries(views: dict[str, Any]) -> np.ndarray:
    figures = (np.mean, np.std, np.min, np.max)
    return np.hstack([[figure(steps, axis=0) for steps in view] for view in views.values() for figure in figures])


def fitted(train: Part, test: Part, seed: int, name: str, **fit: Any) -> tuple[Any, dict[str, float]]:
    start = time.process_time()
    estimator = samv.SAMVClassifier(random_state=seed).fit(*train, **fit)
    return estimator, {f"{name}_cpu_s": time.process_time() - start, name: 100 * estimator.score(*test)}


def exported(estimator: Any, views: dict[str, Any]) -> dict[str, float]:
    """Each export fails by itself if it differs from the model on these rows."""
    with tempfile.TemporaryDirectory() as folder:
        samv.export_saved_model(estimator.model_, Path(folder, "serving"), views)
        lite = samv.export_tflite(estimator.model_, Path(folder, "model.tflite"), views)
    return {"tflite_difference": lite.largest_difference, "tflite_mb": lite.size / 1e6}


def measure_hapt(seed: int) -> dict[str, float]:
    train, test = hapt()
    forest = RandomForestClassifier(500, random_state=seed).fit(summaries(train[0]), train[1])
    estimator, figures = fitted(train, test, seed, "defaults")
    padding = ((0, 0), (100, 501), (0, 0))
    longer = {name: np.pad(x, padding, constant_values=np.nan) for name, x in samv.MultiViewData(test[0]).views.items()}
    figures["padding_difference"] = np.abs(estimator.predict_proba(longer) - estimator.predict_proba(test[0])).max()
    return {"forest": 100 * forest.score(summaries(test[0]), test[1]), **figures, **exported(estimator, test[0])}


def measure_digits(seed: int) -> dict[str, float]:
    tables = split(*read("handwritten"), seed)
    (pixels,) = (name for name, x in tables[0][0].items() if x.shape[1] == np.prod(DIGIT))
    shaped = [(x | {pixels: x[pixels].reshape(-1, *DIGIT)}, y) for x, y in tables]
    cases = {"tables": tables, "image": [({pixels: x[pixels]}, y) for x, y in shaped], "image_and_tables": shaped}
    figures: dict[str, float] = {}
    for name, (train, validation, test) in cases.items():
        estimator, own = fitted(train, test, seed, name, validation_data=validation)
        figures |= own
    return figures | exported(estimator, shaped[2][0])


if __name__ == "__main__":
    report(**{"hapt": measure_hapt, "digits": measure_digits}[sys.argv[1]](int(sys.argv[2])))
