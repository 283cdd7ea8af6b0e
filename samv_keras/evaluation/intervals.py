"""Confidence intervals and p-values over folds, by the corrected resampled t of Nadeau and Bengio (2003)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pandas as pd
import scipy  # It imports each subpackage on first use.

from samv_data.folds import Fold

LEVEL = 0.95


@dataclass(frozen=True, eq=False)
class Resampling:
    """How much the folds have in common. They share training rows, so repeats cannot shrink an interval to nothing.

    Attributes:
        test_ratio: A fold's test rows over its other rows.
        test_sets: A code for each fold. Folds with the same code were tested on the same rows, and count as one.
    """

    test_ratio: float
    test_sets: np.ndarray

    @classmethod
    def of(cls, folds: Sequence[Fold]) -> "Resampling":
        test_ratio = float(np.mean([len(fold.test) / (len(fold.train) + len(fold.validation)) for fold in folds]))
        # With few groups, repeats cannot help drawing some test sets again.
        test_sets, distinct = pd.factorize(pd.Series([fold.test.tobytes() for fold in folds], dtype=object))
        # Fits that are all scored on a given test part measure the luck of training, and each counts.
        return cls(test_ratio, test_sets if len(distinct) > 1 else np.arange(len(folds)))

    def interval(
        self, mean: float, scores: npt.ArrayLike, bounds: tuple[float, float] = (-np.inf, np.inf)
    ) -> list[float]:
        """Around `mean`, given each fold's score."""
        standard_error, degrees_of_freedom = self._standard_error(scores)
        margin = standard_error * scipy.stats.t.ppf((1 + LEVEL) / 2, degrees_of_freedom)
        return np.clip([mean - margin, mean + margin], *bounds).tolist()

    def p_value(self, mean: float, differences: npt.ArrayLike) -> float:
        """Two-sided, for a mean difference of zero."""
        standard_error, degrees_of_freedom = self._standard_error(differences)
        if standard_error == 0:
            return float(mean == 0)
        return float(2 * scipy.stats.t.sf(abs(mean) / standard_error, degrees_of_freedom))

    def _standard_error(self, scores: npt.ArrayLike) -> tuple[float, int]:
        """With its degrees of freedom. Scores that are not defined are left out."""
        by_test_set = pd.Series(np.asarray(scores, float)).groupby(self.test_sets).mean().to_numpy()
        defined = by_test_set[np.isfinite(by_test_set)]
        if len(defined) < 2:
            return np.nan, 1
        return float(np.sqrt((1 / len(defined) + self.test_ratio) * defined.var(ddof=1))), len(defined) - 1
