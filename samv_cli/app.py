"""The commands."""

import io
import itertools
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from samv_cli import printing
from samv_cli.demo import breast_cancer
from samv_cli.options import ConfigFile, Epochs, Preset, Seed, Settings, given_options, reads_data
from samv_cli.quiet import load_library

BAD_INPUT, INTERRUPTED = 2, 130

app = typer.Typer(
    help="Learn from several feature tables (views) about the same samples.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Data = Annotated[list[str], typer.Argument(help="A file, a folder, several files, catalogue:NAME or tfds:NAME.")]
Run = Annotated[Path, typer.Argument(help="A folder that `samv train` or `samv tune` wrote.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")]
Impute = Annotated[bool, typer.Option("--impute-missing", help="Fill in columns that the data lacks.")]
Reading = dict[str, Any]


@app.command()
def demo(
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default a new samv-demo.")] = None,
) -> None:
    """Train, score and export on scikit-learn's breast-cancer table. Needs no download."""
    samv = load_library()
    folders = (Path("samv-demo" + (f"-{number}" if number > 1 else "")) for number in itertools.count(1))
    out = out or next(folder for folder in folders if not folder.exists())
    data = samv.MultiViewData(*breast_cancer())
    printing.print_description(data.describe())
    run = _train(samv, data, out)
    with printing.err.status("Exporting"):
        version = samv.export_saved_model(run.model, out / "serving", data)
        export = samv.export_tflite(run.model, out / "model.tflite", data)
    printing.out.print(f"SavedModel: {version}")
    printing.print_export(export)


@app.command()
@reads_data
def inspect(data: Data, reading: Reading, as_json: Json = False) -> None:
    """Show what the data holds, and what had to be guessed."""
    found = load_library().load_views(data, **reading).describe()
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        printing.print_description(found)


@app.command()
@reads_data
def train(
    data: Data,
    reading: Reading,
    out: Annotated[Path, typer.Option(help="A new or empty folder for the run.")],
    preset: Preset = None,
    seed: Seed = None,
    epochs: Epochs = None,
    settings: Settings = None,
    config: ConfigFile = None,
) -> None:
    """Split 60/20/20, train, and score the test part once. Ctrl-C keeps the best epoch."""
    options = given_options(config, settings, preset=preset, seed=seed, epochs=epochs)
    samv = load_library()
    _train(samv, _load(samv, data, reading), out, **options)


@app.command()
@reads_data
def tune(
    data: Data,
    reading: Reading,
    out: Annotated[Path, typer.Option(help="A new or empty folder, or that of a search to carry on.")],
    trials: Annotated[int | None, typer.Option(help="The most trials in all. By default 20.")] = None,
    minutes: Annotated[float | None, typer.Option(help="No trial begins after this time.")] = None,
    space: Annotated[Path | None, typer.Option(help="A JSON file that adds, narrows or fixes options.")] = None,
    folds: Annotated[int | None, typer.Option(help="Folds of a trial. By default 5, or 1 on large data.")] = None,
    method: Annotated[str, typer.Option(help="random or bayesian.")] = "random",
    preset: Preset = None,
    seed: Seed = None,
    epochs: Epochs = None,
    settings: Settings = None,
    config: ConfigFile = None,
) -> None:
    """Search d_s, the batch size and the schedule, then refit the winner. The same command carries on after a kill."""
    options = given_options(config, settings, preset=preset, seed=seed, epochs=epochs)
    search = {"trials": trials, "minutes": minutes, "space": space, "folds": folds, "method": method}
    samv = load_library()
    loaded = _load(samv, data, reading)
    try:
        with printing.training_progress() as progress:
            run = samv.tune(loaded, out, progress=progress, **search, **options)
    except KeyboardInterrupt:
        printing.err.print("Interrupted. Finished trials are kept, and the same command carries on.")
        raise typer.Exit(INTERRUPTED) from None
    if run:
        printing.print_search(run.path / "trials.csv")
        _conclude(run)


def _load(samv: Any, data: list[str], reading: Reading) -> Any:
    loaded = samv.load_views(data, **reading)
    printing.print_notes(loaded.source.notes)
    printing.err.print(f"{len(loaded)} samples, {loaded.present.shape[1]} views, {len(loaded.classes)} classes")
    return loaded


def _train(samv: Any, data: Any, out: Path, **options: Any) -> Any:
    with printing.training_progress() as progress:
        run = samv.train(data, out, progress=progress, **options)
    return _conclude(run)


def _conclude(run: Any) -> Any:
    printing.print_run(run)
    if run.metrics["interrupted"]:
        raise typer.Exit(INTERRUPTED)
    return run


@app.command()
@reads_data
def evaluate(run: Run, data: Data, reading: Reading, impute_missing: Impute = False, as_json: Json = False) -> None:
    """Score a run on labelled data."""
    loaded = load_library().load_run(run)
    scores = loaded.evaluate(_read(loaded, data, reading, impute_missing))
    if as_json:
        print(json.dumps(scores, indent=2))
    else:
        printing.print_scores({"data": scores})


@app.command()
@reads_data
def predict(
    run: Run,
    data: Data,
    reading: Reading,
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    impute_missing: Impute = False,
    overwrite: Overwrite = False,
) -> None:
    """Write each sample's id, predicted class and probabilities. Labels are not needed."""
    loaded = load_library().load_run(run)
    table = loaded.predict(_read(loaded, data, reading, impute_missing), out, overwrite)
    printing.out.print(f"Wrote {len(table)} predictions to {printing.printable(out)}")


def _read(run: Any, data: list[str], reading: Reading, impute_missing: bool = False) -> Any:
    loaded = run.read(data, impute_missing=impute_missing, **reading)
    printing.print_notes(loaded.source.notes)
    return loaded


@app.command()
@reads_data
def export(
    run: Run,
    reading: Reading,
    saved_model: Annotated[Path | None, typer.Option(help="A base path for TF Serving; gets the next version.")] = None,
    tflite: Annotated[Path | None, typer.Option(help="A TFLite file to write.")] = None,
    quantize: Annotated[str | None, typer.Option(help="For TFLite: float16, or dynamic for 8-bit weights.")] = None,
    data: Annotated[
        list[str] | None, typer.Option(help="Rows to check on. By default the run's held-out rows.")
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(help="The mean change in probability that quantizing may make.")
    ] = None,
    allow_changes: Annotated[
        bool, typer.Option("--allow-changes", help="Accept inputs or classes unlike the last version's.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a SavedModel or a TFLite file, checked against the model."""
    if not tflite and (quantize or not saved_model):
        raise typer.BadParameter(
            "--quantize needs --tflite FILE" if quantize else "pass --saved-model DIR or --tflite FILE"
        )
    samv = load_library()
    loaded = samv.load_run(run)
    rows = _read(loaded, data, reading) if data else loaded.held_out()
    if rows is None:
        printing.print_notes(["The run's data is not at hand, so the check uses made-up rows. --data names real ones."])
    if tflite:  # First, since a server would pick up a new version even if this then failed.
        limit = {} if tolerance is None else {"tolerance": tolerance}
        with printing.err.status("Exporting"):
            written = samv.export_tflite(loaded.model, tflite, rows, quantize, overwrite=overwrite, **limit)
        printing.print_export(written)
    if saved_model:
        with printing.err.status("Exporting"):
            version = samv.export_saved_model(loaded.model, saved_model, rows, allow_changes=allow_changes)
        printing.out.print(f"SavedModel: {printing.printable(version)}, checked against the model")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name that the terminal cannot show is no reason to fail.
    try:
        app(prog_name="samv")
    except Exception as error:
        library = sys.modules.get("samv_keras")
        if not isinstance(error, (OSError, library.InputError) if library else OSError):
            raise
        printing.err.print(f"Error: {printing.printable(error)}", style="red")
        sys.exit(BAD_INPUT)
