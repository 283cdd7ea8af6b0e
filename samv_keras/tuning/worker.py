"""The worker's side of a search: KerasTuner's loop, with each trial scored on folds."""

import gc
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import keras_tuner
from keras_tuner.engine.trial import Trial

from samv_data.errors import InputError
from samv_keras.tuning.device import device_works
from samv_keras.tuning.isolation import IsolatedScorer, needs_isolation
from samv_keras.tuning.oracle import FAILURE_REASON, GIVEN_BACK_BY, received_plan
from samv_keras.tuning.plan import SearchPlan
from samv_keras.tuning.space import Values
from samv_keras.tuning.trials import TrialScorer

SECONDS_BETWEEN_HEARTBEATS = 2.0
SECONDS_WHEN_IDLE = 0.1
MAX_REASON_LENGTH = 500
MAX_UNEXPLAINED_MEMORY_FAILURES = 2
# As Python, TensorFlow, JAX, CUDA's libraries and `IsolatedScorer` word it.
OUT_OF_MEMORY = re.compile(r"MemoryError|Resource_?Exhausted|(out|lack).of.memory|ALLOC_FAILED", re.IGNORECASE)


class FoldTuner(keras_tuner.Tuner):
    """`search()` runs trials or, where KerasTuner's environment names this process the chief, serves the oracle."""

    def __init__(self, oracle: keras_tuner.Oracle, plan: SearchPlan, project: Path) -> None:
        super().__init__(oracle, directory=project.parent, project_name=project.name)
        self.plan = plan
        self.scorer: TrialScorer | IsolatedScorer | None = None
        self._unexplained_memory_failures = 0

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
        values = trial.hyperparameters.values
        with self._sending_heartbeats(trial):
            scores, failure_reason = self._try_to_score(values)
            if failure_reason is None:
                return scores
            values[FAILURE_REASON] = failure_reason
            if self._is_starved(failure_reason):
                values[GIVEN_BACK_BY] = self.tuner_id
        return {self.plan.space.objective.name: 0.0}  # KerasTuner demands a score. The oracle drops it.

    def on_trial_end(self, trial: Trial) -> None:
        super().on_trial_end(trial)
        values = trial.hyperparameters.values
        if GIVEN_BACK_BY in values:
            raise InputError(
                f"This process is short of memory or has lost its device, so it gave trial {trial.trial_id} back and"
                " stopped. Finished trials are kept. Free the device, use fewer workers or search smaller networks,"
                f" and start it again. The trial ended with: {values[FAILURE_REASON]}"
            )

    def save(self) -> None:
        """The oracle saves itself, and a worker has no state."""

    def _try_to_score(self, values: Values) -> tuple[dict[str, float], str | None]:
        """The scores, and the reason if there are none."""
        assert self.scorer is not None
        try:
            return self.scorer.score(values), None
        except Exception as error:
            reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            return {}, " ".join(reason.split())[:MAX_REASON_LENGTH]

    def _is_starved(self, failure_reason: str) -> bool:
        """Whether the failure is this worker's and not the trial's, so that the next trials would fail too."""
        gc.collect()  # Frees the failed trial's weights.
        if not device_works():
            return True
        if not OUT_OF_MEMORY.search(failure_reason):
            return False
        if completed := self.oracle.get_best_trials(1):  # That one is known to fit in memory.
            _, second_reason = self._try_to_score(completed[0].hyperparameters.values)
            return OUT_OF_MEMORY.search(second_reason or "") is not None
        self._unexplained_memory_failures += 1
        return self._unexplained_memory_failures > MAX_UNEXPLAINED_MEMORY_FAILURES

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
