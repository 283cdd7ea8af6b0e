"""python -m benchmarks [NAME ...]: runs each measurement in a process of its own, and skips finished ones."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.accuracy.cases import NAMES

RESULTS = Path(__file__).with_name("results")
SETS = ("leaves", "handwritten", "cornell", "bbc")
JOBS = [
    *(("speed", name) for name in SETS),
    ("limits",),
    *(("scale", str(rows)) for rows in (10_000, 100_000, 1_000_000)),
    *(("sparse", preset) for preset in ("default", "paper")),
    *(("reading", case) for case in ("tall-100", "tall-1000", "wide-20000", "wide-200000", "mat-10000", "mat-100000")),
    *(("exports", name) for name in ("leaves", "handwritten", "bbc")),
    *(("regression", name) for name in ("diabetes", "mfeat")),
    ("factorisation",),
    *(("search_rate", name) for name in ("cornell", "handwritten")),
    *(("search_gain", name, str(seed)) for name in ("leaves", "cornell", "texas") for seed in range(3)),
    *(("search_memory", space) for space in ("default", "wide")),
    *(("marginals", kind) for kind in ("chain", "tree")),
    *(("restricted", kind) for kind in ("restricted", "full")),
    *(("fusions", name) for name in NAMES),
    *(("views", "hapt", str(seed)) for seed in range(3)),
    ("views", "digits", "0"),
]

if __name__ == "__main__":
    RESULTS.mkdir(exist_ok=True)
    for module, *arguments in JOBS:
        result = RESULTS / f"{'-'.join([module, *arguments])}.json"
        if sys.argv[1:] and not {module, result.stem} & {*sys.argv[1:]}:
            continue
        if not result.exists():
            command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                sys.exit(f"{result.stem} failed:\n{done.stderr[-2000:]}")
            result.write_text(json.dumps(json.loads(done.stdout.splitlines()[-1])))
        print(result.stem, result.read_text(), flush=True)
