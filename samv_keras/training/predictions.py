"""A model's answers beside the labels, and their scores."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from samv_keras.model.inference import predict_rows
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import given_rows
from samv_keras.tasks.base import Task


@dataclass(frozen=True, eq=False)
class Predictions:
    task: Task
    y: np.ndarray
    answers: np.ndarray
    decided: np.ndarray

    @classmethod
    def of(cls, model: SAMVModel, data: Any) -> "Predictions":
        """For the labelled rows."""
        rows = given_rows(model.schema, data)
        answers = predict_rows(model, rows)
        return cls(model.task, np.asarray(rows.y), answers, model.task.decide(answers, model.calibration))

    @classmethod
    def pooled(cls, parts: Sequence["Predictions"]) -> "Predictions":
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in ("y", "answers", "decided"))
        return cls(parts[0].task, *arrays)

    def metric(self, name: str) -> float:
        return float(self.task.metrics[name].compute(self.y, self.answers, self.decided))

    def metrics(self) -> dict[str, float]:
        return {name: self.metric(name) for name in self.task.metrics}

    def table(self) -> pd.DataFrame:
        return self.task.table(self.answers, self.decided, self.y)

    def scores(self) -> dict[str, Any]:
        """As metrics.json holds them. "baseline" has the metrics of always guessing the majority or the mean."""
        guessed = self.task.guess(self.y)
        baseline = Predictions(self.task, self.y, guessed, self.task.decide(guessed, {})).metrics()
        details = self.task.details(self.y, self.answers, self.decided)
        return as_json({"samples": len(self.y), **self.metrics(), "baseline": baseline, **details})


def as_json(value: Any) -> Any:
    """Plain Python, with None for a number that is not defined."""
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [as_json(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
