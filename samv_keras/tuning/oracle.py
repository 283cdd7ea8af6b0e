"""The chief's side of a search: an oracle that hands out trials, and survives its own death and its workers'."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import keras_tuner
from keras_tuner.engine.trial import Trial

from samv_data.files import write_atomically
from samv_keras.tuning.plan import Plan
from samv_keras.tuning.proposals import propose

FINISHED = ("COMPLETED", "FAILED")
SILENCE = 60.0  # Seconds without a sign of life, after which a worker's trial goes to another.
MOST_STARTS = 5
# KerasTuner's channel carries no message or text but a hyperparameter's value.
PLAN, REASON = "samv/plan", "samv/reason"


class SearchOracle(keras_tuner.Oracle):
    """Each trial.json is replaced whole, and is the truth about its trial. A finished one is never written again."""

    def __init__(
        self,
        plan: Plan,
        project: Path,
        trials: int | None,
        seconds: float | None,
        on_end: Callable[[list[Trial]], None],
    ) -> None:
        self._heard: dict[str, float] = {}
        super().__init__(plan.space.objective, hyperparameters=plan.space.declare(keras_tuner.HyperParameters()))
        self.plan, self.project, self.on_end = plan, project, on_end
        self.most_trials, self.most_seconds = trials, seconds
        self.trials: dict[str, Trial] = {trial.trial_id: trial for trial in read_trials(project)}
        state = json.loads(path.read_bytes()) if (path := project / "oracle.json").exists() else {}
        self._starts = Counter(state.get("starts", {}))
        self._began = time.monotonic() - state.get("seconds", 0)

    @property
    def tuner_ids(self) -> set[str]:
        """The workers that the chief must still tell to stop. It would wait for a dead one for ever."""
        return {worker for worker, heard in list(self._heard.items()) if time.monotonic() - heard < SILENCE}

    @tuner_ids.setter
    def tuner_ids(self, workers: Iterable[str]) -> None:
        self._heard = dict.fromkeys(workers, time.monotonic())

    def finished(self) -> list[Trial]:
        return [trial for trial in self.trials.values() if trial.status in FINISHED]

    def get_space(self) -> keras_tuner.HyperParameters:
        """What a worker checks its own data and arguments against."""
        return _holding({PLAN: json.dumps(self.plan.record)})

    def create_trial(self, tuner_id: str) -> Trial:
        self._heard[tuner_id] = time.monotonic()
        for worker in self.ongoing_trials.keys() - (self.tuner_ids - {tuner_id}):
            del self.ongoing_trials[worker]
        trial = self._abandoned() or self._new_trial()
        if trial is None:
            if not self.ongoing_trials:
                del self._heard[tuner_id]
            return Trial(_holding({}), status="IDLE" if self.ongoing_trials else "STOPPED")
        self.ongoing_trials[tuner_id] = trial
        self._starts[trial.trial_id] += 1
        self.save()
        return Trial(_holding(trial.hyperparameters.values), trial.trial_id)

    def get_trial(self, trial_id: str) -> Trial:
        """Asking for a trial is its worker's sign of life."""
        for worker, trial in list(self.ongoing_trials.items()):
            if trial.trial_id == trial_id:
                self._heard[worker] = time.monotonic()
        return Trial(_holding({}), trial_id)

    def update_trial(self, trial_id: str, metrics: Mapping[str, float], step: int = 0) -> Trial:
        trial = self.trials[trial_id]
        if trial.status not in FINISHED:
            trial.metrics = type(trial.metrics)()
            for name, value in metrics.items():
                trial.metrics.register(name, self.objective.direction if name == self.objective.name else "min")
                trial.metrics.update(name, value, step)
        return self.get_trial(trial_id)

    def end_trial(self, trial: Trial) -> None:
        self._finish(self.trials[trial.trial_id], trial.hyperparameters.values.get(REASON))

    def save(self) -> None:
        state = self.get_state() | {"starts": self._starts, "seconds": time.monotonic() - self._began}
        write_atomically(self.project / "oracle.json", json.dumps(state))

    def _abandoned(self) -> Trial | None:
        """A trial that was begun, and whose process is gone."""
        for trial in self.trials.values():
            if trial.status not in FINISHED and trial not in self.ongoing_trials.values():
                if self._starts[trial.trial_id] < MOST_STARTS:
                    return trial
                self._finish(trial, f"Its process died {MOST_STARTS} times, perhaps for lack of memory.")
        return None

    def _new_trial(self) -> Trial | None:
        late = self.most_seconds is not None and time.monotonic() - self._began >= self.most_seconds
        if self.trials and (late or (self.most_trials and len(self.trials) >= self.most_trials)):
            return None
        values = propose(self.plan.space, self.plan.method, list(self.trials.values()))
        if values is None:
            return None
        trial = Trial(self.hyperparameters.copy(), f"{max(map(int, self.trials), default=-1) + 1:04}")
        trial.hyperparameters.values = values
        trial.hyperparameters.ensure_active_values()
        self.trials[trial.trial_id] = trial
        self._write(trial)
        return trial

    def _finish(self, trial: Trial, reason: str | None) -> None:
        if trial.status in FINISHED:  # By another worker, while this one was taken for dead.
            return
        if reason:
            trial.status, trial.message, trial.metrics = "FAILED", reason, type(trial.metrics)()
        else:
            trial.status, trial.score = "COMPLETED", float(trial.metrics.get_last_value(self.objective.name))
        self._write(trial)
        self.ongoing_trials: dict[str, Trial] = {
            worker: other for worker, other in self.ongoing_trials.items() if other is not trial
        }
        self.save()
        self.on_end(self.finished())

    def _write(self, trial: Trial) -> None:
        write_atomically(self.project / f"trial_{trial.trial_id}" / "trial.json", json.dumps(trial.get_state()))


def read_trials(project: Path) -> list[Trial]:
    trials = (Trial.from_state(json.loads(path.read_bytes())) for path in project.glob("trial_*/trial.json"))
    return sorted(trials, key=lambda trial: int(trial.trial_id))


def best_trial(trials: Iterable[Trial], objective: keras_tuner.Objective) -> Trial | None:
    """By the objective, then by loss. Of equals, the earliest."""
    scored = [trial for trial in trials if trial.status == "COMPLETED"]
    sign = -1 if objective.direction == "max" else 1
    return min(scored, key=lambda trial: (sign * trial.score, trial.metrics.get_last_value("val_loss")), default=None)


def _holding(values: Mapping[str, Any]) -> keras_tuner.HyperParameters:
    """Values with no space. KerasTuner prints to the screen whenever it sends a conditional one."""
    hp = keras_tuner.HyperParameters()
    hp.values = dict(values)
    return hp
