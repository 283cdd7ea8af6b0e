"""search_memory.py default|wide: resident memory during a search on Leaves, in that search space."""

import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import psutil

import samv_keras as samv
from benchmarks.common import load, report

SPACES = {"default": None, "wide": Path(__file__).parents[1] / "tuning" / "wide.json"}
TRIALS = {"default": 100, "wide": 30}  # In the wide space every trial compiles.
EARLY_TRIAL = 10


def resident_mib() -> float:
    """Of this process and its children."""
    parent = psutil.Process()
    return sum(process.memory_info().rss for process in (parent, *parent.children())) / 2**20


def main(space: str, folder: Path) -> None:
    trials = TRIALS[space]
    figures: dict[str, float] = {}

    def record_memory(stage: str, done: int, total: int, logs: Mapping[str, float]) -> None:
        if stage.startswith("Searching") and done in (EARLY_TRIAL, trials):
            figures[f"after_{done}_mib"] = resident_mib()

    data = load("leaves")
    samv.tune(data, folder, "leaves", trials=trials, folds=2, space=SPACES[space], epochs=3, progress=record_memory)
    report(**figures)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
