"""python -m benchmarks.accuracy [METHOD:CONDITION ...]: fits what is missing, and prints means over the splits.

In the condition "clean" the data is as published, and in "absent" rows lack views.
"""

import json
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import SET_NAMES
from benchmarks.accuracy.cases import Samples, read, split, with_absent_views
from benchmarks.accuracy.methods import Classifier, fit

RESULTS = Path(__file__).parents[1] / "results" / "accuracy.jsonl"
SPLITS_PER_JOB = {
    "recipe:clean": 10,
    "pipeline:clean": 10,
    "plain:clean": 10,
    "recipe:absent": 1,
    "pipeline:absent": 1,
    "mean:clean": 1,
    "concat:clean": 1,
    "one_scaling:clean": 1,
    "no_linear_path:clean": 1,
}
CALIBRATION_BINS = 10


def accuracy(classifier: Classifier, samples: Samples) -> float:
    """In percent."""
    return 100 * np.mean(classifier.predict(samples.views) == samples.y)


def log_loss(probabilities: np.ndarray, y: np.ndarray) -> float:
    of_true_class = probabilities[np.arange(len(y)), y]
    return -np.log(of_true_class.clip(1e-15)).mean()


def calibration_error(probabilities: np.ndarray, y: np.ndarray) -> float:
    """The expected calibration error, in points."""
    confidence = probabilities.max(axis=1)
    is_correct = probabilities.argmax(axis=1) == y
    bins = (confidence * CALIBRATION_BINS).clip(0, CALIBRATION_BINS - 1).astype(int)
    overconfidence_by_bin = np.bincount(bins, weights=confidence - is_correct)
    return 100 * np.abs(overconfidence_by_bin).sum() / len(y)


def measure(job: str, samples: Samples, seed: int) -> dict[str, float]:
    method, condition = job.split(":")
    random = np.random.default_rng(seed)
    train, validation, test = split(samples, seed)
    if condition == "absent":
        train, validation, test = (with_absent_views(part, random) for part in (train, validation, test))

    start = time.perf_counter()
    classifier = fit(method, train, validation, seed)
    figures = {"seconds": time.perf_counter() - start, "accuracy": accuracy(classifier, test)}
    probabilities = classifier.predict_proba(test.views)
    figures["log_loss"] = log_loss(probabilities, test.y)
    figures["calibration_error"] = calibration_error(probabilities, test.y)
    if condition == "clean":
        figures["absent_at_test"] = accuracy(classifier, with_absent_views(test, random))
    return {name: round(float(value), 4) for name, value in figures.items()}


def read_results() -> list[dict[str, str | float]]:
    """One row for each finished fit."""
    return [json.loads(line) for line in RESULTS.read_text().splitlines()] if RESULTS.exists() else []


def fit_missing(jobs: Iterable[str]) -> None:
    RESULTS.parent.mkdir(exist_ok=True)
    for job in jobs:
        for name in SET_NAMES:
            finished_seeds = {row["seed"] for row in read_results() if row["job"] == job and row["set"] == name}
            for seed in range(SPLITS_PER_JOB[job]):
                if seed in finished_seeds:
                    continue
                row = {"job": job, "set": name, "seed": seed, **measure(job, read(name), seed)}
                with RESULTS.open("a") as file:
                    file.write(json.dumps(row) + "\n")


def print_means() -> None:
    """The accuracy by set, and then every figure, over the splits that the jobs of each table have in common."""
    results = pd.DataFrame(read_results())
    print(results.pivot_table("accuracy", index="set", columns="job").loc[SET_NAMES].round(1).to_string())
    planned_splits = results["job"].map(SPLITS_PER_JOB)
    for n_splits in sorted(set(SPLITS_PER_JOB.values())):
        rows = results[(results["seed"] < n_splits) & (planned_splits >= n_splits)]
        means = rows.drop(columns=["set", "seed"]).groupby("job").mean().round(3)
        print(f"\nMeans over the first {n_splits} splits\n{means.to_string()}")


if __name__ == "__main__":
    fit_missing(sys.argv[1:] or SPLITS_PER_JOB)
    print_means()
