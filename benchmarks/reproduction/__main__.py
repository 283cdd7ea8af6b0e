"""Fits what is missing of the paper's experiment, and writes report.md. The same command carries on after a kill."""

import argparse
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import tensorflow as tf

import samv_keras as samv
from benchmarks.reproduction import sets
from benchmarks.reproduction.fits import Fits
from benchmarks.reproduction.plan import JOBS, QUICK, Plan
from benchmarks.reproduction.published import SETS
from benchmarks.reproduction.report import TITLES, write_report
from benchmarks.reproduction.results import Results
from samv_data.files import workspace

RESULTS = Path(__file__).parents[1] / "results" / "paper"


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.reproduction", description=__doc__)
    add, folder = parser.add_argument, os.environ.get("SAMV_DATA") or None
    add("--out", type=Path, help="By default benchmarks/results/paper, or with --quick a temporary folder.")
    add("--data", type=Path, default=folder, help="The sets' folder. By default SAMV_DATA, or else the catalogue.")
    add("--jobs", nargs="+", choices=JOBS, default=JOBS)
    add("--sets", nargs="+", choices=SETS, default=SETS)
    add("--methods", nargs="+", choices=TITLES, default=TITLES, help="The rows of the table to run.")
    add("--runs", type=int, help="By default 10. Another number needs another --out.")
    add("--rates", nargs="+", type=float, help="Starting rates for the table to choose among. Needs its own --out.")
    add("--quick", action="store_true", help="Every job, tiny and on made data, to check that they work.")
    return parser.parse_args(arguments)


def run(job: str, name: str, data: samv.MultiViewData, results: Results, rows: list[str]) -> None:
    fits, runs = Fits(results.out / name / "fits"), results.plan.runs
    planned = results.plan.methods(job, name, len(data.views)).items()
    methods = {method: fits.method(method, own) for method, own in planned if job != "table" or method in rows}

    def progress(_: str, done: int, most: int, __: Any) -> None:
        print(f"{name}, {job}: {done} of {most} runs done", file=sys.stderr, flush=True)

    if methods:
        samv.compare(data, results.out / name / job, methods, cv=(1, runs), progress=progress)


@contextmanager
def uncompiled() -> Iterator[None]:
    """Compiling a network takes far longer than the quick mode's two steps of it."""
    tf.config.run_functions_eagerly(True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Even though the `tf.config")
            yield
    finally:
        tf.config.run_functions_eagerly(False)


def main(arguments: list[str] | None = None) -> None:
    given = parse(arguments)
    plan = QUICK if given.quick else Plan()
    plan = replace(plan, runs=given.runs or plan.runs, rates=tuple(given.rates or plan.rates))
    results = Results(given.out or (Path(tempfile.mkdtemp(prefix="paper-")) if given.quick else RESULTS), plan)
    with workspace(results.out / "report.md"), uncompiled() if given.quick else nullcontext():
        # All are read first, so that a missing file is found now and not hours from now.
        names = plan.sets if given.quick else given.sets
        loaded = {name: sets.made() if given.quick else sets.load(name, given.data, results.out) for name in names}
        try:
            for job in given.jobs:
                for name, data in loaded.items():
                    run(job, name, data, results, given.methods)
                    write_report(results)
        except KeyboardInterrupt:
            write_report(results)
            raise
    print(results.out / "report.md")


if __name__ == "__main__":
    try:
        main()
    except samv.InputError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. Finished fits are kept, and the same command carries on.")
