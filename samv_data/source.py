"""Where data came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Source:
    """How `load_views` read some data. `load_views(paths, **options)` reads it again.

    Attributes:
        paths: The files, folders or names that were given.
        options: The options that were given, as JSON values.
        settled: The encoding, and the name of the column or variable that had each role. As the `hints` of
            `load_views`, they make it read more files of the same study in the same way.
        notes: A sentence for each guess.
        files: Every file that was read, also within a folder, so that no output replaces one. They are not stored.
        plan: Every decision about the files, as the content of a plan's file. None for a TFDS data set.
    """

    paths: list[str]
    options: dict[str, Any]
    settled: dict[str, Any]
    notes: list[str]
    files: list[Path] = field(default_factory=list)
    plan: dict[str, Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        return {"paths": self.paths, "options": self.options, "settled": self.settled}
