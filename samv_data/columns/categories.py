"""Categories. A cell is matched by its spelling or else by its value, and rare values share one code."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import numpy as np
import pandas as pd

from samv_data.columns.base import Encoding, by_code, distinct_spellings

UNSEEN = -1  # The code of a category that the model was not trained on.

FEW_CATEGORIES = 12  # In a column with no more, every value is kept, however rare.
MAX_CATEGORIES = 200
MIN_COUNT = 3
MIN_SHARE = 0.001
DECIMAL_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)")
WHOLE_FLOAT = re.compile(r"-?[0-9]+\.0")


@dataclass(frozen=True)
class CategoryEncoding(Encoding):
    """The position of the cell's value in `categories`.

    Attributes:
        rare_share: The share of the training cells whose value was too rare to be kept. If it is above 0, any value
            outside `categories` gets the code after theirs, and otherwise UNSEEN.
    """

    categories: tuple[str, ...]
    rare_share: float = 0.0

    type = "category"

    @classmethod
    def fit(cls, cells: pd.Series, variant: str | None) -> Self:
        codes, spellings = distinct_spellings(cells)
        counts = pd.Series(np.bincount(codes[codes >= 0], minlength=len(spellings)))
        counts = counts.groupby(_with_whole_floats_merged(spellings), sort=False).sum()
        kept = counts
        if len(counts) > FEW_CATEGORIES:
            kept = counts[counts >= max(MIN_COUNT, MIN_SHARE * counts.sum())].nlargest(MAX_CATEGORIES)
            kept = counts[counts.index.isin(kept.index)]
        rare_share = 1 - kept.sum() / counts.sum() if len(counts) else 0.0
        return cls(tuple(kept.index), float(f"{rare_share:.2g}"))

    def encode(self, cells: pd.Series) -> np.ndarray:
        codes, spellings = distinct_spellings(cells)
        by_spelling = {category: code for code, category in enumerate(self.categories)}
        by_value = {value_key(category): code for category, code in reversed(by_spelling.items())}
        other = len(self.categories) if self.rare_share else UNSEEN
        new_codes = [by_spelling.get(text, by_value.get(value_key(text), other)) for text in spellings]
        return by_code(np.array(new_codes, "float32"), codes)


def value_key(spelling: str) -> str | Decimal:
    """Equal for spellings of one value: those that differ in case, in spaces, or in how a number is written."""
    text = "".join(unicodedata.normalize("NFKC", spelling).casefold().split())
    text = {"true": "1", "false": "0"}.get(text, text)
    return Decimal(text) if DECIMAL_NUMBER.fullmatch(text) else text


def _with_whole_floats_merged(spellings: pd.Series) -> pd.Series:
    """The spellings, with "3" for "3.0" where both occur. pandas writes the second once a column has a gap."""
    whole = spellings.str.removesuffix(".0")
    return whole.where(spellings.str.fullmatch(WHOLE_FLOAT.pattern) & whole.isin(spellings), spellings)
