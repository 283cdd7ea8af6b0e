"""The settings of each factorisation that validation rows choose among, as the SAMVDPC paper lists them."""

from sklearn.model_selection import ParameterGrid

from samv_keras.baselines.after_dics import AfterDICS
from samv_keras.baselines.estimator import Factorisation
from samv_keras.baselines.mvcc import MVCC
from samv_keras.baselines.nmf import MVNMF, MultiNMF

SMALL_WEIGHTS = [0.001, 0.01, 0.1, 1.0]
LARGE_WEIGHTS = [50.0, 100.0, 200.0, 500.0, 1000.0]
GRIDS: dict[str, tuple[type[Factorisation], dict[str, list[float]]]] = {
    "mvnmf": (MVNMF, {}),
    "multinmf": (MultiNMF, {"consensus_weight": SMALL_WEIGHTS}),
    "mvcc": (MVCC, {"consensus_weight": LARGE_WEIGHTS, "evenness": LARGE_WEIGHTS}),
    "after_dics": (AfterDICS, {"overlap_weight": SMALL_WEIGHTS, "sparsity_weight": SMALL_WEIGHTS}),
}


def candidates(name: str, seed: int) -> list[Factorisation]:
    """An unfitted estimator for each point of the named factorisation's grid."""
    estimator_class, grid = GRIDS[name]
    return [estimator_class(random_state=seed, **settings) for settings in ParameterGrid(grid)]
