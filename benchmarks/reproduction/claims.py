"""The paper's claims as figures of each run, and one rule that turns paired figures into a verdict."""

import numpy as np

from samv_keras.evaluation.folds import SHARES
from samv_keras.evaluation.intervals import interval

HELD_RATIO = SHARES["test"] / (1 - SHARES["test"])
SHARE_OF_THE_FALL = 0.95


def gap(ours: np.ndarray, theirs: np.ndarray, held_ratio: float) -> list[float]:
    """The mean paired difference, and the ends of its interval."""
    mean = float(np.mean(ours - theirs))
    return [mean, *interval(mean, ours - theirs, held_ratio)]


def verdict(gaps: list[list[float]], sign: int) -> str:
    """Of the claim that every gap has this sign."""
    ends = sign * np.array(gaps)[:, 1:]
    if (ends > 0).all():
        return "holds"
    return "contradicted" if (ends < 0).all(axis=1).any() else "not shown"


def epochs_to_converge(losses: np.ndarray) -> np.ndarray:
    """For (runs, epochs), the first epoch with 95% of the fall from the first epoch's loss to the lowest."""
    first, lowest = losses[:, :1], np.nanmin(losses, axis=1, keepdims=True)
    return 1.0 + (losses <= first - SHARE_OF_THE_FALL * (first - lowest)).argmax(axis=1)


def jitter(curves: np.ndarray) -> np.ndarray:
    """For (runs, epochs), the mean size of the change from one epoch to the next, over the second half."""
    return np.abs(np.diff(curves))[:, (curves.shape[1] - 1) // 2 :].mean(axis=1)
