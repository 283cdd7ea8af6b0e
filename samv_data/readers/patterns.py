"""Columns by their names, or by patterns such as "rna_*"."""

import fnmatch
import re
from collections.abc import Iterable, Mapping, Sequence

WILDCARD = re.compile(r"[*?\[]")


class ColumnFinder:
    """Finds columns in one table. A name wins over a pattern, since names may hold brackets and stars."""

    def __init__(self, positions: Mapping[str, int]) -> None:
        self._positions = positions

    @classmethod
    def of(cls, names: Sequence[str]) -> "ColumnFinder":
        return cls({name: position for position, name in enumerate(names)})

    def __contains__(self, name: str) -> bool:
        return name in self._positions

    def find(self, pattern: str) -> list[int]:
        if pattern in self._positions:
            return [self._positions[pattern]]
        if not WILDCARD.search(pattern):
            return []
        start = pattern.removesuffix("*")
        if not WILDCARD.search(start):  # Far quicker on a wide table.
            return [position for name, position in self._positions.items() if name.startswith(start)]
        return [self._positions[name] for name in self._positions if fnmatch.fnmatchcase(name, pattern)]

    def find_all(self, patterns: Iterable[str]) -> list[int]:
        """Each column once, in the order of the patterns."""
        return list(dict.fromkeys(position for pattern in patterns for position in self.find(pattern)))
