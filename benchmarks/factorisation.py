"""A MultiNMF iteration beside one of scikit-learn's multiplicative NMF on each view in turn, on one thread."""

import sys
import time

import numpy as np
import scipy.sparse
from sklearn.decomposition import NMF
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.cases import read
from benchmarks.common import report
from samv_keras.baselines import MultiNMF
from samv_keras.baselines.matrices import SPARSE_BELOW

ROUNDS, STEPS, REPEATS = 7, 40, 5

if __name__ == "__main__":
    figures: dict[str, float] = {}
    for name in sys.argv[1:] or ("leaves", "yaleface", "cornell", "bbc", "reuters"):
        views, y = read(name)
        # The rival gets the form that suits it, too. Both work in float32. Only ours tests for convergence.
        given = [scipy.sparse.csr_array(x) if np.mean(x > 0) < SPARSE_BELOW else x for x in views.values()]
        rank, seconds = int(y.max()) + 1, []
        with threadpool_limits(1):
            for seed in range(REPEATS):
                start = time.perf_counter()
                ours = MultiNMF(rank, rounds=ROUNDS, max_iter=STEPS, tol=1e-30, random_state=seed).fit(given)
                middle = time.perf_counter()
                rival = NMF(rank, init="random", solver="mu", max_iter=ours.n_iter_, tol=0, random_state=seed)
                steps = np.mean([rival.fit(x).n_iter_ for x in given])
                seconds.append(((middle - start) / ours.n_iter_, (time.perf_counter() - middle) / steps))
        own, theirs = np.transpose(seconds)
        figures |= {f"{name}_ms": 1e3 * np.median(own), f"{name}_rival_ms": 1e3 * np.median(theirs)}
        figures[f"{name}_ratio"] = np.median(own / theirs)
    report(**figures)
