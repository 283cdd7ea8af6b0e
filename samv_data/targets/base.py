"""The contract of a kind of target: what the data knows about it. What a model knows is in `samv_keras.heads`."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from samv_data.labels import class_array

LabelColumns = Mapping[Hashable, np.ndarray]  # Each column of labels, under its name, its position or None.

DEFAULT_NAME = "label"
UNLABELLED_STRATUM = "(no label)"


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """One thing to predict. Throughout, `y` is the encoded labels: an array with one row a sample.

    Attributes:
        output_names: One name for each output of the model, such as the classes.
        name: Tells the target from the others, where there are several.
        ambiguity: A question for the user, if the labels could as well be of another kind. Such labels can be
            scored, but not split or trained on.
        note: Tells the user of a guess about the labels.
        kind: The value of the `task` argument that asks for this kind.
        schema_key: What the outputs are called, in messages and in a stored schema.
        numeric_labels: Whether only numbers can be labels.
        has_exclusive_strata: Whether `strata` is all that a split keeps in proportion. If not, `memberships` is.
        ranks_contrasts: Whether a permutation test takes the ranks of the `contrasts`, and not their values.
    """

    output_names: np.ndarray
    name: str = DEFAULT_NAME
    ambiguity: str | None = None
    note: str | None = None

    kind: ClassVar[str]
    schema_key: ClassVar[str]
    numeric_labels: ClassVar[bool]
    has_exclusive_strata: ClassVar[bool] = True
    ranks_contrasts: ClassVar[bool] = True

    @property
    def n_outputs(self) -> int:
        return len(self.output_names)

    @classmethod
    @abstractmethod
    def encode(cls, columns: LabelColumns, explicit: bool) -> tuple[Self, np.ndarray]:
        """The target and its `y`, from a user's labels. `explicit` says that the user asked for this kind."""

    @abstractmethod
    def decode(self, y: np.ndarray) -> pd.DataFrame:
        """The labels as the user gave them."""

    @abstractmethod
    def recode(self, source: "Target", y: np.ndarray, strict: bool = True) -> np.ndarray:
        """The `y` of another data set, in this target's encoding.

        A label that this target cannot encode is an error if `strict`, and otherwise counts as missing.
        """

    @abstractmethod
    def is_labelled(self, y: np.ndarray) -> np.ndarray:
        """True for each row whose label is not missing. Of several columns, one is enough."""

    def is_complete(self, y: np.ndarray) -> bool:
        """Whether no cell is unknown."""
        return bool(self.is_labelled(y).all() and not np.isnan(y).any())

    @abstractmethod
    def strata(self, y: np.ndarray) -> tuple[np.ndarray, list[object]]:
        """What a split keeps in proportion: a code for each row, and the name of each code."""

    def memberships(self, y: np.ndarray) -> np.ndarray:
        """Boolean (samples, sets): sets of rows that may overlap, each of which a split keeps in proportion."""
        codes, names = self.strata(y)
        return codes[:, None] == np.arange(len(names))

    def class_members(self, y: np.ndarray) -> np.ndarray | None:
        """Boolean (samples, outputs): the rows that have each class or label. None if the outputs are neither."""
        return None

    def one_value(self, y: np.ndarray) -> pd.Series:
        """For labelled rows, a name or a number each, by which a plot colours them."""
        return self.decode(y).iloc[:, 0]

    def is_quantity(self, column: Hashable) -> bool:
        """Whether this column of `decode` holds amounts, and not names or flags."""
        return self.numeric_labels or bool(self.ambiguity)

    @abstractmethod
    def describe(self, y: np.ndarray) -> dict[str, Any]:
        """This target's entries of `MultiViewData.describe`, from labelled rows."""

    @abstractmethod
    def check_learnable(self, y: np.ndarray) -> None:
        """Raises an InputError if these training labels hold nothing to learn."""

    def contrasts(self, y: np.ndarray) -> np.ndarray:
        """(samples, outputs): for each output, the number that a marker or a batch is correlated with.

        It is NaN where it is unknown. By default it is `y` itself, which must then have a column for each output.
        """
        return y.reshape(len(y), self.n_outputs).astype("float64")

    def fit(self, y: np.ndarray) -> Self:
        """The target with every choice made that rests on the training labels. A choice once made is kept."""
        return self

    def with_horizons(self, horizons: Sequence[float]) -> Self:
        """The target as it is reported at these times. One that has no time returns itself."""
        return self

    def to_dict(self) -> dict[str, Any]:
        return {self.schema_key: self.output_names.tolist()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(class_array(stored[cls.schema_key]), stored.get("name", DEFAULT_NAME))
