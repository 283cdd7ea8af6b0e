"""Free text, as hashed words. A model then holds no sentence, no name and no vocabulary."""

import re
import unicodedata
import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from samv_data.columns.base import Encoding, by_code, distinct_spellings

MIN_BUCKETS = 256
MAX_BUCKETS = 1024
EXAMINED_TEXTS = 2000
WEIGHT_IN_COLUMNS = 4  # All the buckets together weigh as much as so many columns of numbers.

UNSPACED_SCRIPTS = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese, in which each character counts as a word.
WORD = re.compile(f"[{UNSPACED_SCRIPTS}]|[^\\W{UNSPACED_SCRIPTS}]+")


@dataclass(frozen=True)
class TextEncoding(Encoding):
    """log(1 + the number of words), and then for each bucket a 1 if the CRC-32 of some word falls in it."""

    buckets: int

    type = "text"

    @classmethod
    def fit(cls, cells: pd.Series, variant: str | None) -> Self:
        _, texts = distinct_spellings(cells)
        n_words = len({word for text in texts[:EXAMINED_TEXTS] for word in words_of(text)})
        return cls(MIN_BUCKETS if 4 * n_words <= MIN_BUCKETS else MAX_BUCKETS)

    @property
    def extra_inputs(self) -> int:
        return self.buckets

    def extra_weights(self, deviations: np.ndarray) -> np.ndarray:
        """Pareto scaling. As z-scores, the words that occur once would outweigh all else in the view."""
        return np.sqrt(WEIGHT_IN_COLUMNS * deviations / (deviations.sum() or 1))

    def encode(self, cells: pd.Series) -> np.ndarray:
        codes, texts = distinct_spellings(cells)
        inputs = np.zeros((len(texts), 1 + self.buckets), "float32")
        for row, text in zip(inputs, texts, strict=True):
            words = words_of(text)
            row[0] = np.log1p(len(words))
            row[[1 + zlib.crc32(word.encode()) % self.buckets for word in words]] = 1
        return by_code(inputs, codes)


def words_of(text: str) -> list[str]:
    return WORD.findall(unicodedata.normalize("NFKC", text).casefold())
