"""Keeps TensorFlow's logging off the screen."""

import logging
import os
import sys
import warnings

from samv_cli.printing import print_warning

STDERR = 2  # Its file descriptor.


def silence_libraries() -> None:
    """Leaves only this project's warnings. Call it before TensorFlow is imported. SAMV_DEBUG turns it off."""
    if os.environ.get("SAMV_DEBUG"):
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    _mute_native_output()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    warnings.filterwarnings("default", category=UserWarning, module="samv_")
    warnings.showwarning = lambda message, *_, **__: print_warning(str(message))


def _mute_native_output() -> None:
    """Some of the C++ logging obeys no setting. Python keeps the real stderr, and C++ gets none."""
    if sys.stderr is sys.__stderr__:
        sys.stderr = open(os.dup(STDERR), "w", buffering=1, errors="backslashreplace")  # noqa: SIM115
        os.dup2(os.open(os.devnull, os.O_WRONLY), STDERR)
