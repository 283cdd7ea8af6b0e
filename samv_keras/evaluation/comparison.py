"""compare: several methods on the same folds, in a folder that a kill cannot spoil."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from samv_data.dataset import MultiViewData, identity, stored_views
from samv_data.errors import InputError, differences, refuse_changed, refuse_newer
from samv_data.files import PathLike, resumable_folder, write_atomically
from samv_data.readers import load_views
from samv_keras.evaluation.comparison_tables import Comparison, tabulate, write_tables
from samv_keras.evaluation.folds import draw_folds, held_ratio, read_cv
from samv_keras.evaluation.methods import Method, read_methods
from samv_keras.model.builder import build_model
from samv_keras.model.config import Config, plain, with_defaults, with_seed
from samv_keras.training.predictions import as_json
from samv_keras.training.recipe import Progress

FORMAT_VERSION = 1
RECORD = "comparison.json"


def compare(
    data: Any,
    out: PathLike,
    methods: Any = None,
    *,
    cv: Any = None,
    preset: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Comparison:
    """Scores each method on the same folds, and writes the tables as CSV, Markdown and LaTeX.

    The same call carries on a comparison that was stopped or killed, and one with more methods adds them.

    Args:
        data: A MultiViewData, or a path for `load_views`.
        out: A new or empty folder, or that of this comparison.
        methods: A list, or a dict by name. See docs/evaluation.md. By default the paper's fusions and concat,
            each view alone, and the baselines. The first is the one that the others are set against.
        cv: FOLDSxREPEATS. By default "5x2", or with a given test part "1x5": five fits, each scored on that part.
        preset: As in `build_model`, for every network.
        progress: As in `train`. It counts fits.
        options: As in `train`, for every network. `metric` leads the tables, and selects for the baselines too.
    """
    data = data if isinstance(data, MultiViewData) else load_views(data)
    options = {"preset": preset, **with_seed(options)}
    config, chosen = Config.of(**options), read_methods(methods, list(stored_views(data)))
    has_test = data.parts is not None and (data.parts == "test").any()
    shape = read_cv(("1x5" if has_test else "5x2") if cv is None else cv, fewest_folds=1)
    folds, metric = draw_folds(data, *shape, options["seed"]), data.task.metric(config.metric)
    build_model(data[folds[0].train], **options)  # Refuses bad input before a file is written.
    for method in chosen.values():
        method.check(data)
    setup = plain({"data": identity(data), "cv": shape, "option": config.to_dict()})
    folder, report = Path(out), progress or (lambda *_: None)
    with resumable_folder(folder, RECORD, "comparison") as scratch:
        record = _continuing(folder / RECORD, setup, chosen)
        scores = {name: record["methods"][name]["scores"] for name in chosen}
        write_atomically(folder / RECORD, json.dumps(record))
        for name, method in chosen.items():
            for fold in folds[len(scores[name]) :]:
                report("Comparing", sum(map(len, scores.values())), len(folds) * len(chosen), {})
                try:
                    found = method.run(fold.parts(data), options | {"seed": fold.seed})
                except (ValueError, TypeError) as error:
                    raise InputError(f"The method {name!r} failed, and finished fits are kept: {error}") from error
                scores[name].append(as_json(found.metrics()))
                write_atomically(folder / RECORD, json.dumps(record))
        tables = {
            name: pd.DataFrame(rows, dtype=float).rename(index=lambda at: at + 1) for name, rows in scores.items()
        }
        by_fold = pd.concat(tables, names=["method", "fold"])
        comparison = tabulate(folder, by_fold, metric, held_ratio(folds))
        write_tables(comparison, scratch)
        for file in list(scratch.iterdir()):
            file.replace(folder / file.name)
    return comparison


def _continuing(path: Path, setup: Mapping[str, Any], methods: Mapping[str, Method]) -> dict[str, Any]:
    record: dict[str, Any] = {"format_version": FORMAT_VERSION, "setup": setup, "methods": {}}
    try:
        record = json.loads(path.read_bytes()) if path.exists() else record
        refuse_newer(path, record["format_version"], FORMAT_VERSION)
        stored = record["setup"] | {"option": with_defaults(record["setup"]["option"])}
        changes = list(differences(stored, setup))
        for name, method in methods.items():
            if not record["methods"].get(name, {}).get("scores"):
                record["methods"][name] = {"method": method.described, "scores": []}
            changes += differences(record["methods"][name]["method"], method.described, f"the method {name!r}")
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not the record of a comparison ({error!r}). Name a new folder.") from None
    refuse_changed(f"The comparison in {path.parent}", changes)
    return record
