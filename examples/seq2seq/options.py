"""The command line that every experiment has."""

import argparse
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from samv_keras import InputError
from seq2seq.text import Corpus, read_corpus
from seq2seq.training import Settings

CORPUS_OPTIONS = "--train SRC TGT --val SRC TGT --test SRC [TGT]"
SETTING_TYPES = {"width": int, "epochs": int, "learning_rate": float, "dropout": float, "seed": int}


def make_parser(description: str | None, kinds: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--out", type=Path, required=True, help="With several kinds, each gets a folder in it. A run there carries on.")
    add("--attention", nargs="+", choices=kinds, default=kinds, help="By default all.")
    add("--quick", action="store_true", help="A tiny model on synthetic data, to check that everything works.")
    add("--bfloat16", action="store_true", help="Mixed precision, which is faster on processors that have it.")
    for name, value_type in SETTING_TYPES.items():
        add(f"--{name.replace('_', '-')}", type=value_type)
    return parser


def add_corpus_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--train", nargs=2, type=Path, metavar=("SRC", "TGT"), help="Plain or gzipped lines of tokens.")
    add("--val", nargs=2, type=Path, metavar=("SRC", "TGT"))
    add("--test", nargs="+", type=Path, metavar=("SRC", "TGT"), help="With TGT, it is scored too.")


def read_corpora(arguments: argparse.Namespace) -> list[Corpus] | None:
    """The user's training, validation and test files, or None if none were named."""
    paths_by_part = (arguments.train, arguments.val, arguments.test)
    if not any(paths_by_part):
        return None
    if not all(paths_by_part) or len(arguments.test) > 2:
        raise InputError(f"Expected all of {CORPUS_OPTIONS}.")
    return [read_corpus(*paths) for paths in paths_by_part]


def read_settings(arguments: argparse.Namespace, defaults: Settings) -> Settings:
    """The defaults, made tiny by --quick, and then changed by any option that was given."""
    if arguments.quick:
        defaults = replace(defaults, width=8, epochs=1, batch_tokens=4096, xla=False)
    changes = {name: value for name in SETTING_TYPES if (value := getattr(arguments, name)) is not None}
    settings = replace(defaults, **changes)
    _require(settings.width >= 4, "a whole number of at least 4 for --width", settings.width)
    _require(settings.epochs >= 1, "a whole number of at least 1 for --epochs", settings.epochs)
    _require(settings.seed >= 0, "a whole number of at least 0 for --seed", settings.seed)
    _require(0 < settings.learning_rate < math.inf, "a number above 0 for --learning-rate", settings.learning_rate)
    _require(0 <= settings.dropout < 1, "a number of at least 0 and below 1 for --dropout", settings.dropout)
    return settings


def _require(is_valid: bool, expected: str, value: float) -> None:
    if not is_valid:
        raise InputError(f"Expected {expected}, but received {value!r}.")
