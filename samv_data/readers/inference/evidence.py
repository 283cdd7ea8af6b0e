"""The ids that are known to be samples, as evidence about the other tables."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from samv_data.readers.sample_ids import positions_in, positions_of_prefixes

MAX_EXAMINED_NAMES = 500  # For the slower ways of matching.
WORD = re.compile(r"[^\W_]+")
MAX_WORDS = 24


class KnownSamples:
    """Names can match them exactly, loosely, or by starting with one, as a barcode starts with its patient."""

    def __init__(self) -> None:
        self.ids: set[str] = set()

    def add(self, ids: Iterable[str]) -> None:
        self.ids.update(filter(None, ids))
        vars(self).pop("index", None)

    @cached_property
    def index(self) -> pd.Index:
        return pd.Index(list(self.ids), dtype="str")

    def match(self, names: Sequence[str], by_prefix: bool = True) -> np.ndarray:
        """Which names are samples, in any of the three ways."""
        is_match = np.array([name in self.ids for name in names], bool)
        for find in (positions_in, positions_of_prefixes)[: 1 + by_prefix]:
            if self.ids and len(others := np.flatnonzero(~is_match)):
                is_match[others] = find(self.index, [names[position] or "" for position in others.tolist()]) >= 0
        return is_match

    def count_roughly(self, names: Iterable[str]) -> int:
        return int(self.match(sorted(filter(None, names))[:MAX_EXAMINED_NAMES]).sum())

    def surroundings(self, names: Sequence[str]) -> list[tuple[str, str]]:
        """The text before and after the ids in names such as "Intensity S1", if many have it. A folder is "/"."""
        counts: Counter[tuple[str, str]] = Counter()
        for name in names[:: 1 + len(names) // MAX_EXAMINED_NAMES]:
            base_name = name.rpartition("/")[2]
            words = list(WORD.finditer(base_name))[:MAX_WORDS]
            spans = [(first.start(), last.end()) for index, first in enumerate(words) for last in words[index:]]
            if found := [(start, end) for start, end in spans if base_name[start:end] in self.ids]:
                start, end = max(found, key=lambda span: span[1] - span[0])
                counts[("/" if "/" in name else "") + base_name[:start], base_name[end:]] += 1
        return [pair for pair, count in counts.items() if count >= max(2, max(counts.values()) / 2) and any(pair)]


def id_pattern(before: str, after: str) -> str:
    """The regular expression that captures the id between these texts. A leading slash stands for any folder."""
    start, end = (re.escape(text).replace("\\ ", " ") for text in (before, after))
    return f".*{start}([^/]+){end}" if before.startswith("/") else f"{start}(.+){end}"
