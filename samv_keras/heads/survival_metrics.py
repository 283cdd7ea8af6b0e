"""The scores of a survival model, as scikit-survival defines them.

A row of predictions is the risk, and then the survival curve at the target's `times`. Weights for censoring are
estimated from the scored rows themselves.
"""

from collections.abc import Sequence

import numpy as np

from samv_data.survival import kaplan_meier, uncensored_share
from samv_data.targets.survival import SurvivalTarget
from samv_keras.heads.base import LabelledPredictions, Metric

FOLLOW_UP_QUANTILES = (0.1, 0.9)  # Past the second, so few are still followed up that their weights are unstable.
N_BRIER_TIMES = 25
HORIZON_QUANTILES = (0.25, 0.5, 0.75)
MIN_GROUP_ROWS = 25
MAX_CALIBRATION_GROUPS = 5
MIN_SURVIVAL = 1e-30


def survival_at(predictions: np.ndarray, curve_times: Sequence[float], times: np.ndarray) -> np.ndarray:
    """(samples, times). The hazard is constant between the curve's times, and the curve is flat after the last."""
    knots = np.r_[0, curve_times]
    interpolation = np.array([np.interp(times, knots, one_hot) for one_hot in np.eye(len(knots))[1:]])
    return np.exp(np.log(predictions[:, 1:].astype("float64").clip(MIN_SURVIVAL)) @ interpolation)


def predicted_survival(scored: LabelledPredictions, times: np.ndarray) -> np.ndarray:
    assert isinstance(scored.head.target, SurvivalTarget)
    return survival_at(scored.predictions, scored.head.target.times, times)


def concordance(y: np.ndarray, risks: np.ndarray, event_weights: np.ndarray) -> float:
    """The weighted share of pairs in which the sample with the earlier event has the higher risk. A tie counts half."""
    time_ranks = np.unique(y[:, 0], return_inverse=True)[1]
    keys = -2 * time_ranks + y[:, 1].astype(int)  # A time that is censored at an event's time has outlived it.
    order, events = np.argsort(keys), np.flatnonzero(y[:, 1] * event_weights)
    n_outliving = np.searchsorted(keys[order], keys[events])
    risk_ranks = np.unique(risks, return_inverse=True)[1]
    n_concordant = _count_lower_in_prefixes(risk_ranks[order], n_outliving, risk_ranks[events])
    n_pairs = event_weights[events] @ n_outliving
    return event_weights[events] @ n_concordant / n_pairs if n_pairs else np.nan


def _count_lower_in_prefixes(ranks: np.ndarray, lengths: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """For each length and bound, how many of the first ranks lie below it, with a half for each that is equal.

    A prefix is cut into blocks whose sizes are powers of two, so that no matrix of all pairs is needed.
    """
    counts, n = np.zeros(len(lengths)), len(ranks)
    for bit in range(n.bit_length()):
        by_block = np.sort((np.arange(n) >> bit) * n + ranks)
        has_block = (lengths >> bit) % 2 == 1
        blocks = (lengths[has_block] >> bit) - 1
        below, not_above = (np.searchsorted(by_block, blocks * n + bounds[has_block], s) for s in ("left", "right"))
        counts[has_block] += (below + not_above) / 2 - (blocks << bit)
    return counts


def brier_scores(scored: LabelledPredictions, times: np.ndarray) -> np.ndarray:
    """At each time, the squared error of the predicted survival, weighted for censoring (Graf et al., 1999)."""
    time, event = scored.y[:, :1], scored.y[:, 1:]
    survival = predicted_survival(scored, times)
    of_events = np.square(survival) * (time <= times) * event * _censoring_weights(scored.y, time)
    of_survivors = np.square(1 - survival) * (time > times) * _censoring_weights(scored.y, times)
    return (of_events + of_survivors).mean(axis=0)


def horizons_of(scored: LabelledPredictions) -> np.ndarray:
    """The user's, or else the curve's times that are nearest to the quartiles of the follow-up."""
    target = scored.head.target
    assert isinstance(target, SurvivalTarget)
    if target.horizons:
        return np.array(target.horizons)
    times = np.array(target.times)
    return times[np.unique(np.abs(times[:, None] - np.quantile(scored.y[:, 0], HORIZON_QUANTILES)).argmin(axis=0))]


def risk_groups(scored: LabelledPredictions) -> dict[str, np.ndarray]:
    """The rows of each third of the risk, or of each half if they are few.

    They are ranked by their predicted survival, since the models of several folds each have their own baseline.
    """
    names = ("low", "middle", "high") if len(scored.y) >= 3 * MIN_GROUP_ROWS else ("low", "high")
    survival = predicted_survival(scored, np.median(scored.y[:, 0], keepdims=True))[:, 0]
    return {names[group]: rows for group, rows in _quantile_groups(-survival, len(names)).items()}


def calibration_points(scored: LabelledPredictions, time: float) -> np.ndarray:
    """(3, groups): for groups of like predictions, their mean, the Kaplan-Meier estimate, and their size."""
    survival = predicted_survival(scored, np.array([time]))[:, 0]
    n_groups = int(np.clip(len(survival) // MIN_GROUP_ROWS, 2, MAX_CALIBRATION_GROUPS))
    groups = _quantile_groups(survival, n_groups).values()
    return np.array([(survival[rows].mean(), _observed_survival(scored.y[rows], time), len(rows)) for rows in groups]).T


def scores_by_time(scored: LabelledPredictions, times: np.ndarray) -> dict[str, dict[str, float]]:
    """The calibration at these times. Past the follow-up of these rows, what needs an observation is NaN."""
    scores = {}
    for time, brier in zip(times, brier_scores(scored, times), strict=True):
        predicted, observed, sizes = calibration_points(scored, time)
        is_known, overall = ~np.isnan(observed), _observed_survival(scored.y, time)
        errors = np.abs(predicted - observed)[is_known]
        scores[f"{time:g}"] = {
            "at risk": int(np.sum(scored.y[:, 0] >= time)),
            "predicted survival": np.average(predicted, weights=sizes),
            "observed survival": overall,
            "calibration error": np.average(errors, weights=sizes[is_known]) if is_known.any() else np.nan,
            "Brier score": np.nan if np.isnan(overall) else brier,
        }
    return scores


def _observed_survival(y: np.ndarray, time: float) -> float:
    survival = kaplan_meier(y, np.array([time]))[0]
    return survival if time <= y[:, 0].max() or survival == 0 else np.nan


def _quantile_groups(values: np.ndarray, count: int) -> dict[int, np.ndarray]:
    """Equal values share a group, so some groups may be left out."""
    groups = np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)
    return {group: np.flatnonzero(groups == group) for group in np.unique(groups).tolist()}


def _censoring_weights(y: np.ndarray, times: np.ndarray) -> np.ndarray:
    shares = uncensored_share(y, times)
    return np.divide(1, shares, out=np.zeros_like(shares), where=shares > 0)


def _harrell_c(scored: LabelledPredictions) -> float:
    return concordance(scored.y, scored.predictions[:, 0], np.ones(len(scored.y)))


def _uno_c(scored: LabelledPredictions) -> float:
    time = scored.y[:, 0]
    is_counted = time < np.quantile(time, FOLLOW_UP_QUANTILES[1])
    return concordance(scored.y, scored.predictions[:, 0], is_counted * np.square(_censoring_weights(scored.y, time)))


def _integrated_brier(scored: LabelledPredictions) -> float:
    times = np.linspace(*np.quantile(scored.y[:, 0], FOLLOW_UP_QUANTILES), N_BRIER_TIMES)
    return np.trapezoid(brier_scores(scored, times)) / (N_BRIER_TIMES - 1)


METRICS = {
    "harrell_c": Metric("Harrell's C", _harrell_c, ranks_rows=True),
    "uno_c": Metric("Uno's C", _uno_c, ranks_rows=True),
    "integrated_brier": Metric("integrated Brier score", _integrated_brier, sign=-1),
}
