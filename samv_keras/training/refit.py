"""refit: training once more on all rows, with what the validation rows of earlier fits chose."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from samv_data.dataset import MultiViewData, split_indices
from samv_data.folds import INNER_SHARES
from samv_keras.model.config import Config
from samv_keras.model.plan import plan_model
from samv_keras.training.progress import Progress, no_progress
from samv_keras.training.recipe import FitResult, Selection, distillation_epochs, fit_recipe, needs_label_training


def refit(
    data: MultiViewData,
    config: Config,
    selections: Sequence[Selection],
    *,
    sample_weight: np.ndarray | None = None,
    progress: Progress = no_progress,
) -> FitResult:
    """Trains on every row, for the earlier fits' median number of epochs, and takes their median calibration.

    With more rows than the earlier fits had, the teacher may read only a sample where it read all before. The others
    are then learned from their labels. No earlier fit can say for how many epochs, so one more fit chooses that.
    """
    plan = plan_model(data, config)
    last_epoch = None
    if needs_label_training(plan):
        selections = [selection for selection in selections if selection.trained_on_labels]
        if not selections:
            result = _fit_to_choose_epochs(data, config, sample_weight, progress)
            if result.interrupted:
                return result
            selections = [result.selection]
        median_epoch = round(np.median([selection.best_epoch for selection in selections]))
        # At least one epoch on the labels, so that every row is learned from.
        last_epoch = max(median_epoch, distillation_epochs(plan) + 1)

    result = fit_recipe(data, None, config, sample_weight=sample_weight, progress=progress, last_epoch=last_epoch)
    for index, output in enumerate(result.model.network.outputs):
        calibrations = pd.DataFrame([selection.calibrations[index] for selection in selections])
        output.output_layer.set_calibration(calibrations.median().to_dict())
    return result


def _fit_to_choose_epochs(
    data: MultiViewData, config: Config, sample_weight: np.ndarray | None, progress: Progress
) -> FitResult:
    train, validation = split_indices(data, INNER_SHARES, config.seed)
    weights = None if sample_weight is None else sample_weight[train]
    return fit_recipe(
        data[train], data[validation], config, sample_weight=weights, progress=progress, always_train_on_labels=True
    )
