"""The command line and the loop over kinds of attention, which every experiment has."""

import argparse
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from samv_data import checks
from samv_data.files import resumable_folder, write_atomically
from samv_keras import InputError
from samv_keras.model.network import dtype_policy
from seq2seq.text import Corpus, Line, read_lines, read_pairs
from seq2seq.training import RECORD, Settings

QUICK: dict[str, Any] = {"width": 8, "epochs": 1, "batch_tokens": 4096, "xla": False}
CORPORA = "--train SRC TGT --val SRC TGT --test SRC [TGT]"

Row = dict[str, str]


def parser(description: str | None, kinds: Sequence[str]) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    add = made.add_argument
    add("--out", type=Path, required=True, help="With several kinds, each gets a folder in it. A run there carries on.")
    add("--attention", nargs="+", choices=kinds, default=kinds, help="By default all.")
    add("--quick", action="store_true", help="A tiny model on made data, to check that everything works.")
    add("--bfloat16", action="store_true", help="Mixed precision, which is faster on processors that have it.")
    for name, kind in (("width", int), ("epochs", int), ("learning-rate", float), ("dropout", float), ("seed", int)):
        add(f"--{name}", type=kind)
    return made


def add_corpora(made: argparse.ArgumentParser) -> None:
    made.add_argument("--train", nargs=2, type=Path, metavar=("SRC", "TGT"), help="Plain or gzipped lines of tokens.")
    made.add_argument("--val", nargs=2, type=Path, metavar=("SRC", "TGT"))
    made.add_argument("--test", nargs="+", type=Path, metavar=("SRC", "TGT"), help="With TGT, it is scored too.")


def corpora(given: argparse.Namespace) -> list[Corpus] | None:
    """The user's training, validation and test files, if any were named. The test's targets may be missing."""
    if not (given.train or given.val or given.test):
        return None
    if not (given.train and given.val and given.test) or len(given.test) > 2:
        raise InputError(f"Expected all of {CORPORA}.")
    test = read_pairs(*given.test) if len(given.test) == 2 else (read_lines(given.test[0]), [])
    return [read_pairs(*given.train), read_pairs(*given.val), test]


def settings(defaults: Settings, given: argparse.Namespace) -> Settings:
    own = {field.name: getattr(given, field.name, None) for field in fields(Settings)}
    chosen = {name: value for name, value in own.items() if value is not None}
    found = replace(defaults, **(QUICK if given.quick else {}) | chosen)
    checks.integer("--width", found.width, minimum=4)
    checks.integer("--epochs", found.epochs)
    checks.integer("--seed", found.seed, minimum=0)
    checks.number("--learning-rate", found.learning_rate, allow_zero=False)
    checks.number("--dropout", found.dropout, below=1)
    return found


def run_each(given: argparse.Namespace, run: Callable[[str, Path], list[Row]]) -> None:
    """Calls `run(kind, its folder)` for each kind, and prints their rows as one table. Each folder keeps its own."""
    kinds, rows = list(dict.fromkeys(given.attention)), []
    policy = "mixed_bfloat16" if given.bfloat16 else "float32"
    tf.config.run_functions_eagerly(given.quick)  # Tracing takes far longer than the quick mode's few steps.
    try:
        for kind in kinds:
            folder = given.out / kind if len(kinds) > 1 else given.out
            keras.utils.set_random_seed(given.seed or 0)
            with resumable_folder(folder, RECORD, "training"), dtype_policy(policy), warnings.catch_warnings():
                # Keras's recurrent layers use a mask and then warn that they drop it. Here it is passed on by hand.
                warnings.filterwarnings("ignore", "Layer .* a mask attached|Even though the `tf.config|`build")
                own = run(kind, folder)
                write_atomically(folder / "report.md", table(own))
            rows += [row for row in own if row not in rows]
    finally:
        tf.config.run_functions_eagerly(False)
    print(table(rows), end="")


def table(rows: list[Row]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    lines = [headings, ["---"] * len(headings), *([row.get(heading, "") for heading in headings] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def cost_cells(cost: dict[str, float]) -> Row:
    return {"Weights": f"{cost['weights']:,}", "CPU minutes": f"{cost['minutes']:.1f}"}


def write_lines(path: Path, lines: Sequence[Line]) -> None:
    write_atomically(path, "".join(" ".join(line) + "\n" for line in lines))


def as_command(main: Callable[[], None]) -> None:
    try:
        main()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit("Stopped. Finished epochs are kept, and the same command carries on.")
