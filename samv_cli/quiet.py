"""Keeps TensorFlow's logging off the screen, unless the process crashes."""

import atexit
import faulthandler
import logging
import os
import subprocess
import sys
import warnings

from samv_cli import crash_watch
from samv_cli.printing import print_warning

STDERR = 2  # Its file descriptor.


def silence_libraries() -> None:
    """Leaves only this project's warnings. Call it before TensorFlow is imported. SAMV_DEBUG turns it off."""
    if os.environ.get("SAMV_DEBUG"):
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")  # Errors are still logged, since they may explain a crash.
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    warnings.filterwarnings("default", category=UserWarning, module="samv_")
    warnings.showwarning = lambda message, *_, **__: print_warning(str(message))
    _mute_native_output()


def _mute_native_output() -> None:
    """Some of the C++ logging obeys no setting. Python keeps the real stderr, and C++ writes to `crash_watch`."""
    if sys.stderr is not sys.__stderr__:
        return
    sys.stderr = open(os.dup(STDERR), "w", buffering=1, errors="backslashreplace")  # noqa: SIM115
    read_end, write_end = os.pipe()
    # Without site-packages it starts at once, and in a session of its own Ctrl-C does not reach it.
    command = [sys.executable, "-I", "-S", crash_watch.__file__]
    subprocess.Popen(command, stdin=read_end, stdout=subprocess.DEVNULL, start_new_session=True)
    os.dup2(write_end, STDERR)
    os.close(read_end)
    os.close(write_end)
    faulthandler.enable(STDERR, all_threads=False)  # It announces an abort or a segmentation fault.
    atexit.register(os.write, STDERR, crash_watch.NORMAL_EXIT)
