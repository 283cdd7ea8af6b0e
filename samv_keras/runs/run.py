"""A run folder, as it is read back."""

import json
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import pandas as pd

from samv_keras.data.dataset import MultiViewData, digest
from samv_keras.data.readers import load_views
from samv_keras.errors import InputError
from samv_keras.files import PathLike, new_file
from samv_keras.model.model import SAMVModel, check_model
from samv_keras.runs.tables import write_csv
from samv_keras.training.metrics import score

FORMAT_VERSION = 1
MODEL, METRICS, RECORD, HISTORY, SPLIT = "model.keras", "metrics.json", "run.json", "history.csv", "split.csv"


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

    def read(self, path: Any, **options: Any) -> MultiViewData:
        """`load_views` for new samples. The model's schema, and how the training data was read, settle the guesses."""
        source = self.record["source"] or {}
        return load_views(path, **{"schema": self.model.schema, "hints": source.get("settled"), **options})

    def evaluate(self, data: MultiViewData) -> dict[str, float]:
        return score(self.model, data)

    def predict(self, data: MultiViewData, out: PathLike | None = None, overwrite: bool = False) -> pd.DataFrame:
        """`id`, `prediction` and one probability a class, also written as CSV if `out` is given."""
        classes = self.model.schema.classes
        probabilities = self.model.predict(data, verbose=0)
        table = pd.DataFrame(probabilities, columns=[f"probability_{label}" for label in classes])
        table.insert(0, "id", data.ids)
        table.insert(1, "prediction", classes[probabilities.argmax(axis=1)])
        if out is not None:
            with new_file(out, overwrite) as aside:
                write_csv(table, aside)
        return table

    def held_out(self) -> MultiViewData | None:
        """The run's validation and test rows, or None if its data has been moved or changed."""
        source = self.record["source"]
        try:
            data = source and load_views(source["paths"], **source["options"])
        except InputError:
            return None
        if not data or digest(data) != self.record["digest"] or not (self.path / SPLIT).exists():
            return None
        return data[pd.read_csv(self.path / SPLIT, usecols=["part"])["part"].isin(["validation", "test"]).to_numpy()]


def load_run(path: PathLike) -> Run:
    """Opens a folder that `train` wrote."""
    folder = Path(path)
    try:
        record, metrics = (json.loads((folder / name).read_bytes()) for name in (RECORD, METRICS))
        version = record["format_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a run ({error}). Name the folder that `samv train --out` wrote.") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}; this samv-keras reads up to {FORMAT_VERSION}. Upgrade it."
        )
    return Run(folder, metrics, record)
