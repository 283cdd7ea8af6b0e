"""A run folder, as it is read back."""

import json
import zipfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData, digest, identity
from samv_data.errors import InputError, refuse_newer, warn
from samv_data.files import PathLike, new_file
from samv_data.readers import load_views
from samv_data.spreadsheets import write_csv
from samv_keras.evaluation.explanation import Explanation, chosen_rows, explain
from samv_keras.model.drift import warn_of_drift
from samv_keras.model.inference import predict_rows
from samv_keras.model.model import SAMVModel, check_model
from samv_keras.model.rows import Rows, input_rows
from samv_keras.runs.trained_rows import were_trained_on
from samv_keras.training.predictions import Predictions
from samv_keras.training.recipe import Progress

FORMAT_VERSION = 2
MODEL, METRICS, RECORD, HISTORY, SPLIT = "model.keras", "metrics.json", "run.json", "history.csv", "split.csv"
TEST, OUT_OF_FOLD, EXPLANATION = "test_predictions.csv", "out_of_fold.csv", "explanation.json"


@dataclass(frozen=True)
class Run:
    """What `train` wrote. `metrics` is metrics.json, and `record` is run.json."""

    path: Path
    metrics: dict[str, Any]
    record: dict[str, Any]

    @cached_property
    def model(self) -> SAMVModel:
        try:
            return check_model(keras.models.load_model(self.path / MODEL))
        except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
            cause = error.__cause__ if isinstance(error.__cause__, InputError) else error
            raise InputError(f"Cannot load {self.path / MODEL}: {cause}") from error

    @cached_property
    def history(self) -> pd.DataFrame:
        return pd.read_csv(self.path / HISTORY)

    @cached_property
    def explanation(self) -> Explanation | None:
        """That of the test rows or, after cross-validation, of the out-of-fold rows. Format 1 has none."""
        path = self.path / EXPLANATION
        return Explanation.from_dict(json.loads(path.read_bytes())) if path.exists() else None

    def read(self, path: Any, **options: Any) -> MultiViewData:
        """`load_views` for new samples. The model's schema, and how the training data was read, settle the guesses."""
        source = self.record["source"] or {}
        return load_views(path, **{"schema": self.model.schema, "hints": source.get("settled"), **options})

    def evaluate(self, data: MultiViewData) -> dict[str, Any]:
        """The scores of the labelled rows, as in metrics.json."""
        scores, rows = Predictions.of(self.model, data).scores(), input_rows(self.model.schema, data)
        warn_of_drift(self.model, rows)
        self._warn_of_trained(self._trained(data, rows))
        return scores

    def predict(self, data: MultiViewData, out: PathLike | None = None, overwrite: bool = False) -> pd.DataFrame:
        """`id`, then `prediction` and one probability a class, or one column a target. Also written as CSV to `out`."""
        task, rows = self.model.task, input_rows(self.model.schema, data)
        warn_of_drift(self.model, rows)
        answers = predict_rows(self.model, rows)
        table = task.table(answers, task.decide(answers, self.model.calibration))
        table.insert(0, "id", data.ids, allow_duplicates=True)
        if out is not None:
            with new_file(out, overwrite) as aside:
                write_csv(table, aside)
        return table

    def explain(
        self,
        data: MultiViewData,
        *,
        sample: Any = None,
        label: Any = None,
        cv: Any = None,
        progress: Progress | None = None,
    ) -> Explanation:
        """As `samv.explain`, on the rows that were not trained on. A cross-validated run adds its folds' stability."""
        if cv is not None:
            return explain(self.model, data, sample=sample, label=label, cv=cv, progress=progress)
        folds = self.explanation if self.record.get("cv") else None
        if folds and sample is None and label is None and digest(data) == self.record["digest"]:
            return folds
        rows, trained = chosen_rows(data, sample, label), self._trained(data, input_rows(self.model.schema, data))
        rows &= ~trained | trained[rows].all()
        if sample is None:
            self._warn_of_trained(trained[rows])
        found = explain(self.model, data[rows])
        if folds is None:
            return found
        features = found.features.drop(columns="stability").merge(folds.features[["view", "feature", "stability"]])
        return replace(found, features=features, views=found.views.assign(rank_agreement=folds.views["rank_agreement"]))

    def own_data(self) -> MultiViewData | None:
        """The data that it was trained from, or None if that has been moved or changed."""
        if not (source := self.record["source"]):
            return None
        try:
            schema = {"schema": self.model.schema} if self.record.get("like") else {}
            data = load_views(source["paths"], **source["options"], **schema)
        except InputError:
            return None
        same = identity(data) == self.record["data"] if "data" in self.record else digest(data) == self.record["digest"]
        return data if same else None

    def held_out(self) -> MultiViewData | None:
        """The run's validation and test rows. None if it has none, or if its data has been moved or changed."""
        data = self.own_data()
        if data is None or not (self.path / SPLIT).exists():
            return None
        held = self._parts().isin(["validation", "test"]).to_numpy()
        return data[held] if held.any() else None

    def _parts(self) -> pd.Series:
        return pd.read_csv(self.path / SPLIT, usecols=["part"])["part"]

    def _trained(self, data: MultiViewData, rows: Rows) -> np.ndarray:
        if (self.path / SPLIT).exists() and self.record["format_version"] > 1:
            return were_trained_on(self.path / SPLIT, data.ids, rows)
        same = (self.path / SPLIT).exists() and digest(data) == self.record["digest"]
        return (self._parts() == "train").to_numpy() if same else np.zeros(len(data), bool)

    def _warn_of_trained(self, trained: np.ndarray) -> None:
        if trained.any():
            warn(f"The run was trained on {trained.sum()} of these {len(trained)} samples, so the scores are too good.")


def load_run(path: PathLike) -> Run:
    """Opens a folder that `train` wrote."""
    folder = Path(path)
    try:
        record, metrics = (json.loads((folder / name).read_bytes()) for name in (RECORD, METRICS))
        version = record["format_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a run ({error}). Name the folder that `samv train --out` wrote.") from None
    refuse_newer(path, version, FORMAT_VERSION)
    return Run(folder, metrics, record)
