"""The paper's claims as figures of each run, and one rule that turns paired figures into a verdict."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.stats

CONFIDENCE = 0.95
TEST_TO_OTHER_ROWS = 0.2 / 0.8  # In a 60/20/20 split.
CONVERGED_SHARE = 0.95


class Gap(NamedTuple):
    """A mean paired difference, and the ends of its confidence interval."""

    mean: float
    low: float
    high: float


def paired_gap(ours: np.ndarray, theirs: np.ndarray, test_ratio: float) -> Gap:
    """By Nadeau and Bengio's corrected resampled t, for runs that share training rows.

    `test_ratio` is a run's test rows over its other rows. With 0, this is the ordinary paired t.
    """
    differences = ours - theirs
    n_runs = len(differences)
    standard_error = np.sqrt((1 / n_runs + test_ratio) * differences.var(ddof=1))
    margin = standard_error * scipy.stats.t.ppf((1 + CONFIDENCE) / 2, df=n_runs - 1)
    mean = differences.mean()
    return Gap(mean, mean - margin, mean + margin)


def verdict(gaps: Sequence[Gap], claims_higher: bool) -> str:
    """Of the claim that every gap is above 0 or, without `claims_higher`, below it."""
    is_above = [gap.low > 0 for gap in gaps]
    is_below = [gap.high < 0 for gap in gaps]
    supports, contradicts = (is_above, is_below) if claims_higher else (is_below, is_above)
    if all(supports):
        return "holds"
    return "contradicted" if any(contradicts) else "not shown"


def epochs_to_converge(losses: np.ndarray) -> np.ndarray:
    """For (runs, epochs), the first epoch with 95% of the fall from the first epoch's loss to the lowest."""
    first = losses[:, :1]
    lowest = np.nanmin(losses, axis=1, keepdims=True)
    has_converged = losses <= first - CONVERGED_SHARE * (first - lowest)
    return 1.0 + has_converged.argmax(axis=1)


def jitter(curves: np.ndarray) -> np.ndarray:
    """For (runs, epochs), the mean size of the change from one epoch to the next, over the second half."""
    changes = np.abs(np.diff(curves))
    return changes[:, changes.shape[1] // 2 :].mean(axis=1)
