"""factorisation.py [SET ...]: a MultiNMF iteration beside one of scikit-learn's multiplicative NMF on each view.

Both run on one thread and in float32. Only ours tests for convergence.
"""

import sys
import time
from collections.abc import Sequence

import numpy as np
import scipy.sparse
from sklearn.decomposition import NMF
from threadpoolctl import threadpool_limits

import samv_keras as samv
from benchmarks.accuracy.cases import read
from benchmarks.common import report

DEFAULT_SETS = ("leaves", "yaleface", "cornell", "bbc", "reuters")
ROUNDS = 7
STEPS_PER_ROUND = 40
REPEATS = 5
MAX_SPARSE_DENSITY = 0.1  # MultiNMF works on a view with over 90% zeros as sparse, so the rival gets it so too.


def iteration_seconds(views: Sequence[np.ndarray | scipy.sparse.csr_array], rank: int, seed: int) -> list[float]:
    """Ours and the rival's. Each is a whole fit over its number of iterations."""
    start = time.perf_counter()
    ours = samv.baselines.MultiNMF(rank, rounds=ROUNDS, max_iter=STEPS_PER_ROUND, tol=1e-30, random_state=seed)
    ours.fit(views)
    our_seconds = time.perf_counter() - start

    start = time.perf_counter()
    rival = NMF(rank, init="random", solver="mu", max_iter=ours.n_iter_, tol=0, random_state=seed)
    rival_iterations = np.mean([rival.fit(view).n_iter_ for view in views])
    rival_seconds = time.perf_counter() - start
    return [our_seconds / ours.n_iter_, rival_seconds / rival_iterations]


def measure(name: str) -> dict[str, float]:
    data = read(name)
    views = [
        scipy.sparse.csr_array(view) if np.mean(view > 0) < MAX_SPARSE_DENSITY else view for view in data.views.values()
    ]
    n_classes = int(data.y.max()) + 1
    with threadpool_limits(1):
        seconds = [iteration_seconds(views, n_classes, seed) for seed in range(REPEATS)]
    our_seconds, rival_seconds = np.transpose(seconds)
    return {
        f"{name}_ms": 1e3 * np.median(our_seconds),
        f"{name}_rival_ms": 1e3 * np.median(rival_seconds),
        f"{name}_ratio": np.median(our_seconds / rival_seconds),
    }


def main(names: Sequence[str]) -> None:
    figures: dict[str, float] = {}
    for name in names:
        figures |= measure(name)
    report(**figures)


if __name__ == "__main__":
    main(sys.argv[1:] or DEFAULT_SETS)
