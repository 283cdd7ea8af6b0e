"""Trials in a process that is replaced now and then, since XLA never frees what it has compiled."""

from collections.abc import Mapping
from typing import Any

import keras

from samv_data.errors import InputError
from samv_keras.tuning.space import OWN_OPTIONS, Space
from samv_keras.tuning.trials import Scorer

TRIALS_A_PROCESS = 10
IDLE_SECONDS = 10  # After which a process whose parent was killed ends too.
# Each new combination of these is compiled anew.
COMPILED = {
    "view_kind",
    "encoder",
    "encoder_units",
    "scaling",
    "fusion",
    "hops",
    "penalty",
    "head",
    "head_units",
    "dropout",
    "precision",
    "second_scaling",
    "linear_path",
    "drop_views",
}

_scorers: list[Scorer] = []


def needs_isolation(space: Space, device: str) -> bool:
    """Not on a GPU, whose memory this process holds already, nor with a user's layer, which may not travel."""
    layers = keras.tree.flatten([space.values_of(name) for name in OWN_OPTIONS])
    return (
        bool(COMPILED & space.searched.keys()) and device.startswith("cpu") and all(isinstance(x, str) for x in layers)
    )


class IsolatedScorer:
    """Scores as `scorer` does. A trial that kills its process fails like any other."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.trials = scorer, 0
        self.process: Any = None

    def score(self, space: Space, values: Mapping[str, Any]) -> dict[str, float]:
        import loky  # Unlike multiprocessing, it does not run the user's script again.

        if self.process is None or self.trials == TRIALS_A_PROCESS:
            self.close()
            start = {"initializer": _start, "initargs": (self.scorer, keras.config.dtype_policy().name)}
            self.process, self.trials = loky.ProcessPoolExecutor(1, timeout=IDLE_SECONDS, **start), 0
        self.trials += 1
        try:
            return self.process.submit(_score, space, values).result()
        except loky.BrokenProcessPool:
            self.close()
            raise InputError("Its process died, perhaps for lack of memory.") from None

    def close(self) -> None:
        if self.process is not None:
            self.process.shutdown(kill_workers=True)
            self.process = None


def _start(scorer: Scorer, policy: str) -> None:
    keras.config.set_dtype_policy(policy)
    _scorers.append(scorer)


def _score(space: Space, values: Mapping[str, Any]) -> dict[str, float]:
    return _scorers[0].score(space, values)
