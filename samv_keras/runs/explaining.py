"""Explaining a run by rows that the explained model was not trained on."""

from dataclasses import replace

import numpy as np

from samv_data.dataset import MultiViewData, conform_to_schema
from samv_data.errors import warn
from samv_data.folds import prepare_for_splitting
from samv_keras.evaluation.cross_validation import fit_fold
from samv_keras.evaluation.explaining import Name, explain_rows, select_rows
from samv_keras.evaluation.explanation import Explanation
from samv_keras.model.model import SAMVModel
from samv_keras.model.serialization import was_restored
from samv_keras.runs.run import Run, as_run_saw_it, has_values_of, warn_of_training_rows
from samv_keras.runs.stored_rows import stored_split_and_folds
from samv_keras.training.progress import Progress

STAGE = "Refitting the folds"


def explain_run(
    run: Run,
    data: MultiViewData,
    was_trained_on: np.ndarray,
    sample: Name | None,
    label: Name | None,
    progress: Progress,
) -> Explanation:
    is_part = sample is not None or label is not None
    of_folds = run.explanation if run.record.get("cv") else None
    if of_folds and not is_part and has_values_of(run, data):
        return replace(of_folds, held_out=True)
    is_selected = select_rows(data, sample, label)
    explanation = None
    if not was_trained_on[is_selected].all():
        is_selected &= ~was_trained_on
    elif is_part and run.record.get("cv"):
        explanation = _explain_in_folds(run, data, is_selected, sample, progress)
    if explanation is None:
        warn_of_training_rows(was_trained_on[is_selected])
        explanation = explain_rows([(run.model, data[is_selected])], is_part, with_prediction=sample is not None)
        explanation = replace(explanation, held_out=not was_trained_on[is_selected].any())
    return _with_stability(explanation, of_folds) if of_folds and explanation.folds == 1 else explanation


def _explain_in_folds(
    run: Run, data: MultiViewData, is_selected: np.ndarray, sample: Name | None, progress: Progress
) -> Explanation | None:
    """A run keeps no fold's model, so those of the first repeat that held out these rows are trained again."""
    config = run.model.config
    own = as_run_saw_it(run, data) if has_values_of(run, data) else run.own_data()
    if own is None or any(map(was_restored, config.per_view("encoder", run.model.schema.names).values())):
        warn("The folds cannot be trained again without the run's whole data and any encoder of your own.")
        return None
    own = prepare_for_splitting(conform_to_schema(own, run.model.schema) if run.record.get("like") else own)
    is_wanted = np.isin(own.ids.astype(str), data.ids[is_selected].astype(str))
    _, folds = stored_split_and_folds(run.path, run.record, own, config.seed or 0)
    folds = [fold for fold in folds if not fold.repeat and is_wanted[fold.test].any()]
    if not folds:
        return None

    def refitted(number: int) -> tuple[SAMVModel, MultiViewData]:
        progress(STAGE, number, len(folds), {})
        fold = folds[number]
        return fit_fold(own, fold, config).model, own[fold.test[is_wanted[fold.test]]]

    explanation = explain_rows(map(refitted, range(len(folds))), True, with_prediction=sample is not None)
    return replace(explanation, held_out=True)


def _with_stability(explanation: Explanation, of_folds: Explanation) -> Explanation:
    stability = of_folds.features[["view", "feature", "stability"]]
    return replace(
        explanation,
        features=explanation.features.drop(columns="stability").merge(stability),
        views=explanation.views.assign(rank_agreement=of_folds.views["rank_agreement"]),
    )
