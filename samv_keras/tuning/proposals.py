"""The next values to try, from KerasTuner's stock oracles."""

import warnings
from collections.abc import Sequence
from typing import Any

import keras_tuner
import numpy as np
from keras_tuner.engine.trial import Trial

from samv_keras.tuning.space import Space

METHODS = ("random", "bayesian")
MIN_TRIALS_FOR_BAYES = 8
MAX_DRAWS = 2000  # After so many repeats in a row, the space counts as exhausted.


def propose(space: Space, method: str, earlier: Sequence[Trial]) -> dict[str, Any] | None:
    """The untuned values first, and then values not tried yet. They follow from the seed and the earlier trials."""
    if not earlier:
        return space.untuned_values()
    tried = [trial.hyperparameters.values for trial in earlier]
    declared = space.declare(keras_tuner.HyperParameters())
    # The untuned values may lie outside the space, where the Gaussian process cannot place them.
    completed = {trial.trial_id: trial for trial in earlier[1:] if trial.status == "COMPLETED"}
    seeds = np.random.default_rng([space.untuned.seed or 0, len(earlier)]).integers(1, 2**31, MAX_DRAWS).tolist()
    for attempt, seed in enumerate(seeds if space.searched else []):
        settings = {"objective": space.objective, "hyperparameters": declared, "seed": seed}
        if method == "bayesian" and attempt == 0:  # If its choice was tried already, a random one stands in.
            oracle = keras_tuner.oracles.BayesianOptimizationOracle(num_initial_points=MIN_TRIALS_FOR_BAYES, **settings)
            oracle.trials = completed
        else:
            oracle = keras_tuner.oracles.RandomSearchOracle(**settings)
        with warnings.catch_warnings(action="ignore"):  # Of the Gaussian process's convergence.
            values = oracle.populate_space("")["values"]
        if values not in tried:
            return values
    return None
