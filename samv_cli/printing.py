"""What the commands print. Results go to stdout; progress, warnings and errors go to stderr."""

import csv
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

# No markup or emoji, so that a name such as "[red]" or ":x:" stays text.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

SCORES = {"accuracy": "accuracy", "balanced_accuracy": "balanced", "macro_f1": "macro-F1", "majority": "majority"}
SECONDS_BETWEEN_LINES = 5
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
        table.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    out.print(table, soft_wrap=False)


def print_description(found: Mapping[str, Any]) -> None:
    out.print(f"{found['samples']} samples, {len(found['views'])} views, {len(found['classes'])} classes")
    rows = (
        (
            name,
            view["width"],
            len(view["categorical"]),
            f"{view['sparsity']:.1%}",
            view["absent"],
            _counts(view["absent_by_class"]),
        )
        for name, view in found["views"].items()
    )
    print_table(["view", "columns", "categorical", "zeros", "absent", "absent by class"], rows)
    out.print(f"Classes: {_counts(found['classes'], 20) or 'none. Name the labels with --label.'}")
    if found["classes"] and found["unlabelled"]:
        out.print(f"Unlabelled: {found['unlabelled']}")
    if found["groups"]:
        out.print(f"Groups: {found['groups']}")
    if found["split"]:
        out.print(f"Split: {_counts(found['split'])}")
    print_notes(found["notes"], out)


def print_notes(notes: Iterable[str], console: Console = err) -> None:
    for note in notes:
        console.print(f"Note: {printable(note)}", style="dim")


def _counts(counts: Mapping[str, int], most: int = 6) -> str:
    shown = ", ".join(f"{printable(name)}: {count}" for name, count in list(counts.items())[:most])
    return shown + (f", and {len(counts) - most} more" if len(counts) > most else "")


def print_scores(parts: Mapping[str, Mapping[str, float]]) -> None:
    rows = (
        (part, scores["samples"], *(f"{scores[name]:.1%}" for name in SCORES), f"{scores['log_loss']:.3f}")
        for part, scores in parts.items()
    )
    print_table(["", "samples", *SCORES.values(), "log loss"], rows)


def print_run(run: Any) -> None:
    metrics = run.metrics
    print_scores({part: metrics[part] for part in ("train", "validation", "test")})
    ending = "Interrupted. " if metrics["interrupted"] else ""
    out.print(f"{ending}Kept epoch {metrics['best_epoch']} of {metrics['epochs']}. The run is in {printable(run.path)}")


def print_search(table: Path) -> None:
    """The winner of a search beside its first trial, the untuned one."""
    with table.open(encoding="utf-8", newline="") as file:
        trials = list(csv.DictReader(file))
    pair = trials[0], next(trial for trial in trials if trial["winner"] == "True")
    names = list(pair[0])
    scores = [f"{float(trial['val_accuracy']):.1%}" if trial["val_accuracy"] else "failed" for trial in pair]
    rows = [(name, *(_brief(trial[name]) for trial in pair)) for name in names[names.index("seconds") + 1 : -1]]
    headings = ["", "untuned", f"winner (trial {pair[1]['trial']})"]
    print_table(headings, [("accuracy in the search", *scores), *(row for row in rows if any(row[1:]))])
    failed = sum(trial["status"] == "failed" for trial in trials)
    out.print(f"{len(trials)} trials{f', of which {failed} failed,' if failed else ''} are in {printable(table)}\n")


def _brief(cell: str) -> str:
    return f"{float(cell):.3g}" if re.fullmatch(r"\d+\.\d+(e-\d+)?", cell) else cell


def print_export(export: Any) -> None:
    out.print(f"TFLite: {printable(export.path)}, {export.size / 1e6:.2f} MB")
    change = (
        "" if export.accuracy_change is None else f"; accuracy changes by {100 * export.accuracy_change:+.1f} points"
    )
    out.print(
        f"  On {export.rows} rows, with and without absent views: {export.agreement:.1%} of classes agree;"
        f" probabilities differ by at most {export.largest_difference:.1e}{change}."
    )


@contextmanager
def training_progress() -> Iterator[Callable[[str, int, int, Mapping[str, float]], None]]:
    """A bar for each stage on a terminal. In a log, a line every few seconds."""
    texts = [TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[scores]}")]
    columns = texts[0], BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), texts[1]
    bars = Progress(*columns, console=err, transient=True, disable=not err.is_terminal, redirect_stderr=False)
    stages, last_line = {}, 0.0

    def report(stage: str, done: int, most: int, logs: Mapping[str, float]) -> None:
        nonlocal last_line
        scores = (
            "  ".join(f"{name} {logs[name]:.3f}" for name in ("loss", "val_accuracy") if name in logs) or "compiling"
        )
        searching = stage.startswith("Searching")
        if searching:
            scores = f"best {scores}" if logs else ""
        if stage not in stages:
            stages[stage] = bars.add_task(stage, total=most or None, scores=scores)
            if searching and err.is_terminal:
                err.print(stage)  # The bar goes, and the device should stay on the screen.
        bars.update(stages[stage], completed=done, scores=scores)
        if not err.is_terminal and (done <= 1 or time.monotonic() - last_line > SECONDS_BETWEEN_LINES):
            last_line = time.monotonic()
            limit = f" of at most {most}" if most else ""
            err.print(f"{stage}: {'trial' if searching else 'epoch'} {done}{limit}  {scores}".rstrip())

    with bars:
        yield report
