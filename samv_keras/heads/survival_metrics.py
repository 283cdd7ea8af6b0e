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


def scores_by_time(scored: LabelledPredictions, times: np.ndarray) -> dict[str, dict[str, float]]:
    """The calibration at these times: the mean predicted survival, beside the Kaplan-Meier estimate."""
    columns = predicted_survival(scored, times).mean(axis=0), kaplan_meier(scored.y, times), brier_scores(scored, times)
    return {
        f"{time:g}": {
            "at risk": int(np.sum(scored.y[:, 0] >= time)),
            "predicted survival": predicted,
            "observed survival": observed,
            "Brier score": brier,
        }
        for time, predicted, observed, brier in zip(times, *columns, strict=True)
    }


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
