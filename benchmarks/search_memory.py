"""Resident memory, with that of child processes, during a search on Leaves, in the default space or the wide one."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import psutil

import samv_keras as samv
from benchmarks.common import load, report

if __name__ == "__main__":
    space = Path(__file__).parents[1] / "tuning" / "wide.json" if sys.argv[1] == "wide" else None
    trials = 30 if space else 100  # In the wide space every trial compiles.
    this = psutil.Process()
    found: dict[str, float] = {}

    def note(stage: str, done: int, *_: Any) -> None:
        if stage.startswith("Searching") and done in (10, trials):
            found[f"after_{done}_mib"] = sum(each.memory_info().rss for each in (this, *this.children())) / 2**20

    with tempfile.TemporaryDirectory() as folder:
        samv.tune(load("leaves"), folder, "leaves", trials=trials, folds=2, space=space, epochs=3, progress=note)
    report(**found)
