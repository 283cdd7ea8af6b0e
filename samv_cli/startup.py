"""Shortens the start and the end of a command's process. The library does none of this, since it shares its process."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Keras and TensorFlow import these if they are installed, for features that no command uses: audio files, image
# galleries, scikit-learn wrappers, notebooks, and converting from JAX. They are written to do without them.
OPTIONAL_IMPORTS = ("scipy.signal", "scipy.io", "matplotlib", "sklearn", "IPython", "cv2", "huggingface_hub", "jax")


def import_library(runs_users_code: bool = False) -> None:
    """Imports `samv_keras` quickly. If the command `runs_users_code`, Keras keeps all its optional features."""
    if "samv_keras" in sys.modules:
        return
    hidden = [] if runs_users_code else [name for name in OPTIONAL_IMPORTS if name != "jax" or not _may_run_on_jax()]
    gc.disable()  # Importing makes a million objects and next to no garbage.
    try:
        with _as_if_not_installed(hidden):
            import samv_keras  # noqa: F401
    finally:
        gc.freeze()  # Later collections pass over those objects.
        gc.enable()
    atexit.register(gc.freeze)  # And Python does not search for garbage as it ends.


@contextmanager
def _as_if_not_installed(names: list[str]) -> Iterator[None]:
    """Within the block, importing one of these modules raises ImportError. Afterwards it works as usual."""
    hidden = [name for name in names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


def _may_run_on_jax() -> bool:
    """Whether JAX is named where Keras looks for its backend: in the environment, or else in its settings."""
    if backend := os.environ.get("KERAS_BACKEND"):
        return backend != "tensorflow"
    for folder in (os.environ.get("KERAS_HOME"), "~/.keras", "/tmp/.keras"):
        with suppress(OSError):
            if folder and b"jax" in Path(os.path.expanduser(folder), "keras.json").read_bytes():
                return True
    return False
