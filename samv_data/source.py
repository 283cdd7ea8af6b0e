"""Where data came from."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Source:
    """`load_views(paths, **options)` reads the data again. `settled` is what helps to read more files like it."""

    paths: list[str]
    options: dict[str, Any]
    settled: dict[str, Any]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {"paths": self.paths, "options": self.options, "settled": self.settled}
