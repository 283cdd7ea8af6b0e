"""Keeps TensorFlow's chatter off the screen."""

import logging
import os
import sys
import warnings
from types import ModuleType

from samv_cli.printing import print_warning


def load_library() -> ModuleType:
    """Imports samv_keras. With SAMV_DEBUG set, nothing is silenced."""
    if not os.environ.get("SAMV_DEBUG"):
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        _mute_native_output()
        logging.disable(logging.WARNING)
        warnings.simplefilter("ignore")
        warnings.filterwarnings("default", category=UserWarning, module="samv_")
        warnings.showwarning = lambda message, *_, **__: print_warning(str(message))
    import samv_keras

    return samv_keras


def _mute_native_output() -> None:
    """Some of the C++ logging obeys no setting. Python keeps the real stderr, and C++ gets none."""
    if sys.stderr is sys.__stderr__:
        sys.stderr = open(os.dup(2), "w", buffering=1, errors="backslashreplace")  # noqa: SIM115
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
