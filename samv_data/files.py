"""Output that appears whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from samv_data.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def workspace(target: Path, wait: bool = False) -> Iterator[Path]:
    """An empty hidden folder beside `target`, held by this process alone and removed afterwards.

    The lock dies with its process, so what a killed run left behind is cleared by the next one.
    """
    folder = target.with_name(f".{target.name}.partial")
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=wait)
    except Timeout:
        raise InputError(f"{target} is being written by another process. Choose another path.") from None
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error}. Choose another path.") from None
    try:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()


def write_atomically(path: Path, content: str) -> None:
    """Replaces a small file of our own, in a folder that this process holds. A kill leaves the old or the new."""
    aside = path.with_name(f".{path.name}.new")  # Not the name of its `workspace`, which may be open.
    path.parent.mkdir(parents=True, exist_ok=True)
    with aside.open("w", encoding="utf-8") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    aside.replace(path)


@contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """A folder to fill, which is renamed to `path` if the block ends without an error."""
    target = Path(path).resolve()
    with workspace(target) as folder:
        if target.exists() and (target.is_file() or any(target.iterdir())):
            raise InputError(f"{path} is already in use, and nothing is overwritten. Name a new or empty folder.")
        yield folder
        if target.exists():
            target.rmdir()
        folder.rename(target)


@contextmanager
def resumable_folder(path: PathLike, record: str, kind: str) -> Iterator[Path]:
    """Holds a folder that is new, empty, or has this `record` of its work. Yields a scratch folder within it."""
    folder = Path(path)
    others = folder.is_file() or (folder.exists() and any(record not in item.name for item in folder.iterdir()))
    if others and not (folder / record).exists():
        raise InputError(f"{path} is in use and holds no {kind}, and nothing is overwritten. Name a new folder.")
    with workspace(folder / record) as scratch:
        yield scratch


@contextmanager
def new_file(path: PathLike, overwrite: bool = False) -> Iterator[Path]:
    """A path to write, which is renamed to `path` if the block ends without an error."""
    target = Path(path).resolve()
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    with workspace(target) as folder:
        if target.exists() and not overwrite:
            raise InputError(f"{path} already exists. Name a new file, or pass --overwrite (overwrite=True).")
        yield folder / target.name
        (folder / target.name).replace(target)
