"""Scoring one set of options on the search's folds."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from samv_data.dataset import MultiViewData
from samv_data.errors import InputError
from samv_keras.layers.fusions.attention import narrow
from samv_keras.model.builder import build_model
from samv_keras.model.model import SAMVModel
from samv_keras.model.network import release_kernels
from samv_keras.training.recipe import finished, run_recipe
from samv_keras.tuning.space import Space

Fold = tuple[np.ndarray, np.ndarray]


class Scorer:
    """Runs the recipe of `samv.train` in each fold. No weights are written or kept, but for pre-trained encoders."""

    def __init__(self, data: MultiViewData, folds: list[Fold]) -> None:
        self.data, self.folds = data, folds
        self.memories: list[dict[str, Any]] = [{} for _ in folds]

    def score(self, space: Space, values: Mapping[str, Any]) -> dict[str, float]:
        """The metric and the loss at each fold's best epoch, over all held-out rows."""
        start, best, objective = time.perf_counter(), [], space.objective.name
        for (training, held), memory in zip(self.folds, self.memories, strict=True):
            train = self.data[training]
            history, ending = run_recipe(_model(train, space, values), train, self.data[held], memory=memory)
            finished(ending)
            best.append([history[ending["best_epoch"] - 1][name] for name in (objective, "val_loss", "epoch")])
        release_kernels()
        figures = np.ma.masked_invalid(best)  # A fold that lacks a class has no AUROC.
        if np.ma.getmaskarray(figures)[:, 0].all():
            raise InputError(f"No fold's held-out rows define {objective}. Choose another metric, or fewer folds.")
        score, loss, epoch = np.ma.average(figures, axis=0, weights=[len(held) for _, held in self.folds])
        return {
            # Rounded, so that equal counts of right answers tie and the loss decides.
            objective: round(score, 6),
            f"{objective}_deviation": figures[:, 0].std(),
            "val_loss": loss,
            "best_epoch": epoch,
            "seconds": time.perf_counter() - start,
        }


def _model(train: MultiViewData, space: Space, values: Mapping[str, Any]) -> SAMVModel:
    """Every d_s is the widest one with its spare units at zero, so all of them share a compiled step."""
    options = space.options(values)
    if options["fusion"] != "attention":
        return build_model(train, **options)
    model = build_model(train, **options | {"attention_units": space.largest("attention_units")})
    narrow(model.get_layer("fusion"), options["attention_units"])
    return model
