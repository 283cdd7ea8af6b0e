"""Fits what is missing of the paper's experiment, and writes report.md. The same command carries on after a kill."""

import argparse
import os
import sys
import tempfile
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import tensorflow as tf

import samv_keras as samv
from benchmarks.reproduction import sets
from benchmarks.reproduction.files import locked
from benchmarks.reproduction.plan import JOBS, QUICK, Plan
from benchmarks.reproduction.published import SETS
from benchmarks.reproduction.report import METHOD_TITLES, write_report
from benchmarks.reproduction.results import Results
from benchmarks.reproduction.runner import Runner

DEFAULT_OUT = Path(__file__).parents[1] / "results" / "paper"


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.reproduction", description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, help="By default benchmarks/results/paper, or with --quick a temporary folder.")
    add(
        "--data",
        type=Path,
        default=os.environ.get("SAMV_DATA") or None,
        help="The sets' folder. By default SAMV_DATA, or else the catalogue.",
    )
    add("--jobs", nargs="+", choices=JOBS, default=JOBS)
    add("--sets", nargs="+", choices=SETS, default=SETS)
    add("--methods", nargs="+", choices=METHOD_TITLES, default=METHOD_TITLES, help="The rows of the table to run.")
    add("--runs", type=int, help="By default 10. Another number needs another --out.")
    add("--rates", nargs="+", type=float, help="Starting rates for the table to choose among. Needs its own --out.")
    add("--quick", action="store_true", help="Every job, tiny and on synthetic data, to check that they work.")
    arguments = parser.parse_args(argv)
    if arguments.runs is not None and arguments.runs < 2:
        parser.error("--runs must be at least 2, since the report gives the deviation between runs")
    return arguments


def plan_from(arguments: argparse.Namespace) -> Plan:
    plan = QUICK if arguments.quick else Plan()
    return replace(plan, runs=arguments.runs or plan.runs, rates=tuple(arguments.rates or plan.rates))


def output_folder(arguments: argparse.Namespace) -> Path:
    if arguments.out:
        return arguments.out
    return Path(tempfile.mkdtemp(prefix="paper-")) if arguments.quick else DEFAULT_OUT


def load_sets(arguments: argparse.Namespace) -> dict[str, samv.MultiViewData]:
    if arguments.quick:
        return {name: sets.synthetic() for name in QUICK.sets}
    return {name: sets.load(name, arguments.data) for name in arguments.sets}


@contextmanager
def eager_execution() -> Iterator[None]:
    """Compiling a network takes far longer than the quick mode's two steps of it."""
    was_eager = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Even though the `tf.config")
            yield
    finally:
        tf.config.run_functions_eagerly(was_eager)


def run_job(job: str, name: str, data: samv.MultiViewData, results: Results, table_rows: Collection[str]) -> None:
    """Runs each method of the job on the set `name`."""
    runner = Runner(data, results.out / name / "fits")
    for method, candidates in results.plan.methods(job, name, data).items():
        if job == "table" and method not in table_rows:
            continue
        print(f"{name}, {job}: {method}", file=sys.stderr, flush=True)
        runs = [runner.run(candidates, seed) for seed in range(results.plan.runs)]
        results.save(job, name, method, runs)


def main(argv: list[str] | None = None) -> None:
    arguments = parse_arguments(argv)
    results = Results(output_folder(arguments), plan_from(arguments))
    with locked(results.out), eager_execution() if arguments.quick else nullcontext():
        # All are read and checked first, so that a missing file shows now and not hours from now.
        data_by_set = load_sets(arguments)
        results.check_setup(data_by_set)
        for job in arguments.jobs:
            for name, data in data_by_set.items():
                try:
                    run_job(job, name, data, results, arguments.methods)
                finally:  # After Ctrl-C too.
                    write_report(results)
    print(results.out / "report.md")


if __name__ == "__main__":
    try:
        main()
    except samv.InputError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. Finished fits are kept, and the same command carries on.")
