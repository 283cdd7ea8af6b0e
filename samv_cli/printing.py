"""The screen. Results go to stdout; progress, warnings and errors go to stderr."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

# No markup or emoji, so that a name such as "[red]" or ":x:" stays text.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

SECONDS_BETWEEN_LINES = 5
COUNTED = {"Searching": "trial", "Cross-validating": "fold", "Comparing": "fit"}  # Other stages count epochs.
NOT_SHOWN = ("val_loss", "val_penalty")
_warned: set[str] = set()


def printable(text: object) -> str:
    """Control characters in a file's text must not reach the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], str(text))


def print_warning(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        err.print(f"Warning: {printable(message)}", style="yellow")


def print_table(headings: list[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(printable(heading), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    out.print(table, soft_wrap=False)


def print_notes(notes: Iterable[str], console: Console = err) -> None:
    for note in notes:
        console.print(f"Note: {printable(note)}", style="dim")


@contextmanager
def training_progress() -> Iterator[Callable[[str, int, int, Mapping[str, float]], None]]:
    """A bar for each stage on a terminal. In a log, a line every few seconds."""
    texts = [TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[scores]}")]
    columns = texts[0], BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), texts[1]
    bars = Progress(*columns, console=err, transient=True, disable=not err.is_terminal, redirect_stderr=False)
    stages, last_line = {}, 0.0

    def report(stage: str, done: int, most: int, logs: Mapping[str, float]) -> None:
        nonlocal last_line
        unit = COUNTED.get(stage.split()[0], "epoch")
        shown = [name for name in logs if name == "loss" or (name.startswith("val_") and name not in NOT_SHOWN)]
        scores = "  ".join(f"{name} {logs[name]:.3f}" for name in shown)
        scores = f"best {scores}" if unit == "trial" and scores else scores or "compiling" * (unit == "epoch")
        if stage not in stages:
            stages[stage] = bars.add_task(stage, total=most or None, scores=scores)
            if unit == "trial" and err.is_terminal:
                err.print(stage)  # The bar goes, and the device should stay on the screen.
        bars.update(stages[stage], completed=done, scores=scores)
        if not err.is_terminal and (done <= 1 or time.monotonic() - last_line > SECONDS_BETWEEN_LINES):
            last_line = time.monotonic()
            limit = f" of {'at most ' * (unit in ('epoch', 'trial'))}{most}" if most else ""
            err.print(f"{stage}: {unit} {done}{limit}  {scores}".rstrip())

    with bars:
        yield report
