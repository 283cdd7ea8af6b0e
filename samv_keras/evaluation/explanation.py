"""Explanation: the importance that one or several models measured, as tables under the user's names."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from samv_data.files import PathLike, new_folder
from samv_data.spreadsheets import write_csv
from samv_keras.evaluation.importance import Importance
from samv_keras.model.json_values import to_json

TOP = 10
TABLES = ("views", "features", "attention", "attention_by_class")


@dataclass(frozen=True, eq=False)
class Explanation:
    """What `explain` returns. docs/evaluation.md defines each figure.

    A column is NaN where it needs labels or folds, and there are none.

    Attributes:
        views: One row a view: `attention`, `worth`, `alone`, `shift` and `rank_agreement`.
        features: One row a column, the most important of each view first: `importance`, `effect`, `rank`, `stability`.
            For one class or one sample, `direction` says whether the value is above the training mean. `effect` does
            not: it is the push toward the predicted class.
        attention: Hops by views. None for a fusion that has no weights.
        attention_by_class: Classes by views, or None.
        hop_overlap: From 0, where the hops read different views, to 1, where they are alike. None with one hop.
        metric: That of `worth` and `alone`.
        samples: The rows that were read, in all folds together.
        folds: The models that it is the mean of.
        prediction: For one sample, its row of a table of predictions, by the model that is explained.
        held_out: Whether it is known that no model was trained on the rows that it explains.

    Example:
        explanation = samv.explain(model, test)
        explanation.views["worth"], explanation.top(5)
    """

    views: pd.DataFrame
    features: pd.DataFrame
    attention: pd.DataFrame | None
    attention_by_class: pd.DataFrame | None
    hop_overlap: float | None
    metric: str
    samples: int
    folds: int
    prediction: dict[str, Any] | None = None
    held_out: bool = False

    def top(self, count: int = TOP) -> pd.DataFrame:
        """The rows of `features` for each view's `count` most important features."""
        return self.features[(self.features["rank"] <= count) & (self.features["importance"] > 0)]

    def save(self, out: PathLike) -> None:
        """Writes each table as a CSV file of its name, in a new or empty folder."""
        with new_folder(out) as folder:
            self.write(folder)

    def write(self, folder: Path) -> None:
        """As `save`, in a folder that exists."""
        for name in TABLES:
            if (table := getattr(self, name)) is not None:
                with_index = table.reset_index(allow_duplicates=True) if table.index.name else table
                write_csv(with_index, folder / f"{name}.csv")

    def to_dict(self) -> dict[str, Any]:
        """All of it, as JSON can hold it."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        tables = {name: values[name].to_dict("tight") for name in TABLES if values[name] is not None}
        return to_json(values | tables)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Explanation":
        tables = {name: pd.DataFrame.from_dict(stored[name], "tight") for name in TABLES if stored[name]}
        for table in tables.values():
            for name in table.columns[table.isna().all()]:
                table[name] = np.nan  # In place of None, so that it is a column of numbers again.
        return cls(**{**stored, **tables})


def combine_importances(importances: Sequence[Importance], with_direction: bool = False) -> Explanation:
    """The mean over the models of a cross-validation, or just one model's. Only a class or a sample has a direction."""
    names = importances[0].schema.names
    attention = _attention_by_hop(importances)
    features = [_feature_table(importances, view, with_direction) for view in range(len(names))]

    views = _mean_by_index([pd.DataFrame(importance.views, names) for importance in importances])
    views.insert(0, "attention", np.nan if attention is None else attention.mean())
    views["rank_agreement"] = [_rank_agreement(importances, view) for view in range(len(names))]
    by_class = [pd.DataFrame(each.attention_by_class, names).T for each in importances if each.attention_by_class]
    return Explanation(
        views=views.rename_axis("view").astype(float),
        features=pd.concat(features, ignore_index=True),
        attention=attention,
        attention_by_class=_mean_by_index(by_class).rename_axis("class") if by_class else None,
        hop_overlap=to_json(np.mean([importance.hop_overlap for importance in importances])),
        metric=importances[0].metric,
        samples=sum(importance.samples for importance in importances),
        folds=len(importances),
        held_out=len(importances) > 1,
    )


def _mean_by_index(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables).groupby(level=0, sort=False).mean()


def _attention_by_hop(importances: Sequence[Importance]) -> pd.DataFrame | None:
    weights = [importance.attention for importance in importances if importance.attention is not None]
    if not weights:
        return None
    hops = pd.RangeIndex(1, len(weights[0]) + 1, name="hop")
    return pd.DataFrame(np.mean(weights, axis=0), hops, importances[0].schema.names)


def _absolute_attributions(importances: Sequence[Importance], view: int) -> pd.DataFrame:
    """One row a column of the view, and one column a model."""
    return pd.DataFrame(np.transpose([importance.features[view].absolute for importance in importances]))


def stability_of(importance: pd.DataFrame) -> pd.Series:
    """From (a view's columns, models), the share of the models in which each column is among the first."""
    is_among_top = (importance.rank(ascending=False) <= min(TOP, math.ceil(len(importance) / 4))) & (importance > 0)
    return is_among_top.mean(axis=1) * (1 if importance.shape[1] > 1 else np.nan)


def _feature_table(importances: Sequence[Importance], view: int, with_direction: bool) -> pd.DataFrame:
    schema = importances[0].schema.views[view]
    absolute = _absolute_attributions(importances, view)
    shift = np.mean([importance.features[view].shift for importance in importances], axis=0)
    table = pd.DataFrame(
        {
            "view": schema.name,
            "feature": schema.feature_names,
            "importance": absolute.mean(axis=1),
            "effect": np.mean([importance.features[view].signed for importance in importances], axis=0),
            "stability": stability_of(absolute),
            **({"direction": np.select([shift > 0, shift < 0], ["up", "down"], "")} if with_direction else {}),
        }
    ).sort_values("importance", ascending=False, kind="stable")
    table.insert(2, "rank", np.arange(1, schema.n_columns + 1))
    return table


def _rank_agreement(importances: Sequence[Importance], view: int) -> float:
    """The mean of Spearman's correlation between two models' rankings of the view's features."""
    correlations = _absolute_attributions(importances, view).rank().corr().to_numpy()
    return pd.Series(correlations[np.triu_indices(len(importances), 1)]).mean()
