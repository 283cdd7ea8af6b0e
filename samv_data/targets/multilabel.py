"""Several labels as the target, of which a sample may have any number."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted
from samv_data.labels import class_array, encode_labels, natural_order
from samv_data.targets.base import UNLABELLED_STRATUM, LabelColumns, Target
from samv_data.targets.events import YES_OR_NO

TAG_SEPARATORS = ";|,"  # The first that occurs in the column. A comma may so be part of a tag.
MAX_LABELS = 10_000
MIN_STRATUM_ROWS = 5


@dataclass(frozen=True, eq=False)
class MultiLabelTarget(Target):
    """`y` is float32 (samples, labels): 1 if the sample has the label, 0 if it does not, and NaN if that is unknown.

    Attributes:
        from_tags: Whether the labels were a column of tags, which does not name a label that no sample has.
    """

    from_tags: bool = False

    kind = "multilabel"
    schema_key = "labels"
    numeric_labels = False
    has_exclusive_strata = False

    @classmethod
    def encode(cls, columns: LabelColumns, explicit: bool) -> tuple[Self, np.ndarray]:
        if len(columns) == 1 and not are_flags(columns):
            names, y = _read_tags(*columns.values())
            note = (
                f"{np.isnan(y[:, 0]).sum()} samples have an empty cell of tags, so their labels are unknown. For a"
                f" sample that has none, write {TAG_SEPARATORS[0]!r} alone."
            )
            return cls(class_array(names), note=note if np.isnan(y).any() else None, from_tags=True), y
        y = np.column_stack([_read_flags(name, cells) for name, cells in columns.items()])
        return cls(class_array(columns) if _are_positions(list(columns)) else class_array(map(str, columns))), y

    def decode(self, y: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(y, columns=self.output_names)

    def recode(self, source: Target, y: np.ndarray, strict: bool = True) -> np.ndarray:
        """Labels are matched by name, or by position if either side has no names. One that is not given is unknown."""
        if not isinstance(source, MultiLabelTarget):
            try:
                source, y = self.encode({name: cells.to_numpy() for name, cells in source.decode(y).items()}, True)
            except InputError:
                if strict:
                    raise
                return np.full((len(y), self.n_outputs), np.nan, "float32")
        if source.n_outputs == self.n_outputs and any(_are_positions(t.output_names.tolist()) for t in (self, source)):
            return y
        if strict and not set(source.output_names) & set(self.output_names):
            raise InputError(f"The model predicts {quoted(self.output_names)}. Give labels under those names.")
        recoded = source.decode(y).reindex(columns=self.output_names).to_numpy("float32")
        return np.where(np.isnan(recoded) & source.is_labelled(y)[:, None], 0, recoded) if source.from_tags else recoded

    def is_labelled(self, y: np.ndarray) -> np.ndarray:
        return ~np.isnan(y).all(axis=1)

    def strata(self, y: np.ndarray) -> tuple[np.ndarray, list[object]]:
        """A row goes with the rarest of its labels that has enough rows."""
        has_label = y == 1
        codes, names = np.where(self.is_labelled(y), 0, 1), list[object](["(no rare label)", UNLABELLED_STRATUM])
        for label in np.argsort(has_label.sum(axis=0), kind="stable"):
            if (rows := has_label[:, label] & (codes == 0)).sum() >= MIN_STRATUM_ROWS:
                codes[rows] = len(names)
                names.append(self.output_names[label])
        if 0 < np.sum(codes == 0) < MIN_STRATUM_ROWS and len(names) > 2:
            codes[codes == 0] = len(names) - 1
        return codes, names

    def memberships(self, y: np.ndarray) -> np.ndarray:
        """For each label, the rows with its rarer answer, and those where it is unknown."""
        rarer = (y == 1).sum(axis=0) <= (y == 0).sum(axis=0)
        return np.hstack([y == rarer, np.isnan(y)])

    def class_members(self, y: np.ndarray) -> np.ndarray:
        return y == 1

    def describe(self, y: np.ndarray) -> dict[str, Any]:
        counts = {
            str(name): {
                "yes": int((cells == 1).sum()),
                "no": int((cells == 0).sum()),
                "unknown": int(np.isnan(cells).sum()),
            }
            for name, cells in zip(self.output_names, y.T, strict=True)
        }
        return {"labels": counts}

    def check_learnable(self, y: np.ndarray) -> None:
        if not ((y == 0).any(axis=0) & (y == 1).any(axis=0)).any():
            raise InputError(
                f"No label is both present and absent among the {len(y)} training samples. Write 0 where a sample is"
                " known not to have a label, since an empty cell means unknown."
            )


def are_flags(columns: LabelColumns) -> bool:
    """Whether every cell says yes or no, or is missing."""
    return all(None not in _meanings(cells)[1] for cells in columns.values())


def is_one_hot(y: np.ndarray) -> bool:
    return bool((y[~np.isnan(y).all(axis=1)].sum(axis=1) == 1).all())


def _are_positions(names: list[Any]) -> bool:
    return names == list(range(len(names)))


def _meanings(cells: np.ndarray) -> tuple[np.ndarray, list[int | None], np.ndarray]:
    codes, values = encode_labels(cells)
    return codes, [YES_OR_NO.get(re.sub(r"\.0+$", "", str(value).strip().lower())) for value in values], values


def _read_flags(name: object, cells: np.ndarray) -> np.ndarray:
    codes, meanings, values = _meanings(cells)
    if None in meanings:
        others = [value for value, meaning in zip(values, meanings, strict=True) if meaning is None]
        raise InputError(
            f"The label {name!r} must hold 0 and 1, with an empty cell (NaN) for unknown, but holds {quoted(others)}."
            " For several numeric targets, pass --task regression (task='regression')."
        )
    return np.array([*meanings, np.nan], "float32")[codes]


def split_tags(texts: np.ndarray) -> list[set[str]]:
    separator = next((mark for mark in TAG_SEPARATORS if any(mark in str(text) for text in texts)), TAG_SEPARATORS[0])
    return [{tag.strip() for tag in str(text).split(separator)} - {""} for text in texts]


def _read_tags(cells: np.ndarray) -> tuple[list[str], np.ndarray]:
    """A missing cell is a sample whose labels are unknown. One with a separator alone has none."""
    codes, texts = encode_labels(cells)
    tag_sets = split_tags(texts)
    names = sorted(set().union(*tag_sets), key=lambda name: (natural_order(name), name))
    if not 0 < len(names) <= MAX_LABELS:
        raise InputError(f"Expected from 1 to {MAX_LABELS:,} different tags as labels, but found {len(names)}.")
    position = {name: index for index, name in enumerate(names)}
    y = np.zeros((len(texts) + 1, len(names)), "float32")
    for row, tags in enumerate(tag_sets):
        y[row, [position[tag] for tag in tags]] = 1
    y[-1] = np.nan
    return names, y[codes]
