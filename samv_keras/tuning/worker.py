"""The worker's side of a search: KerasTuner's loop, with a trial scored on folds."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import keras
import keras_tuner
from keras_tuner.engine.trial import Trial

from samv_data.errors import InputError
from samv_keras.tuning.isolation import IsolatedScorer, needs_isolation
from samv_keras.tuning.oracle import PLAN, REASON
from samv_keras.tuning.plan import Plan
from samv_keras.tuning.trials import Scorer

SECONDS_BETWEEN_SIGNS = 2.0
SECONDS_WHEN_IDLE = 0.1
LONGEST_REASON = 500


class FoldTuner(keras_tuner.Tuner):
    """`search()` runs trials or, where KerasTuner's environment names this process the chief, serves the oracle."""

    def __init__(self, oracle: keras_tuner.Oracle, plan: Plan, scorer: Scorer, project: Path) -> None:
        super().__init__(oracle, directory=project.parent, project_name=project.name)
        self.plan = plan
        self.scorer: Any = scorer

    def on_search_begin(self) -> None:
        self.plan = self.plan.continuing(json.loads(self.oracle.get_space().values[PLAN]), "The chief's search")

    def search(self) -> None:
        if not needs_isolation(self.plan.space, keras.distribution.list_devices()[0]):
            return super().search()
        with closing(IsolatedScorer(self.scorer)) as self.scorer:
            super().search()

    def pre_create_trial(self) -> None:
        time.sleep(SECONDS_WHEN_IDLE)  # KerasTuner asks again at once when the oracle has nothing yet.

    def run_trial(self, trial: Trial) -> dict[str, float]:
        try:
            with self._signs_of_life(trial):
                return self.scorer.score(self.plan.space, trial.hyperparameters.values)
        except Exception as error:
            reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            trial.hyperparameters.values[REASON] = " ".join(reason.split())[:LONGEST_REASON]
            return {self.plan.space.objective.name: 0.0}  # KerasTuner demands a score. The oracle drops it.

    def save(self) -> None:
        """The oracle saves itself, and a worker has no state."""

    @contextmanager
    def _signs_of_life(self, trial: Trial) -> Iterator[Any]:
        ended = threading.Event()

        def signal() -> None:
            while not ended.wait(SECONDS_BETWEEN_SIGNS):
                self.oracle.get_trial(trial.trial_id)

        threading.Thread(target=signal, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
