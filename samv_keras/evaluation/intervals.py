"""Nadeau and Bengio's (2003) corrected resampled t. Folds share training rows, so repeats cannot make it zero."""

from typing import Any

import numpy as np
import scipy.stats

LEVEL = 0.95


def standard_error(scores: Any, ratio: float) -> tuple[float, int]:
    """Of the mean of the scores that are defined, with its degrees of freedom. `ratio` is `held_ratio`."""
    scores = np.asarray(scores, float)
    scores = scores[np.isfinite(scores)]
    if len(scores) < 2:
        return np.nan, 1
    return float(np.sqrt((1 / len(scores) + ratio) * scores.var(ddof=1))), len(scores) - 1


def interval(centre: float, scores: Any, ratio: float, bounds: tuple[float, float] = (-np.inf, np.inf)) -> list[float]:
    error, freedom = standard_error(scores, ratio)
    reach = error * scipy.stats.t.ppf((1 + LEVEL) / 2, freedom)
    return np.clip([centre - reach, centre + reach], *bounds).tolist()


def p_value(centre: float, differences: Any, ratio: float) -> float:
    """Two-sided, for a mean difference of zero."""
    error, freedom = standard_error(differences, ratio)
    return float(2 * scipy.stats.t.sf(abs(centre) / error, freedom)) if error else float(centre == 0)
