"""train: from data to a run folder."""

import json
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from samv_data.dataset import DIGEST, PARTS, MultiViewData, conformed, identity
from samv_data.errors import InputError
from samv_data.files import PathLike, new_folder
from samv_data.readers import load_views
from samv_data.spreadsheets import write_csv
from samv_keras.evaluation.cross_validation import Outcome, cross_validate, out_of_fold, summarise, usual_settings
from samv_keras.evaluation.explanation import Explanation
from samv_keras.evaluation.folds import assign_parts, draw_folds, given_parts, read_cv
from samv_keras.evaluation.importance import measure_importance
from samv_keras.model.builder import build_model
from samv_keras.model.config import Config, plain, with_seed
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import input_rows
from samv_keras.runs import run as files
from samv_keras.runs.report import write_report
from samv_keras.runs.run import Run, load_run
from samv_keras.runs.trained_rows import row_hashes
from samv_keras.training.predictions import Predictions
from samv_keras.training.recipe import Progress, run_recipe

LIBRARIES = ("samv-keras", "keras", "tensorflow", "jax", "numpy", "scipy", "pandas", "scikit-learn")


def train(
    data: Any,
    out: PathLike,
    preset: str | None = None,
    *,
    cv: Any = None,
    like: Run | PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Run:
    """Splits, runs the recipe or the preset's steps, scores the test rows once, and writes a run folder.

    Ctrl-C ends the last training, and the run is written with the best epoch so far and `metrics["interrupted"]`.

    Args:
        data: A MultiViewData, or a path for `load_views`. Its own split is kept; otherwise it is split 60/20/20.
            With `like`, None repeats that run on its own data.
        out: A new or empty folder. It appears whole or not at all.
        preset: As in `build_model`.
        cv: FOLDSxREPEATS, such as "5x10". Cross-validates in place of the split, and then trains on all those rows.
        like: An earlier run, whose options, views, columns, categories and classes the new model keeps.
        progress: Called as `progress(stage, done, most, logs)`.
        options: As in `build_model`. `seed`, which is 0 unless given, also draws the split.
    """
    earlier = like if isinstance(like, Run | None) else load_run(like)
    if earlier and preset:
        raise InputError("A run that is like another takes its options, and so no preset. Single options may change.")
    if earlier:
        preset, options = earlier.record["preset"], earlier.model.config.changed(**options).to_dict()
        cv = earlier.record.get("cv") if data is None and cv is None else cv
    options, shape = {"preset": preset, **with_seed(options)}, None if cv is None else read_cv(cv)
    Config.of(**options)
    with new_folder(out) as folder:
        data, provenance = _read(data, earlier)
        part = given_parts(data) if shape else assign_parts(data, options["seed"])
        parts = {name: data[part == name] for name in PARTS if (part == name).any()}
        outcomes = cross_validate(data, draw_folds(data, *shape, options["seed"]), options, progress) if shape else []
        model, history, ending = _fit(parts, outcomes, options, progress)
        found = {name: Predictions.of(model, rows) for name, rows in parts.items()}
        metrics = {name: own.scores() for name, own in found.items()} | ending | {"calibration": model.calibration}
        record = {"format_version": files.FORMAT_VERSION, "preset": preset, "options": plain(model.config.to_dict())}
        record |= {"cv": shape and list(shape), **provenance, "versions": _versions()}
        tables = {files.HISTORY: pd.DataFrame(history), files.SPLIT: _split_table(model, data, part)}
        if "test" in parts:
            tables[files.TEST] = pd.concat([pd.DataFrame({"id": parts["test"].ids}), found["test"].table()], axis=1)
        if outcomes:
            metrics, tables[files.OUT_OF_FOLD] = {"cv": summarise(outcomes), **metrics}, out_of_fold(data, outcomes)
            held, shown = Predictions.pooled([outcome.predictions for outcome in outcomes]), parts["train"]
            explanation, history = Explanation.of([outcome.importance for outcome in outcomes]), outcomes[0].history
        else:
            held, shown = found["test"], parts["test"]
            explanation = Explanation.of([measure_importance(model, shown)])
        model.save(folder / files.MODEL)
        for name, table in tables.items():
            write_csv(table, folder / name)
        explanation.write(folder)
        (folder / files.EXPLANATION).write_text(json.dumps(explanation.to_dict()))
        for name, content in ((files.METRICS, metrics), (files.RECORD, record)):
            (folder / name).write_text(json.dumps(content, indent=2) + "\n")
        facts = {"name": _title(Path(out)), "metrics": metrics, "record": record}
        write_report(folder, model, data, shown, held, explanation, pd.DataFrame(history), facts)
    run = Run(Path(out), metrics, record)
    vars(run)["model"] = model  # Fills the cached property.
    return run


def _read(data: Any, earlier: Run | None) -> tuple[MultiViewData, dict[str, Any]]:
    """The data, and what the record needs to read it again."""
    conforms = earlier is not None
    if earlier and data is None:
        data, conforms = earlier.own_data(), earlier.record.get("like", False)
        if data is None:
            raise InputError(f"The data of {earlier.path} has moved or changed, or came from no file. Name the data.")
    elif not isinstance(data, MultiViewData):
        data = earlier.read(data) if earlier else load_views(data)
    source = data.source and data.source.to_dict()
    described = identity(data)
    provenance = {"like": conforms, "source": source, "digest": described[DIGEST], "data": described}
    return conformed(data, earlier.model.schema) if earlier and conforms else data, provenance


def _fit(
    parts: Mapping[str, MultiViewData], outcomes: list[Outcome], options: Mapping[str, Any], progress: Progress | None
) -> tuple[SAMVModel, list[dict[str, float]], dict[str, Any]]:
    model = build_model(parts["train"], **options)
    if "validation" in parts:
        return model, *run_recipe(model, parts["train"], parts["validation"], progress)
    last_epoch, calibration = usual_settings(outcomes)
    history, ending = run_recipe(model, parts["train"], None, progress, last_epoch=last_epoch)
    model.network.last.set_calibration(calibration)
    return model, history, ending


def _split_table(model: SAMVModel, data: MultiViewData, part: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"id": data.ids, "part": part, "hashes": row_hashes(input_rows(model.schema, data))})


def _title(out: Path) -> str:
    """A search writes its run in a hidden folder within its own."""
    path = out.resolve()
    return path.parents[1].name if path.parent.name.endswith(".partial") else path.name


def _versions() -> dict[str, str]:
    return {name: found.version for name in LIBRARIES for found in metadata.distributions(name=name)}
