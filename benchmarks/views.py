"""views.py hapt|digits SEED: sequences and images as views, beside a random forest, and through both exports."""

import math
import os
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import samv_keras as samv
from benchmarks.accuracy.cases import Samples, read, split
from benchmarks.common import report

SENSORS = ("acc", "gyro")
DIGIT_SHAPE = (16, 15, 1)


class Recordings(NamedTuple):
    """For each sensor, one array of (steps, channels) a sample."""

    views: dict[str, list[np.ndarray]]
    y: np.ndarray


def read_hapt() -> tuple[Recordings, Recordings]:
    """The published training and test parts, which are split by subject."""
    arrays = dict(np.load(Path(os.environ["SAMV_DATA"], "sequences_and_images", "hapt", "segments.npz")))
    boundaries = arrays["offsets"][1:-1]
    segments = {sensor: np.split(arrays[sensor] * arrays[f"{sensor}_scale"], boundaries) for sensor in SENSORS}

    def take(rows: np.ndarray) -> Recordings:
        views = {sensor: [segments[sensor][row] for row in rows] for sensor in SENSORS}
        return Recordings(views, arrays["activity"][rows])

    return take(np.flatnonzero(~arrays["is_test"])), take(np.flatnonzero(arrays["is_test"]))


def summary_features(recordings: Recordings) -> np.ndarray:
    """Each channel's mean, deviation, minimum and maximum."""
    columns = []
    for segments in recordings.views.values():
        for statistic in (np.mean, np.std, np.min, np.max):
            columns.append([statistic(segment, axis=0) for segment in segments])
    return np.hstack(columns)


def fit_and_score(
    name: str, train: Samples | Recordings, validation: Samples | None, test: Samples | Recordings, seed: int
) -> tuple[samv.SAMVClassifier, dict[str, float]]:
    start = time.process_time()
    classifier = samv.SAMVClassifier(random_state=seed).fit(train.views, train.y, validation_data=validation)
    seconds = time.process_time() - start
    return classifier, {f"{name}_cpu_s": seconds, name: 100 * classifier.score(test.views, test.y)}


def export_figures(model: samv.SAMVModel, views: Mapping[str, object]) -> dict[str, float]:
    """Each export fails by itself if it differs from the model on these rows."""
    with tempfile.TemporaryDirectory() as folder:
        samv.export_saved_model(model, Path(folder, "serving"), views)
        tflite = samv.export_tflite(model, Path(folder, "model.tflite"), views)
    return {"tflite_difference": tflite.largest_difference, "tflite_mb": tflite.size / 1e6}


def padding_difference(classifier: samv.SAMVClassifier, recordings: Recordings) -> float:
    """The largest change in a probability when every sample gets more padding, before it and after."""
    padding = ((0, 0), (100, 501), (0, 0))
    views = samv.MultiViewData(recordings.views).views
    padded = {name: np.pad(view, padding, constant_values=np.nan) for name, view in views.items()}
    return float(np.abs(classifier.predict_proba(padded) - classifier.predict_proba(recordings.views)).max())


def measure_hapt(seed: int) -> dict[str, float]:
    train, test = read_hapt()
    forest = RandomForestClassifier(500, random_state=seed).fit(summary_features(train), train.y)
    classifier, figures = fit_and_score("defaults", train, None, test, seed)
    return {
        "forest": 100 * forest.score(summary_features(test), test.y),
        **figures,
        "padding_difference": padding_difference(classifier, test),
        **export_figures(classifier.model_, test.views),
    }


def measure_digits(seed: int) -> dict[str, float]:
    tables, y = read("handwritten")
    (pixel_view,) = (name for name, view in tables.items() if view.shape[1] == math.prod(DIGIT_SHAPE))
    image = {pixel_view: tables[pixel_view].reshape(-1, *DIGIT_SHAPE)}
    figures: dict[str, float] = {}
    for name, views in {"tables": tables, "image": image, "image_and_tables": tables | image}.items():
        train, validation, test = split(Samples(views, y), seed)
        classifier, scores = fit_and_score(name, train, validation, test, seed)
        figures |= scores
    return figures | export_figures(classifier.model_, test.views)  # Of the last case, which has both kinds of view.


if __name__ == "__main__":
    measure = {"hapt": measure_hapt, "digits": measure_digits}[sys.argv[1]]
    report(**measure(seed=int(sys.argv[2])))
