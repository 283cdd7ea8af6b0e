"""The screen. Results go to stdout; progress, warnings and errors go to stderr."""

import re
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table

# No markup or emoji, so that a name such as "[red]" or ":x:" stays text.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_printed_warnings: set[str] = set()


def printable(text: object) -> str:
    """The text with its control characters escaped. Those in a user's file must not reach the terminal."""
    return CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def print_warning(message: str) -> None:
    """Prints each warning once."""
    if message not in _printed_warnings:
        _printed_warnings.add(message)
        err.print(f"Warning: {printable(message)}", style="yellow")


def print_table(headings: Sequence[object], rows: Iterable[Iterable[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(printable(heading), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    out.print(table, soft_wrap=False)


def print_notes(notes: Iterable[str], console: Console = err) -> None:
    for note in notes:
        if note not in _printed_warnings:
            console.print(f"Note: {printable(note)}", style="dim")
