"""Files and folders that appear whole or not at all, and clear errors for those that cannot be read or written."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from samv_data.errors import InputError

PathLike = str | os.PathLike[str]

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def workspace(target: Path, wait: bool = False) -> Iterator[Path]:
    """An empty hidden folder beside `target`, locked by this process and removed afterwards.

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
    except Exception as error:
        # TensorFlow and HDF5 have error types of their own, but they quote the system's message.
        for code in NO_ROOM:
            if os.strerror(code) in str(error):
                raise InputError(
                    f"Cannot write in {target.parent}: {os.strerror(code)}. Free some space, or choose another path."
                ) from error
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()


def write_atomically(path: Path, content: str) -> None:
    """Replaces a small file of our own, in a folder that this process has locked. A kill leaves the old or the new."""
    temporary = path.with_name(f".{path.name}.new")  # Not the name of its `workspace`, which may be open.
    path.parent.mkdir(parents=True, exist_ok=True)
    with temporary.open("w", encoding="utf-8") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    temporary.replace(path)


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
    """Locks a folder that is new, is empty, or has this `record` of its work. Yields a scratch folder within it."""
    folder = Path(path)
    in_use = folder.is_file() or (folder.exists() and any(record not in item.name for item in folder.iterdir()))
    if in_use and not (folder / record).exists():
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


def refuse_replacing(output: PathLike, inputs: Iterable[PathLike]) -> None:
    """Raises if `output` is one of the `inputs`, under any name or link."""
    for path in inputs:
        if os.path.exists(output) and os.path.exists(path) and os.path.samefile(output, path):
            raise InputError(f"{output} is an input of this command, and is never overwritten. Name another file.")


@contextmanager
def reading_stored(path: Path, advice: str) -> Iterator[None]:
    """For a block that reads and parses one of our own files. Damage to the file becomes an InputError."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path} is missing. {advice}") from None
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
        raise InputError(f"{path} is damaged ({cause}). {advice}") from error
