"""A class as the target."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted, warn
from samv_data.labels import UNLABELLED, encode_labels, recode, warn_of_lookalikes
from samv_data.targets.base import UNLABELLED_STRATUM, LabelColumns, Target
from samv_data.targets.multilabel import split_tags

# Whole numbers may be a quantity if there are this many different ones, and enough of them are rare.
MANY_VALUES = 20
RARE_COUNT = 5
MINORITY_SHARE = 1 / 3


@dataclass(frozen=True, eq=False)
class ClassTarget(Target):
    """`y` holds codes into the sorted classes, and -1 for a missing label.

    Attributes:
        positive_code: Of two classes, the one that AUPRC is computed for. `fit` chooses it.
    """

    positive_code: int | None = None

    kind = "classification"
    schema_key = "classes"
    numeric_labels = False

    @classmethod
    def encode(cls, columns: LabelColumns, explicit: bool) -> tuple[Self, np.ndarray]:
        if len(columns) > 1:
            raise InputError(
                f"Expected one value a sample as y, but received {len(columns)} columns. For one-hot rows, pass their"
                " argmax. Otherwise pass --task multilabel, regression or survival (task=)."
            )
        y, classes = encode_labels(*columns.values())
        warn_of_lookalikes(classes)
        if explicit:
            return cls(classes), y
        return cls(classes, ambiguity=_ask_if_quantity(classes, y), note=_warn_if_tags(classes)), y

    def decode(self, y: np.ndarray) -> pd.DataFrame:
        classes_then_missing = np.array([*self.output_names.tolist(), None], object)
        return pd.DataFrame(classes_then_missing[y], dtype=object)

    def recode(self, source: Target, y: np.ndarray, strict: bool = True) -> np.ndarray:
        source_classes = source.output_names
        if not isinstance(source, ClassTarget):
            y, source_classes = encode_labels(source.decode(y))
        codes = recode(y, source_classes, self.output_names)
        unseen = self.is_labelled(y) & ~self.is_labelled(codes)
        if strict and unseen.any():
            raise InputError(
                f"The model does not know the class {quoted(source_classes[np.unique(y[unseen])])}. It was trained on"
                f" {quoted(self.output_names, 24)}. Correct those labels, or leave out their samples."
            )
        return codes

    def is_labelled(self, y: np.ndarray) -> np.ndarray:
        return y != UNLABELLED

    def strata(self, y: np.ndarray) -> tuple[np.ndarray, list[object]]:
        if self.ambiguity:
            raise InputError(self.ambiguity)
        return np.where(self.is_labelled(y), y, self.n_outputs), [*self.output_names, UNLABELLED_STRATUM]

    def describe(self, y: np.ndarray) -> dict[str, Any]:
        counts = {str(self.output_names[code]): int(count) for code, count in enumerate(np.bincount(y)) if count}
        return {"classes": counts}

    def check_learnable(self, y: np.ndarray) -> None:
        if self.ambiguity:
            raise InputError(self.ambiguity)
        codes = np.unique(y)
        if len(codes) < 2:
            raise InputError(
                f"The training rows have only one class, {quoted(self.output_names[codes])}. A classifier needs two"
                " or more: check that the labels are the right ones."
            )

    def class_members(self, y: np.ndarray) -> np.ndarray:
        return y[:, None] == np.arange(self.n_outputs)

    def contrasts(self, y: np.ndarray) -> np.ndarray:
        """Each class against the rest."""
        return np.where(self.is_labelled(y)[:, None], self.class_members(y), np.nan)

    def fit(self, y: np.ndarray) -> Self:
        """The positive class is the second, as is usual, unless the first is a small minority."""
        if self.n_outputs != 2 or self.positive_code is not None:
            return self
        return replace(self, positive_code=0 if np.mean(y == 0) < MINORITY_SHARE else 1)

    def to_dict(self) -> dict[str, Any]:
        stored = super().to_dict()
        if self.positive_code is not None:
            stored["positive_class"] = stored["classes"][self.positive_code]
        return stored

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        target = super().from_dict(stored)
        if "positive_class" not in stored:
            return target
        return replace(target, positive_code=stored["classes"].index(stored["positive_class"]))


def _ask_if_quantity(classes: np.ndarray, y: np.ndarray) -> str | None:
    """The question to ask about whole numbers that look like a quantity. A milder case gets it as a warning."""
    n_rare = np.sum(np.bincount(y[y != UNLABELLED]) < RARE_COUNT)
    if classes.dtype.kind not in "iuf" or len(classes) < MANY_VALUES or n_rare < len(classes) / 5:
        return None
    question = (
        f"The labels are {len(classes)} different whole numbers, and {n_rare} of them have fewer than {RARE_COUNT}"
        " samples. Are they classes or a quantity? Pass --task classification or --task regression (task=, to"
        " load_views or MultiViewData)."
    )
    if n_rare > len(classes) / 2:
        return question
    warn(f"{question} They are taken as classes.")
    return None


def _warn_if_tags(classes: np.ndarray) -> str | None:
    """Tags recur in several combinations, and so are fewer than those. The words of "Carcinoma, NOS" are not."""
    tag_sets = split_tags(classes) if classes.dtype == object else []
    combinations = [label for label, tags in zip(classes, tag_sets, strict=False) if len(tags) > 1]
    if not combinations or (n_tags := len(set().union(*tag_sets))) >= len(classes):
        return None
    note = (
        f"The {len(classes)} different labels, such as {combinations[0]!r}, look like lists of {n_tags} tags, and each"
        " list is taken as one class. To predict each tag, pass --task multilabel (task='multilabel')."
    )
    warn(note)
    return note
