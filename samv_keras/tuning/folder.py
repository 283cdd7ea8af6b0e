"""A search's folder, which becomes a run folder when its winner has been refitted."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from samv_data.errors import InputError
from samv_data.files import PathLike, resumable_folder, write_atomically
from samv_keras.model.config import with_defaults
from samv_keras.runs.run import METRICS, RECORD
from samv_keras.tuning.plan import Plan

SEARCH, PROJECT, WINNER = "search.json", "kerastuner", "best_config.json"


@contextmanager
def open_search(path: PathLike, plan: Plan) -> Iterator[tuple[Plan, Path]]:
    """Holds the folder for this process. Yields the plan to follow, and a scratch folder beside its files."""
    record = Path(path, SEARCH)
    with resumable_folder(path, SEARCH, "search") as scratch:
        if record.exists():
            try:
                plan = plan.continuing(json.loads(record.read_bytes()), f"The search in {path}")
            except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
                raise InputError(f"{record} is not the record of a search ({error!r}). Name a new folder.") from None
        else:
            write_atomically(scratch / SEARCH, json.dumps(plan.record, indent=2) + "\n")
            (scratch / SEARCH).replace(record)
        yield plan, scratch


def holds_run_of(folder: Path, config: dict[str, Any]) -> bool:
    """Whether this config has been refitted to its end."""
    if not all((folder / name).exists() for name in (RECORD, METRICS, WINNER)):
        return False
    metrics, winner = (json.loads((folder / name).read_bytes()) for name in (METRICS, WINNER))
    return with_defaults(winner) == with_defaults(config) and not metrics["interrupted"]


def move_run_in(run: Path, folder: Path, config: dict[str, Any]) -> None:
    """run.json goes first and comes last, so that files of two winners are never read as one run."""
    write_atomically(run / WINNER, json.dumps(config, indent=2) + "\n")
    (folder / RECORD).unlink(missing_ok=True)
    for file in sorted(run.iterdir(), key=lambda file: file.name == RECORD):
        file.replace(folder / file.name)
