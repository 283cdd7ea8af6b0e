"""The basic estimates from censored times. Throughout, `y` is (samples, 2): the time, and 1 for an event or else 0."""

from collections.abc import Sequence

import numpy as np
import scipy  # It imports each subpackage on first use.


def risk_table(y: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct times in order, and at each the number of events and the number of samples still at risk."""
    weights = np.ones(len(y)) if weights is None else weights
    times, position = np.unique(y[:, 0], return_inverse=True)
    events, leaving = (np.bincount(position, each, len(times)) for each in (weights * y[:, 1], weights))
    return times, events, leaving[::-1].cumsum()[::-1]


def kaplan_meier(y: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The share that has had no event by each of these times."""
    steps, events, at_risk = risk_table(y)
    return np.r_[1, np.cumprod(1 - events / at_risk)][np.searchsorted(steps, times, side="right")]


def median_survival(y: np.ndarray) -> float:
    """The first time at which the Kaplan-Meier estimate is a half or less, or NaN if it never is."""
    times = np.unique(y[:, 0])
    reached = times[kaplan_meier(y, times) <= 0.5 + 1e-12]
    return float(reached[0]) if len(reached) else np.nan


def at_risk_counts(y: np.ndarray, times: np.ndarray) -> np.ndarray:
    return len(y) - np.searchsorted(np.sort(y[:, 0]), times)


def log_rank(groups: Sequence[np.ndarray]) -> dict[str, float]:
    """The test of whether the groups, each a `y`, have the same hazard. It is NaN where they cannot differ."""
    times, events, at_risk = risk_table(np.vstack(groups))
    shares = np.array([at_risk_counts(y, times) / at_risk for y in groups])
    excess = np.array([y[:, 1].sum() for y in groups]) - shares @ events
    weighted = shares * events * (at_risk - events) / np.maximum(at_risk - 1, 1)
    covariance = (np.diag(weighted.sum(axis=1)) - weighted @ shares.T)[1:, 1:]
    if not covariance.any():
        return {"chi_squared": np.nan, "p": np.nan}
    statistic = float(excess[1:] @ np.linalg.pinv(covariance) @ excess[1:])
    return {"chi_squared": statistic, "p": float(scipy.special.chdtrc(np.linalg.matrix_rank(covariance), statistic))}


def uncensored_share(y: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The Kaplan-Meier estimate of still being followed up. At a tie, events come before censoring."""
    steps, events, at_risk = risk_table(y)
    censored = -np.diff(at_risk, append=0) - events
    shares = np.cumprod(1 - censored / np.maximum(at_risk - events, 1))
    return np.r_[1, shares][np.searchsorted(steps, times, side="right")]


def expected_events(y: np.ndarray, times: np.ndarray, risks: np.ndarray | None = None) -> np.ndarray:
    """The Nelson-Aalen estimate of the cumulative hazard at these times or, with `risks`, Breslow's of the baseline."""
    steps, events, at_risk = risk_table(y)
    if risks is not None:
        at_risk = risk_table(y, np.exp(risks))[2]
    return np.r_[0, np.cumsum(events / at_risk)][np.searchsorted(steps, times, side="right")]


def martingale_residuals(y: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Each sample's event less the number that the `reference` cohort leads one to expect. NaN stays NaN."""
    return y[:, 1] - expected_events(reference, y[:, 0])


class PartialLikelihood:
    """Cox's, with Breslow's rule for ties.

    Attributes:
        events: Each sample's event times its weight.
    """

    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        self._positions, self._weights = np.unique(y[:, 0], return_inverse=True)[1], weights
        self.events = weights * y[:, 1]
        self._events_by_time = np.bincount(self._positions, self.events)

    def __call__(self, risks: np.ndarray) -> tuple[float, np.ndarray]:
        """Its negative logarithm, and each sample's expected events. Those less `events` are the gradient."""
        risks = risks - risks.max(initial=-np.inf)
        ratios = self._weights * np.exp(risks)
        at_risk = np.bincount(self._positions, ratios)[::-1].cumsum()[::-1].clip(1e-300)
        expected = ratios * np.cumsum(self._events_by_time / at_risk)[self._positions]
        return self._events_by_time @ np.log(at_risk) - self.events @ risks, expected
