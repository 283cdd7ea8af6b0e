"""A run's folder: its checkpoints, and the record that lets it carry on after a kill."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict

import filelock

from samv_keras import InputError

RECORD = "training.json"
FORMAT_VERSION = 1

Setup = dict[str, str | float]  # All that a training depends on.


class EpochLogs(TypedDict):
    loss: float
    val_loss: float
    seconds: float


@contextmanager
def exclusive_folder(folder: Path) -> Iterator[None]:
    """Keeps other processes out of a folder that is new, empty, or a training's. The lock dies with its process."""
    # The lock's name holds the record's, as does that of a half-written record.
    holds_other_files = folder.is_file() or any(RECORD not in path.name for path in folder.glob("*"))
    if holds_other_files and not (folder / RECORD).exists():
        raise InputError(f"{folder} is in use and holds no training, and nothing is overwritten. Name a new folder.")
    lock = filelock.FileLock(folder / f".{RECORD}.lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{folder} is being written by another process. Choose another path.") from None
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error}. Choose another path.") from None
    try:
        yield
    finally:
        lock.release()


def checkpoint_path(folder: Path, epoch: int) -> Path:
    return folder / f"epoch-{epoch}.weights.h5"


def write_record(folder: Path, setup: Setup, history: list[EpochLogs]) -> None:
    """A kill leaves the old record or the new one."""
    temporary = folder / f".{RECORD}.new"
    temporary.write_text(json.dumps({"format": FORMAT_VERSION, "setup": setup, "epochs": history}, indent=1))
    temporary.replace(folder / RECORD)


def read_history(folder: Path, setup: Setup) -> list[EpochLogs]:
    """The epochs that the folder's training has finished. Refuses to carry on with them under another setup."""
    if not (folder / RECORD).exists():
        return []
    record = json.loads((folder / RECORD).read_text())
    if record["format"] > FORMAT_VERSION:
        raise InputError(f"{folder} has format version {record['format']}, and this script reads {FORMAT_VERSION}.")
    stored = record["setup"]
    changes = [
        f"{key} was {stored.get(key)}, and is now {setup[key]}" for key in setup if stored.get(key) != setup[key]
    ]
    if changes and record["epochs"]:
        raise InputError(
            f"The training in {folder} differs from this one. {'; '.join(changes)}. Give the same data and arguments"
            " to carry on, or name a new folder."
        )
    return record["epochs"]
