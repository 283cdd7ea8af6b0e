"""What has been measured so far. A method counts only once all its runs have finished."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

import samv_keras as samv
from benchmarks.common import dense
from benchmarks.reproduction.files import write_atomically
from benchmarks.reproduction.plan import Plan


@dataclass(frozen=True)
class RunResult:
    """The test accuracy of one run, from 0 to 1, and what else its chosen fit measured."""

    accuracy: float
    history: list[dict[str, float]] = field(default_factory=list)
    hop_overlap: float | None = None


@dataclass(frozen=True)
class Results:
    """The folder `out`. It has setup.json, and for each set `name` and each job, the runs in NAME/JOB.json."""

    out: Path
    plan: Plan

    def check_setup(self, data_by_set: Mapping[str, samv.MultiViewData]) -> None:
        """Records what the results depend on, and refuses to mix them with those of another setup."""
        setup: dict[str, object] = {"runs": self.plan.runs, "rates": list(self.plan.rates)}
        setup |= {f"the hash of {name}": _hash_of(data) for name, data in data_by_set.items()}
        path = self.out / "setup.json"
        stored = json.loads(path.read_text()) if path.exists() else {}
        for key, value in setup.items():
            if key in stored and stored[key] != value:
                raise samv.InputError(
                    f"The experiment in {self.out} differs from this one: {key} was {stored[key]}, and is now {value}."
                    " Give the same data and arguments to carry on, or name a new folder."
                )
        write_atomically(path, json.dumps(stored | setup, indent=1))

    def save(self, job: str, name: str, method: str, runs: list[RunResult]) -> None:
        runs_by_method = self.load(job, name) | {method: runs}
        write_atomically(self._path(job, name), json.dumps(runs_by_method, default=asdict))

    def load(self, job: str, name: str) -> dict[str, list[RunResult]]:
        """The runs of each finished method."""
        path = self._path(job, name)
        stored = json.loads(path.read_text()) if path.exists() else {}
        return {method: [RunResult(**run) for run in runs] for method, runs in stored.items()}

    def accuracies(self, job: str, name: str) -> dict[str, np.ndarray]:
        """Each method's test accuracy in each run, in percent."""
        return {method: np.array([100 * run.accuracy for run in runs]) for method, runs in self.load(job, name).items()}

    def hop_overlaps(self, name: str) -> dict[str, np.ndarray]:
        """Each ablation's hop overlap in each run. It is NaN with one hop."""
        ablations = self.load("ablations", name)
        return {method: np.array([run.hop_overlap for run in runs], float) for method, runs in ablations.items()}

    def curves(self, name: str, metric: str) -> dict[str, np.ndarray]:
        """Each fusion's metric as (runs, epochs), with NaN after a run diverged."""
        epochs = self.plan.curve_epochs[name]
        curves = {}
        for fusion, runs in self.load("curves", name).items():
            curves[fusion] = np.full((len(runs), epochs), np.nan)
            for index, run in enumerate(runs):
                values = [logs[metric] for logs in run.history[:epochs]]
                curves[fusion][index, : len(values)] = values
        return curves

    def _path(self, job: str, name: str) -> Path:
        return self.out / name / f"{job}.json"


def _hash_of(data: samv.MultiViewData) -> str:
    digest = hashlib.sha256()
    for array in (*dense(data).values(), np.asarray(data.y)):
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]
