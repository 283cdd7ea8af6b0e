"""explain: a model's attention, and the worth of its views and features, under the user's names."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData
from samv_data.errors import InputError, unknown_name
from samv_data.files import PathLike, new_folder
from samv_data.labels import recode
from samv_data.spreadsheets import write_csv
from samv_keras.evaluation.cross_validation import cross_validate
from samv_keras.evaluation.folds import draw_folds, read_cv
from samv_keras.evaluation.importance import Importance, measure_importance
from samv_keras.model.model import check_model
from samv_keras.training.predictions import as_json
from samv_keras.training.recipe import Progress

TOP = 10
TABLES = ("views", "features", "attention", "attention_by_class")


@dataclass(frozen=True, eq=False)
class Explanation:
    """docs/evaluation.md defines each figure. A column is NaN where it needs labels or folds, and there are none.

    Attributes:
        views: One row a view: `attention`, `worth`, `alone`, `shift` and `rank_agreement`.
        features: One row a column, the most important of each view first: `importance`, `effect`, `rank`, `stability`.
        attention: Hops by views. None for a fusion that has no weights.
        attention_by_class: Classes by views, or None.
        hop_overlap: From 0, where the hops read different views, to 1, where they are alike. None with one hop.
        metric: That of `worth` and `alone`.
        samples: The rows that were read, in all folds together.
        folds: The models that it is the mean of.
    """

    views: pd.DataFrame
    features: pd.DataFrame
    attention: pd.DataFrame | None
    attention_by_class: pd.DataFrame | None
    hop_overlap: float | None
    metric: str
    samples: int
    folds: int

    @classmethod
    def of(cls, parts: Sequence[Importance]) -> "Explanation":
        first, names = parts[0], parts[0].schema.names
        views = pd.concat([pd.DataFrame(part.views, names) for part in parts]).groupby(level=0, sort=False).mean()
        attention = by_class = None
        if first.attention is not None:
            attention = pd.DataFrame(np.mean([np.asarray(part.attention) for part in parts], axis=0), columns=names)
            attention = attention.set_axis(pd.RangeIndex(1, len(attention) + 1, name="hop"))
        if found := [pd.DataFrame(part.by_class, names).T for part in parts if part.by_class]:
            by_class = pd.concat(found).groupby(level=0, sort=False).mean().rename_axis("class")
        views.insert(0, "attention", np.nan if attention is None else attention.mean())
        tables, agreements = zip(*(_features(parts, at) for at in range(len(names))), strict=True)
        views = views.assign(rank_agreement=agreements).rename_axis("view").astype(float)
        overlap, samples = as_json(np.mean([part.overlap for part in parts])), sum(part.samples for part in parts)
        features = pd.concat(tables, ignore_index=True)
        return cls(views, features, attention, by_class, overlap, first.metric, samples, len(parts))

    def top(self, count: int = TOP) -> pd.DataFrame:
        """The most important features of each view."""
        return self.features[(self.features["rank"] <= count) & (self.features["importance"] > 0)]

    def to_dict(self) -> dict[str, Any]:
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        tables = {name: found[name].to_dict("tight") for name in TABLES if found[name] is not None}
        return as_json(found | tables)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Explanation":
        tables = {name: pd.DataFrame.from_dict(stored[name], "tight") for name in TABLES if stored[name]}
        for table in tables.values():
            for name in table.columns[table.isna().all()]:
                table[name] = np.nan
        return cls(**{**stored, **tables})

    def save(self, out: PathLike) -> None:
        """Writes each table as a CSV file of its name, in a new or empty folder."""
        with new_folder(out) as folder:
            self.write(folder)

    def write(self, folder: Path) -> None:
        for name in TABLES:
            if (table := getattr(self, name)) is not None:
                named = table.reset_index(allow_duplicates=True) if table.index.name else table
                write_csv(named, folder / f"{name}.csv")


def explain(
    model: Any, data: Any, *, sample: Any = None, label: Any = None, cv: Any = None, progress: Progress | None = None
) -> Explanation:
    """What the model attends to, what each view is worth to it, and which features move its answers.

    Args:
        model: A trained model, or a run. A run leaves out the rows that it was trained on.
        data: A MultiViewData, or views. Without labels, a view's `worth` is unknown and its `shift` stands in.
        sample: The id of one sample to explain.
        label: The one class whose samples to explain.
        cv: Such as "5x2". Trains a model with the same options in each fold of `data`, and explains its held-out
            rows. That shows how stable the ranking of the features is.
        progress: As in `train`.
    """
    if hasattr(model, "explain"):
        return model.explain(data, sample=sample, label=label, cv=cv, progress=progress)
    config = check_model(model).config
    data = data if isinstance(data, MultiViewData) else MultiViewData(data)
    if cv is None:
        return Explanation.of([measure_importance(model, data[chosen_rows(data, sample, label)])])
    if sample is not None or label is not None:
        raise InputError("cv explains the whole set. Leave it out to explain one sample or one class.")
    outcomes = cross_validate(data, draw_folds(data, *read_cv(cv), config.seed or 0), config.to_dict(), progress)
    return Explanation.of([outcome.importance for outcome in outcomes])


def chosen_rows(data: MultiViewData, sample: Any, label: Any) -> np.ndarray:
    rows = np.ones(len(data), bool)
    if sample is not None:
        rows = recode(np.arange(len(data)), data.ids, [sample]) == 0
        if not rows.any():
            raise unknown_name("sample", sample, data.ids[:10_000])
    if label is not None:
        if data.y is None or not len(data.classes):
            raise InputError("To explain a class, the data needs classes as its labels.")
        if not (rows := rows & (recode(data.y, data.classes, [label]) == 0)).any():
            raise unknown_name("class among these samples", label, data.classes)
    return rows


def _features(parts: Sequence[Importance], at: int) -> tuple[pd.DataFrame, float]:
    """One view's rows of `features`, and the mean of Spearman's correlation between two folds' rankings."""
    view, (sizes, effects) = parts[0].schema.views[at], np.stack([part.features[at] for part in parts], axis=1)
    ranks = pd.DataFrame(-sizes.T).rank()
    among_top = ((ranks <= min(TOP, math.ceil(view.width / 4))) & (sizes.T > 0)).mean(axis=1)
    noun = "column" if view.kind == "table" else "channel"
    table = pd.DataFrame(
        {
            "view": view.name,
            "feature": view.columns or [f"{noun} {number}" for number in range(1, view.width + 1)],
            "importance": sizes.mean(axis=0),
            "effect": effects.mean(axis=0),
            "stability": among_top if len(parts) > 1 else np.nan,
        }
    ).sort_values("importance", ascending=False, kind="stable")
    table.insert(2, "rank", np.arange(1, view.width + 1))
    return table, pd.Series(ranks.corr().to_numpy()[np.triu_indices(len(parts), 1)]).mean()
