"""tune: from data to a run folder, by way of a search."""

import os
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from keras_tuner.engine.trial import Trial

from samv_data import checks
from samv_data.dataset import MultiViewData
from samv_data.errors import InputError, unknown_name, warn
from samv_data.files import PathLike
from samv_data.readers import load_views
from samv_data.splits import fold_rows, most_folds
from samv_keras.evaluation.folds import assign_parts
from samv_keras.model.builder import build_model
from samv_keras.model.config import plain, with_seed
from samv_keras.runs.run import Run, load_run
from samv_keras.runs.training import train
from samv_keras.training.recipe import Progress
from samv_keras.tuning.device import training_device
from samv_keras.tuning.folder import PROJECT, holds_run_of, move_run_in, open_search
from samv_keras.tuning.oracle import SearchOracle, best_trial
from samv_keras.tuning.plan import Plan
from samv_keras.tuning.proposals import METHODS
from samv_keras.tuning.reports import PLOT, write_plot, write_reports
from samv_keras.tuning.space import Space, read_space
from samv_keras.tuning.trials import Fold, Scorer
from samv_keras.tuning.worker import FoldTuner

DEFAULT_TRIALS, DEFAULT_FOLDS = 20, 5
MOST_ROWS_FOR_FOLDS = 2000


def tune(
    data: Any,
    out: PathLike,
    preset: str | None = None,
    *,
    trials: int | None = None,
    minutes: float | None = None,
    space: Any = None,
    folds: int | None = None,
    method: str = "random",
    progress: Progress | None = None,
    **options: Any,
) -> Run | None:
    """Searches, refits the winner as `train` would, scores it once on the test rows, and leaves a run in `out`.

    The same call carries on a search that was stopped or killed, and a larger budget extends one.

    Args:
        data: A MultiViewData, or a path for `load_views`. It is split as in `train`, and test rows are set aside.
        out: A new or empty folder, or that of this search.
        preset: As in `build_model`. The untuned configuration is the first trial.
        trials: The most trials in all. By default 20, or no limit if `minutes` is given.
        minutes: No trial begins after the search has run so long.
        space: Changes to the default space, as a dict or a JSON file. See docs/tuning.md.
        folds: Cross-validation folds of a trial, or 1 for the validation part. By default 5 for up to 2,000 rows.
        method: "random" or "bayesian".
        progress: As in `train`. In the search's stage it counts trials.
        options: As in `train`. One that is given here is not searched, unless `space` names it too.

    Returns:
        The winner's run. In a worker of a search on several processes, None.
    """
    if method not in METHODS:
        raise unknown_name("search method", method, METHODS)
    seconds = None if minutes is None else 60 * checks.number("minutes", minutes, allow_zero=False)
    trials = checks.integer("trials", trials) if trials is not None else None if seconds else DEFAULT_TRIALS
    data = data if isinstance(data, MultiViewData) else load_views(data)
    asked: dict[str, Any] = {
        "preset": preset,
        "space": read_space(space),
        "options": with_seed(options),
        "folds": folds,
    }
    resolved = Space.of(preset, asked["space"], asked["options"], data.present.shape[1], data.task)
    if not resolved.searched:
        warn("Every option of the space is fixed, so the untuned trial is the only one. Name some in a search space.")
    scorer = Scorer(data, _folds(data, folds, resolved.untuned.seed))
    build_model(data[scorer.folds[0][0]], **resolved.untuned.to_dict())  # Refuses bad input before a file is written.
    plan = Plan.of(data, resolved, asked | {"method": method}, len(scorer.folds), method)
    stage, report = f"Searching on {training_device()}", progress or (lambda *_: None)

    if "KERASTUNER_ORACLE_IP" in os.environ and "chief" not in os.environ.get("KERASTUNER_TUNER_ID", ""):
        report(stage, 0, trials or 0, {})
        with tempfile.TemporaryDirectory() as unused:  # KerasTuner wants a folder and an oracle, and uses the chief's.
            FoldTuner(SearchOracle(plan, Path(unused), None, None, print), plan, scorer, Path(unused)).search()
        return None

    folder = Path(out)
    with open_search(folder, plan) as (plan, scratch):

        def on_end(finished: list[Trial]) -> None:
            write_reports(finished, plan.space, folder, scratch)
            best = best_trial(finished, plan.space.objective)
            report(stage, len(finished), trials or 0, {plan.space.objective.name: best.score} if best else {})

        oracle = SearchOracle(plan, folder / PROJECT, trials, seconds, on_end)
        on_end(oracle.finished())
        FoldTuner(oracle, plan, scorer, folder / PROJECT).search()
        winner = {"preset": preset, **plan.space.options(_winner(oracle, folder).hyperparameters.values)}
        write_plot(oracle.finished(), plan.space, scratch / PLOT)
        (scratch / PLOT).replace(folder / PLOT)
        if not holds_run_of(folder, plain(winner)):
            move_run_in(train(data, scratch / "run", progress=progress, **winner).path, folder, plain(winner))
    return load_run(folder)


def _folds(data: MultiViewData, count: int | None, seed: int | None) -> list[Fold]:
    """Row numbers among the training and validation parts of the split that `train` draws from this seed."""
    part = assign_parts(data, seed)
    training, validation = (np.flatnonzero(part == name) for name in ("train", "validation"))
    rows = np.union1d(training, validation)
    assert data.y is not None
    strata, groups = data.task.strata(data.y[rows])[0], None if data.groups is None else data.groups[rows]
    if count is None:
        given = data.parts is not None and (data.parts == "validation").any()
        count = 1 if given or len(rows) > MOST_ROWS_FOR_FOLDS else min(DEFAULT_FOLDS, most_folds(strata, groups))
    if checks.integer("folds", count) == 1:
        return [(training, validation)]
    return [(rows[kept], rows[held]) for kept, held in fold_rows(strata, groups, count, seed)]


def _winner(oracle: SearchOracle, folder: Path) -> Trial:
    finished = oracle.finished()
    if (best := best_trial(finished, oracle.objective)) is None:
        reasons = Counter(trial.message for trial in finished).most_common(3)
        lines = "".join(f"\n  {count} of {len(finished)}: {reason}" for reason, count in reasons)
        raise InputError(f"Every trial failed. {folder / 'trials.csv'} lists them.{lines}")
    return best
