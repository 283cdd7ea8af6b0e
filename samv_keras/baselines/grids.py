"""The settings of each factorisation that validation rows choose among, as the SAMVDPC paper lists them."""

from typing import Any

from sklearn.model_selection import ParameterGrid

from samv_keras.baselines.after_dics import AfterDICS
from samv_keras.baselines.estimator import Factorisation
from samv_keras.baselines.mvcc import MVCC
from samv_keras.baselines.nmf import MVNMF, MultiNMF

DECADES = [0.001, 0.01, 0.1, 1.0]
HUNDREDS = [50.0, 100.0, 200.0, 500.0, 1000.0]
GRIDS: dict[str, tuple[type[Factorisation], dict[str, Any]]] = {
    "mvnmf": (MVNMF, {}),
    "multinmf": (MultiNMF, {"consensus_weight": DECADES}),
    "mvcc": (MVCC, {"consensus_weight": HUNDREDS, "evenness": HUNDREDS}),
    "after_dics": (AfterDICS, {"overlap_weight": DECADES, "sparsity_weight": DECADES}),
}


def candidates(name: str, seed: int) -> list[Factorisation]:
    method, grid = GRIDS[name]
    return [method(random_state=seed, **settings) for settings in ParameterGrid(grid)]
