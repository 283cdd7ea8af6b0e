"""Filling a run folder, once the model is trained."""

import json
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from samv_data.dataset import has_label
from samv_data.errors import warn
from samv_data.readers import plan_file
from samv_data.splits import PARTS
from samv_data.spreadsheets import write_csv
from samv_keras.evaluation.cross_validation import FoldResult, cross_validated_scores, out_of_fold_table
from samv_keras.evaluation.explanation import combine_importances
from samv_keras.evaluation.importance import measure_importance
from samv_keras.evaluation.scoring import all_scores, pool, predict_labelled, prediction_table
from samv_keras.heads.base import LabelledPredictions
from samv_keras.model.json_values import to_json
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import input_rows
from samv_keras.runs import folder as files
from samv_keras.runs.report import ReportContent, write_report
from samv_keras.runs.setup import RunSetup
from samv_keras.runs.trained_rows import row_hashes
from samv_keras.training.recipe import FitResult

LIBRARIES = ("samv-keras", "keras", "tensorflow", "jax", "numpy", "scipy", "pandas", "scikit-learn")


def write_run(folder: Path, title: str, setup: RunSetup, result: FitResult, fold_results: list[FoldResult]) -> None:
    """Ctrl-C, or a lack of memory, costs the explanation and the report, and never the trained model."""
    try:
        metrics, predictions = _write_model_and_scores(folder, setup, result, fold_results)
        _write_explanation_and_report(folder, title, setup, result, fold_results, metrics, predictions)
    except (KeyboardInterrupt, MemoryError) as error:
        for file in list(folder.iterdir()):  # Any of them may be half written.
            file.unlink()
        was_interrupted = isinstance(error, KeyboardInterrupt)
        result = replace(result, interrupted=result.interrupted or was_interrupted)
        _write_model_and_scores(folder, setup, result, fold_results)
        cause = "It was interrupted" if was_interrupted else "Memory ran out"
        warn(f"{cause} after training. The run has its model and its scores, but no report or explanation.")


def _write_model_and_scores(
    folder: Path, setup: RunSetup, result: FitResult, fold_results: list[FoldResult]
) -> tuple[dict[str, Any], LabelledPredictions]:
    """Returns the metrics, and the predictions for the held-out rows: those of the folds, or else the test rows."""
    data, split, model = setup.data, setup.split, result.model
    model.save(folder / files.MODEL)
    write_csv(pd.DataFrame(result.history), folder / files.HISTORY)
    hashes = row_hashes(input_rows(model.schema, data))
    write_csv(
        pd.DataFrame({"id": data.ids, "part": split.part_of_row(has_label(data)), "hashes": hashes}),
        folder / files.SPLIT,
    )

    metrics: dict[str, Any] = {}
    if fold_results:
        metrics["cv"] = cross_validated_scores(fold_results)
        write_csv(out_of_fold_table(data, fold_results), folder / files.OUT_OF_FOLD)
        _write_json([fold.to_dict(len(data)) for fold in setup.folds], folder / files.FOLDS)
    rows_by_part = {part: getattr(split, part) for part in PARTS}
    predictions = {part: predict_labelled(model, data[rows]) for part, rows in rows_by_part.items() if len(rows)}
    if "test" in predictions:
        table = pd.concat([pd.DataFrame({"id": data.ids[split.test]}), prediction_table(predictions["test"])], axis=1)
        write_csv(table, folder / files.TEST_PREDICTIONS)

    metrics |= {part: all_scores(scored) for part, scored in predictions.items()}
    metrics |= {
        "epochs": len(result.history),
        "best_epoch": result.selection.best_epoch,
        "interrupted": result.interrupted,
        "calibration": model.calibration,
    }
    _write_json(metrics, folder / files.METRICS)
    _write_json(_record(setup, model), folder / files.RECORD)
    if plan := setup.provenance["plan"]:
        plan_file.save(plan, folder / files.PLAN)
    return metrics, pool([fold.predictions for fold in fold_results]) if fold_results else predictions["test"]


def _write_explanation_and_report(
    folder: Path,
    title: str,
    setup: RunSetup,
    result: FitResult,
    fold_results: list[FoldResult],
    metrics: dict[str, Any],
    held_out: LabelledPredictions,
) -> None:
    if fold_results:
        plotted_rows = setup.data[setup.split.train]
        importances = [fold.importance for fold in fold_results]
        history = fold_results[0].history  # The final model may have had no validation rows.
    else:
        plotted_rows = setup.data[setup.split.test]
        importances = [measure_importance(result.model, plotted_rows)]
        history = result.history
    explanation = combine_importances(importances)
    explanation.write(folder)
    (folder / files.EXPLANATION).write_text(json.dumps(explanation.to_dict()))
    content = ReportContent(
        title=title,
        model=result.model,
        data=setup.data,
        plotted_rows=plotted_rows,
        held_out=held_out,
        explanation=explanation,
        history=pd.DataFrame(history),
        metrics=metrics,
        record=_record(setup, result.model),
    )
    write_report(content, folder / files.REPORT)


def _record(setup: RunSetup, model: SAMVModel) -> dict[str, Any]:
    return {
        "format_version": files.FORMAT_VERSION,
        "preset": setup.preset,
        "options": to_json(model.config.to_dict()),
        "cv": to_json(setup.cv),
        **{key: value for key, value in setup.provenance.items() if key != "plan"},
        "findings": setup.findings,
        "versions": {name: installed.version for name in LIBRARIES for installed in metadata.distributions(name=name)},
    }


def _write_json(content: object, path: Path) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")
