"""Scoring one trial on the search's folds."""

import time
from dataclasses import replace

import numpy as np

from samv_data.dataset import MultiViewData
from samv_data.errors import InputError
from samv_data.folds import Fold
from samv_keras.evaluation.cross_validation import fit_fold
from samv_keras.layers.fusions.attention import initialize_narrower
from samv_keras.model.model import SAMVModel
from samv_keras.training.callbacks import Logs
from samv_keras.training.pretraining import PretrainingCache
from samv_keras.tuning.space import Space, Values


class TrialScorer:
    """Runs the recipe in each fold. No weights are written or kept, but for pre-trained encoders."""

    def __init__(self, data: MultiViewData, folds: list[Fold], space: Space) -> None:
        self.data = data
        self.folds = folds
        self.space = space
        self._pretraining_caches = [PretrainingCache() for _ in folds]

    def score(self, values: Values) -> dict[str, float]:
        """The metric and the loss at each fold's best epoch, as means over all validation rows."""
        start, objective = time.perf_counter(), self.space.objective.name
        best_logs = [self._best_epoch(index, values) for index in range(len(self.folds))]
        # A fold that lacks a class has no AUROC.
        by_fold = np.ma.masked_invalid([[logs[objective], logs["val_loss"], logs["epoch"]] for logs in best_logs])
        if np.ma.getmaskarray(by_fold)[:, 0].all():
            raise InputError(f"No fold's held-out rows define {objective}. Choose another metric, or fewer folds.")
        score, loss, epoch = np.ma.average(by_fold, axis=0, weights=[len(fold.validation) for fold in self.folds])
        return {
            objective: round(score, 6),  # So that equal counts of right predictions tie, and the loss decides.
            f"{objective}_deviation": by_fold[:, 0].std(),
            "val_loss": loss,
            "best_epoch": epoch,
            "seconds": time.perf_counter() - start,
        }

    def _best_epoch(self, index: int, values: Values) -> Logs:
        """The logs of the best epoch in one fold."""
        config = self.space.config(values)
        attention_units = config.attention_units

        def zero_spare_units(model: SAMVModel) -> None:
            initialize_narrower(model.get_layer("fusion"), attention_units)

        # Every d_s is the widest layer with its spare units at zero, so that all of them share a compiled step.
        is_widened = config.fusion == "attention"
        result = fit_fold(
            self.data,
            self.folds[index],
            replace(config, attention_units=self.space.largest("attention_units")) if is_widened else config,
            initialize=zero_spare_units if is_widened else None,
            pretraining_cache=self._pretraining_caches[index],
        )
        return result.history[result.selection.best_epoch - 1]
