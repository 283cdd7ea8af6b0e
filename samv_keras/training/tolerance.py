"""How close the student must come to its teacher before distillation winds down."""

import numpy as np
import scipy.special

from samv_keras.model.binning import has_coarse_bins
from samv_keras.model.model import SAMVModel
from samv_keras.training.teaching import FittedTeacher

USUAL_SHARE_OF_IMPURITY = 0.5  # What a teacher leaves of the classes' impurity. With less, the tolerance grows.
MAX_SEPARATION_FACTOR = 10  # Beyond it, the student's error would itself put predictions in doubt.


def target_loss(model: SAMVModel, fitted: FittedTeacher, tolerance: float) -> float:
    """The squared error that is good enough. With coarse bins, it is larger for well separated classes.

    By default those bins come only with rows enough to measure the separation. They also replace fine-tuning, before
    which distillation is cut short anyway.
    """
    teacher, weights = fitted.teacher, fitted.train.weights
    has_only_classes = all(head.teacher_loss == "cross_entropy" for head in model.heads)
    if has_only_classes and has_coarse_bins(model.config, model.schema):
        tolerance *= min(separation_factor(logits, weights) for logits in teacher.left_out_scores_by_target)
    return tolerance * teacher.noise_variance


def separation_factor(logits: np.ndarray, weights: np.ndarray | None) -> float:
    """An error in the logits changes only the predictions that are in doubt, so it may be larger where few are.

    Doubt is the Gini impurity. It is set against that of the classes' shares, since a rare class alone makes it small.
    The `logits` are those of the first rows that have `weights`.
    """
    weights = None if weights is None else weights[: len(logits)]
    probabilities = scipy.special.softmax(logits.astype("float64"), axis=1)
    impurity = 1 - np.average(np.square(probabilities).sum(axis=1), weights=weights)
    prior_impurity = 1 - np.square(np.average(probabilities, axis=0, weights=weights)).sum()
    return float(np.clip(USUAL_SHARE_OF_IMPURITY * prior_impurity / max(impurity, 1e-12), 1, MAX_SEPARATION_FACTOR))
