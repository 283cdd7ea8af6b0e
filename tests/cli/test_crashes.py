"""What native code writes to stderr is shown if it crashes, and only then."""

import os
import signal
import subprocess
import sys

import pytest

from tests.helpers import ROOT

NOISY_START = r"""
import os, resource, subprocess, sys
from samv_cli.quiet import silence_libraries
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
silence_libraries()
os.write(2, b"I0000 00:00:1.0 1 port.cc:153] oneDNN custom operations are on.\n")
os.write(2, b"E0000 00:00:1.0 1 cuda_driver.cc:1] CUDA_ERROR_ILLEGAL_ADDRESS\n")
os.write(2, b"E0000 00:00:1.0 1 cuda_platform.cc:57] failed call to cuInit: UNKNOWN ERROR (303)\n")
print("Training", file=sys.stderr)
"""


def run_noisily(code):
    environment = {
        name: value for name, value in os.environ.items() if name not in ("SAMV_DEBUG", "TF_CPP_MIN_LOG_LEVEL")
    }
    command = [sys.executable, "-c", NOISY_START + code]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=environment, timeout=120)


@pytest.mark.parametrize("ending", ["", "sys.exit(2)", "os.write(2, b'half a line')"])
def test_an_ordinary_run_shows_only_what_python_prints(ending):
    assert run_noisily(ending).stderr == "Training\n"


@pytest.mark.parametrize(
    ("crash", "status"),
    [
        ("os.abort()", -signal.SIGABRT),
        ("import ctypes; ctypes.string_at(0)", -signal.SIGSEGV),
        ("import ctypes; ctypes.CDLL(None).exit(1)", 1),
        ("subprocess.run([sys.executable, '-X', 'faulthandler', '-c', 'import os; os.abort()'])", 0),
    ],
)
def test_a_crash_shows_the_errors_before_it(crash, status):
    result = run_noisily(crash)
    assert result.returncode == status
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in result.stderr
    assert "oneDNN" not in result.stderr and "cuInit" not in result.stderr
