"""The runs on one set. Each fit is kept in a file, so a kill costs only one, and jobs share those in common."""

import hashlib
import json
import sys
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
from sklearn.metrics import accuracy_score

import samv_keras as samv
from benchmarks.reproduction import fits
from benchmarks.reproduction.files import write_atomically
from benchmarks.reproduction.plan import Candidate
from benchmarks.reproduction.results import RunResult


class Runner:
    def __init__(self, data: samv.MultiViewData, folder: Path) -> None:
        self.data = data
        self.folder = folder
        self.mvcc_embeddings: dict[str, np.ndarray] = {}

    def run(self, candidates: list[Candidate], seed: int) -> RunResult:
        """Scores the candidate that is most accurate on the validation rows. Of equals, the first."""
        split = fits.Split(*self.data.split(seed=seed))  # As `samv train --seed` splits.
        results = [self._load_or_fit(candidate, split, seed) for candidate in candidates]
        best = max(results, key=lambda result: accuracy_score(split.validation.y, result.validation_predictions))
        return RunResult(accuracy_score(split.test.y, best.test_predictions), best.history, best.hop_overlap)

    def _load_or_fit(self, candidate: Candidate, split: fits.Split, seed: int) -> fits.FitResult:
        settings_hash = hashlib.sha256(json.dumps(candidate.settings, sort_keys=True).encode()).hexdigest()[:16]
        path = self.folder / f"{candidate.kind}-{settings_hash}-seed{seed}.json"
        if path.exists():
            return fits.FitResult(**json.loads(path.read_text())["result"])
        start = time.perf_counter()
        result = fits.fit(candidate, split, seed, self.mvcc_embeddings)
        seconds = time.perf_counter() - start
        record = {**asdict(candidate), "seed": seed, "seconds": seconds, "result": asdict(result)}
        write_atomically(path, json.dumps(record))
        print(f"    {path.stem}: {seconds:.1f} s", file=sys.stderr, flush=True)
        return result
