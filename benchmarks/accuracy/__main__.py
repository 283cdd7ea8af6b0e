"""python -m benchmarks.accuracy [METHOD:CONDITION ...]: fits what is missing, and prints means over the splits."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd
import scipy.special

import samv_keras as samv
from benchmarks.accuracy.cases import NAMES, Part, Views, read, split, with_absent, with_mixups
from benchmarks.accuracy.pipeline import fit_pipeline
from samv_keras.model.inference import predict_rows
from samv_keras.model.rows import input_rows
from samv_keras.training.axes import as_points
from samv_keras.training.distillation import fit_teacher

RESULTS = Path(__file__).parents[1] / "results" / "accuracy.jsonl"
RECIPES: dict[str, dict[str, Any]] = {
    "recipe": {},
    "mean": {"fusion": "mean"},
    "concat": {"fusion": "concat"},
    "one_scaling": {"second_scaling": False},
    "no_linear_path": {"linear_path": False},
}
# The number of splits of each method and condition.
JOBS = {
    **dict.fromkeys(("recipe:clean", "pipeline:clean", "teacher:clean"), 10),
    "plain:clean": 3,
    **{f"{method}:{condition}": 1 for method in ("recipe", "pipeline") for condition in ("absent", "mixup")},
    **{f"{method}:clean": 1 for method in list(RECIPES)[1:]},
}
BINS = 10

Answer = Callable[[Views], np.ndarray]


def fit(method: str, train: Part, validation: Part, seed: int) -> tuple[Answer | None, Answer, Any]:
    """What gives classes, if the probabilities do not; what gives probabilities; and the Keras model, if any."""
    if method == "pipeline":
        return *fit_pipeline(train, validation, seed), None
    if method in RECIPES:
        fitted = samv.SAMVClassifier(random_state=seed, **RECIPES[method]).fit(*train, validation_data=validation)
        return None, fitted.predict_proba, fitted.model_
    model = samv.build_model(samv.MultiViewData(*train), seed=seed)
    if method == "teacher":
        teacher, axes, _ = fit_teacher(model, train, validation, None, np.random.default_rng(seed))
        return (
            None,
            lambda x: scipy.special.softmax(teacher.scores(as_points(axes, input_rows(model.schema, x))), 1),
            None,
        )
    stop = keras.callbacks.EarlyStopping(patience=10, restore_best_weights=True)
    model.fit(*train, validation_data=validation, epochs=100, callbacks=[stop], verbose=0)
    return None, lambda x: predict_rows(model, input_rows(model.schema, x)), model


def measure(method: str, condition: str, parts: list[Part], seed: int) -> dict[str, float]:
    random, wrong = np.random.default_rng(seed), None
    if condition == "absent":
        parts = [with_absent(part, random) for part in parts]
    elif condition == "mixup":
        mixed = [with_mixups(part, random) for part in parts]
        parts, wrong = [part for part, _ in mixed], mixed[2][1]
    (train, validation, (x, y)), start = parts, time.perf_counter()
    classes, probabilities, model = fit(method, train, validation, seed)
    found, predict = {"seconds": time.perf_counter() - start}, classes or (lambda x: probabilities(x).argmax(axis=1))
    p = probabilities(x)
    found["accuracy"] = 100 * np.mean(predict(x) == y)
    found["log_loss"] = -np.log(p[np.arange(len(y)), y].clip(1e-15)).mean()
    gaps = np.bincount((p.max(axis=1) * BINS).clip(0, BINS - 1).astype(int), p.max(axis=1) - (p.argmax(axis=1) == y))
    found["calibration_error"] = 100 * np.abs(gaps).sum() / len(y)
    if condition == "clean":
        found["absent_at_test"] = 100 * np.mean(predict(with_absent((x, y), random)[0]) == y)
    if wrong is not None and model is not None:
        weights = predict_rows(model.network.until(model.network.attention), input_rows(model.schema, x)).mean(axis=1)
        by_view = [
            (own[bad].mean(), own[~wrong.any(axis=1)].mean())
            for own, bad in zip(weights.T, wrong.T, strict=True)
            if bad.any()
        ]
        found["attention_if_wrong"], found["attention_if_right"] = np.mean(by_view, axis=0)
    return {name: round(float(value), 4) for name, value in found.items()}


def finished() -> list[dict[str, Any]]:
    return [json.loads(line) for line in RESULTS.read_text().splitlines()] if RESULTS.exists() else []


if __name__ == "__main__":
    RESULTS.parent.mkdir(exist_ok=True)
    for job in sys.argv[1:] or JOBS:
        for name in NAMES:
            done = {row["seed"] for row in finished() if (row["job"], row["set"]) == (job, name)}
            for seed in sorted(set(range(JOBS[job])) - done):
                method, condition = job.split(":")
                figures = measure(method, condition, split(*read(name), seed), seed)
                with RESULTS.open("a") as file:
                    file.write(json.dumps({"job": job, "set": name, "seed": seed, **figures}) + "\n")
    table = pd.DataFrame(finished())
    print(table.pivot_table("accuracy", "set", "job").loc[NAMES].round(1).to_string())
    for seeds in sorted(set(JOBS.values())):
        rows = table[(table["seed"] < seeds) & (table["job"].map(JOBS) >= seeds)]
        means = rows.drop(columns=["set", "seed"]).groupby("job").mean().round(3)
        print(f"\nMeans over the first {seeds} splits\n{means.to_string()}")
