"""The worker's side of a search: KerasTuner's loop, with each trial scored on folds."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import keras_tuner
from keras_tuner.engine.trial import Trial

from samv_data.errors import InputError
from samv_keras.tuning.isolation import IsolatedScorer, needs_isolation
from samv_keras.tuning.oracle import FAILURE_REASON, received_plan
from samv_keras.tuning.plan import SearchPlan
from samv_keras.tuning.trials import TrialScorer

SECONDS_BETWEEN_HEARTBEATS = 2.0
SECONDS_WHEN_IDLE = 0.1
MAX_REASON_LENGTH = 500


class FoldTuner(keras_tuner.Tuner):
    """`search()` runs trials or, where KerasTuner's environment names this process the chief, serves the oracle."""

    def __init__(self, oracle: keras_tuner.Oracle, plan: SearchPlan, project: Path) -> None:
        super().__init__(oracle, directory=project.parent, project_name=project.name)
        self.plan = plan
        self.scorer: TrialScorer | IsolatedScorer | None = None

    def search(self) -> None:
        try:
            super().search()
        finally:
            if isinstance(self.scorer, IsolatedScorer):
                self.scorer.close()

    def on_search_begin(self) -> None:
        """The oracle's plan is the one that counts, since the oracle may be a chief's."""
        self.plan = self.plan.resumed_from(received_plan(self.oracle), "The chief's search")
        self.scorer = TrialScorer(self.plan.data, self.plan.folds, self.plan.space)
        if needs_isolation(self.plan.space, keras.distribution.list_devices()[0]):
            self.scorer = IsolatedScorer(self.scorer)

    def pre_create_trial(self) -> None:
        time.sleep(SECONDS_WHEN_IDLE)  # KerasTuner asks again at once when the oracle has nothing yet.

    def run_trial(self, trial: Trial) -> dict[str, float]:
        assert self.scorer is not None
        try:
            with self._sending_heartbeats(trial):
                return self.scorer.score(trial.hyperparameters.values)
        except Exception as error:
            reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            trial.hyperparameters.values[FAILURE_REASON] = " ".join(reason.split())[:MAX_REASON_LENGTH]
            return {self.plan.space.objective.name: 0.0}  # KerasTuner demands a score. The oracle drops it.

    def save(self) -> None:
        """The oracle saves itself, and a worker has no state."""

    @contextmanager
    def _sending_heartbeats(self, trial: Trial) -> Iterator[None]:
        ended = threading.Event()

        def send_heartbeats() -> None:
            while not ended.wait(SECONDS_BETWEEN_HEARTBEATS):
                self.oracle.get_trial(trial.trial_id)

        threading.Thread(target=send_heartbeats, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
