"""Gradient-boosted trees as a member of the teacher. They follow thresholds and interactions, which kernels blur."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from samv_keras.teacher.threads import map_in_threads

if TYPE_CHECKING:
    import lightgbm

N_FOLDS = 4
MAX_TREES = 1500  # Of one fold and one target. With several classes, a round has a tree for each.
PATIENCE = 30
LEAVES = (6, 31)
MAX_ROWS_TO_STOP_ON = 20_000
SETTINGS = {
    "learning_rate": 0.08,
    "feature_fraction": 0.5,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 1.0,
    "cat_smooth": 20.0,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # The folds run side by side.
    "verbosity": -1,
}


@dataclass(frozen=True, eq=False)
class TreeData:
    """`cells` holds raw values, with codes in the `categorical` columns. The rest is as in TeacherData."""

    cells: np.ndarray
    categorical: list[int]
    targets: list[np.ndarray]
    weights: np.ndarray


class BoostedTrees:
    """Fits at once, with one model for each fold of the rows. Its score for a new row is the mean of theirs.

    Args:
        folds: Each row's fold. A model stops growing when it no longer gains on the fold that it has not seen.
        losses: For each of the model's targets, "cross_entropy" or "squared_error".

    Attributes:
        left_out_scores: (samples, outputs), each row's from the model that has not seen it.
    """

    def __init__(self, data: TreeData, folds: np.ndarray, losses: Sequence[str], seed: int) -> None:
        self._ensembles: list[_Ensemble] = []
        for loss, targets in zip(losses, data.targets, strict=True):
            if loss == "cross_entropy":
                self._ensembles.append(_Ensemble(data, targets.argmax(axis=1), targets.shape[1], folds, seed))
            else:
                self._ensembles += [_Ensemble(data, column, 0, folds, seed) for column in targets.T]
        self.left_out_scores = np.hstack([ensemble.left_out_scores for ensemble in self._ensembles])

    def scores(self, cells: np.ndarray) -> np.ndarray:
        """(samples, outputs): logits with a mean of zero, or standardised numbers."""
        return np.hstack([ensemble.scores(cells) for ensemble in self._ensembles])


class _Ensemble:
    """For one class target, or with no classes for one number. The first fold chooses the size of the trees."""

    def __init__(self, data: TreeData, labels: np.ndarray, n_classes: int, folds: np.ndarray, seed: int) -> None:
        import lightgbm  # Slow to import, and only mixed tables need it.

        self._n_classes = n_classes
        objective = {0: "regression", 2: "binary"}.get(n_classes, "multiclass")
        n_trees_per_round = n_classes if n_classes > 2 else 1
        settings = SETTINGS | {"objective": objective, "num_class": n_trees_per_round, "seed": seed}
        held_out = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]

        def grow(fold: int, leaves: int) -> "lightgbm.Booster":
            kept, checked = np.setdiff1d(np.arange(len(folds)), held_out[fold]), held_out[fold][:MAX_ROWS_TO_STOP_ON]
            train = lightgbm.Dataset(
                data.cells[kept], labels[kept], weight=data.weights[kept], categorical_feature=data.categorical
            )
            return lightgbm.train(
                settings | {"num_leaves": leaves},
                train,
                MAX_TREES // n_trees_per_round,
                [train.create_valid(data.cells[checked], labels[checked], weight=data.weights[checked])],
                callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
            )

        candidates = map_in_threads(lambda leaves: grow(0, leaves), LEAVES)
        best = int(np.argmin([min(booster.best_score["valid_0"].values()) for booster in candidates]))
        later_folds = range(1, len(held_out))
        self._boosters = [candidates[best], *map_in_threads(lambda fold: grow(fold, LEAVES[best]), later_folds)]
        self.left_out_scores = np.zeros((len(folds), max(n_classes, 1)), "float32")
        for booster, rows in zip(self._boosters, held_out, strict=True):
            self.left_out_scores[rows] = self._scores_of(booster, data.cells[rows])

    def scores(self, cells: np.ndarray) -> np.ndarray:
        return np.mean(map_in_threads(lambda booster: self._scores_of(booster, cells), self._boosters), axis=0)

    def _scores_of(self, booster: "lightgbm.Booster", cells: np.ndarray) -> np.ndarray:
        scores = np.asarray(booster.predict(cells, raw_score=True, num_threads=1), "float32").reshape(len(cells), -1)
        if self._n_classes == 2:
            return np.hstack([-scores, scores]) / 2
        return scores - scores.mean(axis=1, keepdims=True) if self._n_classes else scores
