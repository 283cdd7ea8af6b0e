"""One object for each kind of target. No other code asks which kind it has."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from samv_data.errors import InputError, unknown_name
from samv_data.labels import class_array
from samv_keras.tasks.base import Task
from samv_keras.tasks.classification import Classification
from samv_keras.tasks.regression import Regression

TASKS: dict[str, type[Task]] = {"classification": Classification, "regression": Regression}
METRICS = {name: metric for task in TASKS.values() for name, metric in task.metrics.items()}
MOST_STREAMED_CLASSES = 1_000_000


def read_labels(columns: Mapping[Any, np.ndarray], task: str | None) -> tuple[Task, np.ndarray]:
    """The task and its `y`, from each column of labels under its name or None. Fractions mean regression."""
    if task is not None and task not in TASKS:
        raise unknown_name("task", task, TASKS)
    if task is None and any(map(_has_fractions, columns.values())):
        task = "regression"
    return TASKS[task or "classification"].read(columns, asked=task is not None)


def no_labels() -> Task:
    return Classification(class_array([]))


def stored_task(stored: Mapping[str, Any]) -> Task:
    return next(task(class_array(stored[task.key])) for task in TASKS.values() if task.key in stored)


def streamed_task(y: np.ndarray) -> tuple[Task, np.ndarray]:
    """A stream has no names: its whole numbers are class codes."""
    columns = y.reshape(len(y), -1).T
    if y.dtype.kind == "f" and _has_fractions(columns.ravel()):
        task, y = Regression.read(dict(enumerate(columns)), asked=True)
        if not task.known(y).all():
            raise InputError("A target in the data set is NaN. Filter out those rows.")
        return task, y
    if y.dtype.kind not in "biuf" or len(columns) > 1 or not ((y >= 0) & (y < MOST_STREAMED_CLASSES)).all():
        raise InputError(f"Expected class codes 0, 1, 2, ... in the data set, but found {y[:3].tolist()}.")
    return Classification(np.arange(int(y.max()) + 1)), y.ravel().astype("int32")


def _has_fractions(values: np.ndarray) -> bool:
    if pd.api.types.infer_dtype(values) not in ("floating", "mixed-integer-float", "decimal"):
        return False
    numbers = pd.to_numeric(values).astype(float)
    return bool((numbers[np.isfinite(numbers)] % 1).any())
