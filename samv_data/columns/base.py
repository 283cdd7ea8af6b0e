"""The contract of a column type.

Throughout, `cells` is one column as a Series under the column's name. It holds either floats, or a Categorical of the
cells as they were spelled.
"""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from samv_data.columns.spellings import MISSING
from samv_data.labels import plain_label


@dataclass(frozen=True)
class Encoding(ABC):
    """How one column becomes inputs of a model. Its fields are stored in the schema, and `export/coding.py` reads them.

    Attributes:
        type: The type's name, as `inspect` shows it and the option `types` takes it.
    """

    type: ClassVar[str]

    @classmethod
    @abstractmethod
    def fit(cls, cells: pd.Series, variant: str | None) -> Self:
        """The encoding for these training cells. `variant` is what follows the colon in a type such as "date:dmy"."""

    @abstractmethod
    def encode(self, cells: pd.Series) -> np.ndarray:
        """(rows, 1 + `extra_inputs`), with NaN throughout for a missing cell."""

    @property
    def extra_inputs(self) -> int:
        """The first input takes the column's own place in its view. So many more follow the view's last column."""
        return 0

    def extra_weights(self, deviations: np.ndarray) -> np.ndarray:
        """The standard deviation that each extra input is scaled to, given its own. A plain number's is 1."""
        return np.ones_like(deviations)

    def to_dict(self) -> dict[str, Any]:
        fields = {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(self).items()}
        return {"type": self.type, **fields}


def is_spelled(cells: pd.Series) -> bool:
    return isinstance(cells.dtype, pd.CategoricalDtype)


def distinct_spellings(cells: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each cell's code, with -1 for a missing one, and the text that each code stands for, without outer spaces."""
    codes, values = pd.factorize(cells if is_spelled(cells) else cells.to_numpy(), sort=True)
    spellings = pd.Series(values if is_spelled(cells) else [str(plain_label(value)) for value in values], dtype="str")
    stripped = spellings.str.strip()
    merged_codes, distinct = pd.factorize(stripped.mask(stripped.isin(MISSING)))
    return np.append(merged_codes, -1)[codes], pd.Series(distinct, dtype="str")


def by_code(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each cell's row of `values`, which has one row or one number for each code. The code -1 gives NaN."""
    table = values[:, None] if values.ndim == 1 else values
    return np.vstack([table, np.full((1, table.shape[1]), np.nan, "float32")])[codes]
