"""What has been measured so far. A method counts only once all its runs have finished."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.reproduction.fits import Fits
from benchmarks.reproduction.plan import Plan
from samv_keras.evaluation.comparison import RECORD


@dataclass(frozen=True)
class Results:
    out: Path
    plan: Plan

    def accuracy(self, job: str, name: str) -> dict[str, np.ndarray]:
        """Each finished method's test accuracy in each run, in percent."""
        stored = self._record(job, name).get("methods", {})
        finished = {method: own["scores"] for method, own in stored.items() if len(own["scores"]) == self.plan.runs}
        return {method: np.array([100 * run["accuracy"] for run in runs]) for method, runs in finished.items()}

    def measured(self, job: str, name: str, key: str) -> dict[str, list[Any]]:
        """One entry of each run's fit, for the finished methods of a job that chooses no setting."""
        if not (finished := self.accuracy(job, name)):
            return {}
        methods = self.plan.methods(job, name, len(self._record(job, name)["setup"]["data"]["views"]))
        fits, seeds = Fits(self.out / name / "fits"), range(self.plan.runs)
        runs = {own: [fits.stored(methods[own][0], seed) for seed in seeds] for own in methods if own in finished}
        return {method: [run[key] for run in own if run] for method, own in runs.items() if all(own)}

    def curves(self, name: str, log: str) -> dict[str, np.ndarray]:
        """For each fusion (runs, epochs), with NaN after a run that diverged."""
        curves, epochs = {}, self.plan.curve_epochs[name]
        for fusion, histories in self.measured("curves", name, "history").items():
            curves[fusion] = np.full((self.plan.runs, epochs), np.nan)
            for row, history in zip(curves[fusion], histories, strict=True):
                row[: len(history)] = np.array([epoch[log] for epoch in history[:epochs]], float)
        return curves

    def _record(self, job: str, name: str) -> dict[str, Any]:
        path = self.out / name / job / RECORD
        return json.loads(path.read_text()) if path.exists() else {}
