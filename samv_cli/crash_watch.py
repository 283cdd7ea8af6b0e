"""A script that reads the command's native log from stdin, and shows the end of it only if the command crashes.

It is a process of its own, since a process that aborts runs no more Python. It may import only the standard library.
"""

import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator

NORMAL_EXIT = b"samv exits normally\n"
MAX_LINES_KEPT = 20
# Abseil's log lines start with their severity: I, W, E or F.
ROUTINE = re.compile(
    rb"[IW]\d{4} |INFO: |WARNING: |To enable the following instructions"
    rb"|E.*failed call to cuInit|=== Source Location Trace|\S+\.cc:\d+$|$"  # The four lines for "there is no GPU".
)
FATAL = re.compile(rb"^F\d{4} |Fatal Python error")


def lines_to_show(log: Iterable[bytes]) -> Iterator[bytes]:
    """Nothing for an ordinary run. The log is also that of the command's children, any of which may crash."""
    recent: deque[bytes] = deque(maxlen=MAX_LINES_KEPT)
    has_crashed = False
    has_exited_normally = False
    for line in log:
        if line.endswith(NORMAL_EXIT):
            has_exited_normally = True
        elif not ROUTINE.match(line):
            recent.append(line)
        if FATAL.search(line):
            has_crashed = True
        while has_crashed and recent:
            yield recent.popleft()
    if not has_exited_normally:  # It was killed, or a native library called exit().
        yield from recent


if __name__ == "__main__":
    for shown in lines_to_show(sys.stdin.buffer):
        sys.stderr.buffer.write(shown)
        sys.stderr.buffer.flush()
