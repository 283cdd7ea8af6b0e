"""The chief's side of a search: an oracle that hands out trials, and survives its own death and its workers'."""

import base64
import json
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras_tuner
from keras_tuner.engine.trial import Trial

from samv_data.files import reading_stored, write_atomically
from samv_keras.tuning.plan import SearchPlan
from samv_keras.tuning.proposals import propose

FINISHED = ("COMPLETED", "FAILED")
HEARTBEAT_TIMEOUT = 60.0  # Seconds, after which a silent worker's trial goes to another.
MAX_STARTS = 5
# KerasTuner's channel carries no text but a hyperparameter's value, so these travel as hyperparameters.
PLAN = "samv/plan"
FAILURE_REASON = "samv/reason"
GIVEN_BACK_BY = "samv/given_back_by"


@dataclass(frozen=True)
class Budget:
    """Of a search in all its calls together. None is no limit."""

    trials: int | None
    seconds: float | None


class SearchOracle(keras_tuner.Oracle):
    """Each trial.json is replaced atomically, and is the truth about its trial. A finished one never changes."""

    def __init__(
        self, plan: SearchPlan, project: Path, budget: Budget, on_trial_end: Callable[[list[Trial]], None]
    ) -> None:
        self._last_heartbeat: dict[str, float] = {}
        super().__init__(plan.space.objective, hyperparameters=plan.space.declare(keras_tuner.HyperParameters()))
        self.plan = plan
        self.project = project
        self.budget = budget
        self.on_trial_end = on_trial_end
        self.trials: dict[str, Trial] = {trial.trial_id: trial for trial in _read_trials(project)}
        self.ongoing_trials: dict[str, Trial] = {}  # By worker.
        self._starts: Counter[str] = Counter()
        self._start_time = time.monotonic()
        if (path := project / "oracle.json").exists():
            with reading_stored(path, "Remove it to carry on: the trials are kept in files of their own."):
                state = json.loads(path.read_bytes())
                self._starts.update(state.get("starts", {}))
                self._start_time -= state.get("seconds", 0)

    @property
    def tuner_ids(self) -> set[str]:
        """The workers that the chief must still tell to stop. It would wait for a dead one for ever."""
        now = time.monotonic()
        return {worker for worker, last in list(self._last_heartbeat.items()) if now - last < HEARTBEAT_TIMEOUT}

    @tuner_ids.setter
    def tuner_ids(self, workers: Iterable[str]) -> None:
        self._last_heartbeat = dict.fromkeys(workers, time.monotonic())

    def finished_trials(self) -> list[Trial]:
        return [trial for trial in self.trials.values() if trial.status in FINISHED]

    def get_space(self) -> keras_tuner.HyperParameters:
        """The plan, for `received_plan`. It is compressed, since its folds could pass gRPC's limit on a message."""
        return _only_values({PLAN: base64.b64encode(zlib.compress(json.dumps(self.plan.record).encode())).decode()})

    def create_trial(self, tuner_id: str) -> Trial:
        self._last_heartbeat[tuner_id] = time.monotonic()
        busy_workers = self.tuner_ids - {tuner_id}
        for worker in self.ongoing_trials.keys() - busy_workers:
            del self.ongoing_trials[worker]
        trial = self._abandoned_trial() or self._new_trial()
        if trial is None and self.ongoing_trials:
            return Trial(_only_values({}), status="IDLE")
        if trial is None:
            del self._last_heartbeat[tuner_id]
            return Trial(_only_values({}), status="STOPPED")
        self.ongoing_trials[tuner_id] = trial
        self._starts[trial.trial_id] += 1
        self.save()
        return Trial(_only_values(trial.hyperparameters.values), trial.trial_id)

    def get_trial(self, trial_id: str) -> Trial:
        """Asking for a trial is its worker's heartbeat."""
        for worker, trial in list(self.ongoing_trials.items()):
            if trial.trial_id == trial_id:
                self._last_heartbeat[worker] = time.monotonic()
        return Trial(_only_values({}), trial_id)

    def update_trial(self, trial_id: str, metrics: Mapping[str, float], step: int = 0) -> Trial:
        trial = self.trials[trial_id]
        if trial.status not in FINISHED:
            _clear_metrics(trial)
            for name, value in metrics.items():
                trial.metrics.register(name, self.objective.direction if name == self.objective.name else "min")
                trial.metrics.update(name, value, step)
        return self.get_trial(trial_id)

    def end_trial(self, trial: Trial) -> None:
        values = trial.hyperparameters.values
        if GIVEN_BACK_BY in values:  # Its worker is leaving, and the trial goes to the next one that asks.
            self.ongoing_trials.pop(values[GIVEN_BACK_BY], None)
            self._last_heartbeat.pop(values[GIVEN_BACK_BY], None)
            self.save()
        else:
            self._finish(self.trials[trial.trial_id], values.get(FAILURE_REASON))

    def get_best_trials(self, num_trials: int = 1) -> list[Trial]:
        """The best completed trial alone, or none if there is none yet."""
        best = best_trial(self.trials.values(), self.objective)
        return [] if best is None else [Trial(_only_values(best.hyperparameters.values), best.trial_id)]

    def save(self) -> None:
        state = self.get_state() | {"starts": self._starts, "seconds": time.monotonic() - self._start_time}
        write_atomically(self.project / "oracle.json", json.dumps(state))

    def _abandoned_trial(self) -> Trial | None:
        """A trial that was begun, and whose process is gone."""
        for trial in self.trials.values():
            if trial.status not in FINISHED and trial not in self.ongoing_trials.values():
                if self._starts[trial.trial_id] < MAX_STARTS:
                    return trial
                self._finish(trial, f"Its process died {MAX_STARTS} times, perhaps for lack of memory.")
        return None

    def _new_trial(self) -> Trial | None:
        if self.trials and self._budget_is_spent():  # The untuned trial is always run.
            return None
        values = propose(self.plan.space, self.plan.method, list(self.trials.values()))
        if values is None:
            return None
        number = max(map(int, self.trials), default=-1) + 1
        trial = Trial(self.hyperparameters.copy(), f"{number:04}")
        trial.hyperparameters.values = values
        trial.hyperparameters.ensure_active_values()
        self.trials[trial.trial_id] = trial
        self._write(trial)
        return trial

    def _budget_is_spent(self) -> bool:
        if self.budget.seconds is not None and time.monotonic() - self._start_time >= self.budget.seconds:
            return True
        return self.budget.trials is not None and len(self.trials) >= self.budget.trials

    def _finish(self, trial: Trial, failure_reason: str | None) -> None:
        if trial.status in FINISHED:  # By another worker, while this one was taken for dead.
            return
        if failure_reason:
            trial.status, trial.message = "FAILED", failure_reason
            _clear_metrics(trial)
        else:
            trial.status, trial.score = "COMPLETED", float(trial.metrics.get_last_value(self.objective.name))
        self._write(trial)
        self.ongoing_trials = {worker: other for worker, other in self.ongoing_trials.items() if other is not trial}
        self.save()
        self.on_trial_end(self.finished_trials())

    def _write(self, trial: Trial) -> None:
        write_atomically(self.project / f"trial_{trial.trial_id}" / "trial.json", json.dumps(trial.get_state()))


def received_plan(oracle: keras_tuner.Oracle) -> dict[str, Any]:
    """The record of the plan that this oracle follows. The oracle may be in another process."""
    return json.loads(zlib.decompress(base64.b64decode(oracle.get_space().values[PLAN])))


def best_trial(trials: Iterable[Trial], objective: keras_tuner.Objective) -> Trial | None:
    """By the objective, and then by the loss. Of equals, the earliest."""
    completed = [trial for trial in trials if trial.status == "COMPLETED"]
    sign = -1 if objective.direction == "max" else 1
    return min(
        completed, key=lambda trial: (sign * trial.score, trial.metrics.get_last_value("val_loss")), default=None
    )


def _read_trials(project: Path) -> list[Trial]:
    trials = []
    for path in project.glob("trial_*/trial.json"):
        with reading_stored(path, "Remove that trial's folder to carry on without it."):
            trials.append(Trial.from_state(json.loads(path.read_bytes())))
    return sorted(trials, key=lambda trial: int(trial.trial_id))


def _clear_metrics(trial: Trial) -> None:
    trial.metrics = type(trial.metrics)()


def _only_values(values: Mapping[str, object]) -> keras_tuner.HyperParameters:
    """Values with no space. KerasTuner prints to the screen whenever it sends a conditional hyperparameter."""
    hp = keras_tuner.HyperParameters()
    hp.values = dict(values)
    return hp
