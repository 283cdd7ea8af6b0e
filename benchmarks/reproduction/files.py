"""Output that neither a kill nor a second process can spoil."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

import samv_keras as samv


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps other processes out of it. The lock dies with its process."""
    lock = filelock.FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise samv.InputError(f"{folder} is being written by another process. Choose another path.") from None
    except OSError as error:
        raise samv.InputError(f"Cannot write {folder}: {error}. Choose another path.") from None
    try:
        yield
    finally:
        lock.release()


def write_atomically(path: Path, text: str) -> None:
    """A kill leaves the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.new")
    temporary.write_text(text, encoding="utf-8")
    temporary.replace(path)
