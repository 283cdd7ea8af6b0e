"""Runs the command without the cost of a new process."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout

import pytest

from samv_cli.app import main


def samv_command(*arguments, status=0):
    """Checks the exit status, and returns what was printed: to stdout on success, and else to stderr."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(stdout), redirect_stderr(stderr):
        patch.setenv("SAMV_DEBUG", "1")  # Silencing the libraries would last beyond this test.
        patch.setattr(sys, "argv", ["samv", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
    assert stop.value.code == status, stderr.getvalue()
    return stderr.getvalue() if status else stdout.getvalue()
