"""refit: training once more on all rows, with what the validation rows of earlier fits chose."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from keras.callbacks import Callback

from samv_data.dataset import MultiViewData, has_label, split_indices
from samv_data.folds import INNER_SHARES
from samv_keras.model.config import Config
from samv_keras.model.model import Verbosity
from samv_keras.model.plan import plan_model
from samv_keras.training.calibration import set_conformal
from samv_keras.training.progress import Progress, no_progress
from samv_keras.training.recipe import FitResult, Selection, distillation_epochs, fit_recipe, needs_label_training


def refit(
    data: MultiViewData,
    config: Config,
    selections: Sequence[Selection],
    *,
    sample_weight: np.ndarray | None = None,
    progress: Progress = no_progress,
    callbacks: Sequence[Callback] = (),
    verbose: Verbosity = 0,
) -> FitResult:
    """Trains on every row, for the earlier fits' median number of epochs, and takes their median calibration.

    The conformal thresholds are those of all the earlier fits' held-out rows together.

    Where the network must also train on the labels, the earlier fits may not say for how many epochs:
    they had fewer rows, or kept their distilled weights. One more fit then chooses that.
    """
    plan = plan_model(data[has_label(data)], config)
    fit = partial(fit_recipe, progress=progress, callbacks=callbacks, verbose=verbose)
    if needs_label_training(plan) and _median_epoch(selections) <= distillation_epochs(plan):
        result = _fit_to_choose_epochs(fit, data, config, sample_weight)
        if result.interrupted:
            return result
        selections = [result.selection]

    last_epoch = _median_epoch(selections)
    result = fit(data, None, config, sample_weight=sample_weight, last_epoch=last_epoch)
    for index, output in enumerate(result.model.network.outputs):
        calibrations = [selection.calibrations[index] for selection in selections]
        medians = {name: np.median([each[name] for each in calibrations], axis=0) for name in calibrations[0]}
        output.output_layer.set_calibration(medians)
    set_conformal(result.model, [selection.nonconformity for selection in selections])
    return result


def _median_epoch(selections: Sequence[Selection]) -> int:
    return round(np.median([selection.best_epoch + selection.epochs_saved for selection in selections]))


def _fit_to_choose_epochs(
    fit: Callable[..., FitResult], data: MultiViewData, config: Config, sample_weight: np.ndarray | None
) -> FitResult:
    train, validation = split_indices(data, INNER_SHARES, config.seed)
    weights = None if sample_weight is None else sample_weight[train]
    return fit(data[train], data[validation], config, sample_weight=weights, end_on_labels=True)
