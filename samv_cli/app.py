"""The commands."""

import io
import itertools
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from samv_cli import printing, results
from samv_cli.demo import breast_cancer
from samv_cli.options import builds_models, reads_data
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
Options = dict[str, Any]
CV = Annotated[str | None, typer.Option(metavar="FOLDSxREPEATS", help="Cross-validate, such as 5x10.")]


@app.command()
def demo(
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default a new samv-demo.")] = None,
) -> None:
    """Train, score and export on scikit-learn's breast-cancer table. Needs no download."""
    samv = load_library()
    folders = (Path("samv-demo" + (f"-{number}" if number > 1 else "")) for number in itertools.count(1))
    out = out or next(folder for folder in folders if not folder.exists())
    data = samv.MultiViewData(*breast_cancer())
    results.print_description(data.describe())
    run = _train(samv, data, out)
    with printing.err.status("Exporting"):
        version = samv.export_saved_model(run.model, out / "serving", data)
        export = samv.export_tflite(run.model, out / "model.tflite", data)
    printing.out.print(f"SavedModel: {version}")
    results.print_export(export)


@app.command()
@reads_data
def inspect(data: Data, reading: Reading, as_json: Json = False) -> None:
    """Show what the data holds, and what had to be guessed."""
    found = load_library().load_views(data, **reading).describe()
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        results.print_description(found)


@app.command()
@reads_data
@builds_models
def train(
    reading: Reading,
    options: Options,
    out: Annotated[Path, typer.Option(help="A new or empty folder for the run.")],
    data: Annotated[
        list[str] | None, typer.Argument(help="A file, a folder, several files, catalogue:NAME or tfds:NAME.")
    ] = None,
    cv: CV = None,
    like: Annotated[
        Path | None, typer.Option(help="A run whose options, columns and classes to keep. With no DATA, repeats it.")
    ] = None,
) -> None:
    """Split 60/20/20 or cross-validate, train, and write a run with its report. Ctrl-C keeps the best epoch."""
    if not data and not like:
        raise typer.BadParameter("name the data, or a run to repeat with --like", param_hint="DATA")
    samv = load_library()
    earlier = like and samv.load_run(like)
    loaded = _load(earlier.read if earlier else samv.load_views, data, reading) if data else None
    _train(samv, loaded, out, cv=cv, like=earlier, **options)


@app.command()
@reads_data
@builds_models
def compare(
    data: Data,
    reading: Reading,
    options: Options,
    out: Annotated[Path, typer.Option(help="A new or empty folder, or that of a comparison to carry on.")],
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--methods",
            "--method",
            help="Such as attention,mean,view:rna,svm,module:Class. By default five fusions, views and baselines.",
        ),
    ] = None,
    cv: CV = None,
) -> None:
    """Score several methods on the same folds. The same command carries on after a kill."""
    samv = load_library()
    loaded = _load(samv.load_views, data, reading)
    sys.path.append(str(Path.cwd()))  # For module:Class.
    names = methods and [name.strip() for given in methods for name in given.split(",")]
    with _resumable("fits"), printing.training_progress() as progress:
        comparison = samv.compare(loaded, out, names or None, cv=cv, progress=progress, **options)
    results.print_comparison(comparison)


@app.command()
@reads_data
@builds_models
def tune(
    data: Data,
    reading: Reading,
    options: Options,
    out: Annotated[Path, typer.Option(help="A new or empty folder, or that of a search to carry on.")],
    trials: Annotated[int | None, typer.Option(help="The most trials in all. By default 20.")] = None,
    minutes: Annotated[float | None, typer.Option(help="No trial begins after this time.")] = None,
    space: Annotated[Path | None, typer.Option(help="A JSON file that adds, narrows or fixes options.")] = None,
    folds: Annotated[int | None, typer.Option(help="Folds of a trial. By default 5, or 1 on large data.")] = None,
    method: Annotated[str, typer.Option(help="random or bayesian.")] = "random",
) -> None:
    """Search d_s, the batch size and the schedule, then refit the winner. The same command carries on after a kill."""
    search = {"trials": trials, "minutes": minutes, "space": space, "folds": folds, "method": method}
    samv = load_library()
    loaded = _load(samv.load_views, data, reading)
    with _resumable("trials"), printing.training_progress() as progress:
        run = samv.tune(loaded, out, progress=progress, **search, **options)
    if run:
        results.print_search(run.path / "trials.csv")
        _conclude(run)


@contextmanager
def _resumable(work: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        printing.err.print(f"Interrupted. Finished {work} are kept, and the same command carries on.")
        raise typer.Exit(INTERRUPTED) from None


def _load(read: Any, data: list[str], reading: Reading) -> Any:
    loaded = read(data, **reading)
    printing.print_notes(loaded.source.notes)
    printing.err.print(results.size(len(loaded), loaded.present.shape[1], loaded.classes, loaded.targets))
    return loaded


def _train(samv: Any, data: Any, out: Path, **options: Any) -> Any:
    with printing.training_progress() as progress:
        run = samv.train(data, out, progress=progress, **options)
    return _conclude(run)


def _conclude(run: Any) -> Any:
    results.print_run(run)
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
        results.print_scores({"data": scores})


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
    """Write each sample's id, predicted class and probabilities, or predicted numbers. Labels are not needed."""
    loaded = load_library().load_run(run)
    table = loaded.predict(_read(loaded, data, reading, impute_missing), out, overwrite)
    printing.out.print(f"Wrote {len(table)} predictions to {printing.printable(out)}")


@app.command()
@reads_data
def explain(
    run: Run,
    data: Data,
    reading: Reading,
    sample: Annotated[str | None, typer.Option(metavar="ID", help="Explain this sample alone.")] = None,
    of_class: Annotated[str | None, typer.Option("--class", metavar="NAME", help="Explain this class alone.")] = None,
    cv: CV = None,
    top: Annotated[int, typer.Option(min=1, help="The features to print for each view.")] = 5,
    out: Annotated[Path | None, typer.Option(help="A new or empty folder for the whole tables, as CSV.")] = None,
    impute_missing: Impute = False,
    as_json: Json = False,
) -> None:
    """Show the attention, what each view is worth, and the features that matter, on rows that were not trained on."""
    loaded = load_library().load_run(run)
    rows = _read(loaded, data, reading, impute_missing)
    with printing.training_progress() as progress:
        explanation = loaded.explain(rows, sample=sample, label=of_class, cv=cv, progress=progress)
    if as_json:
        print(json.dumps(explanation.to_dict()))
    else:
        results.print_explanation(explanation, top, len(rows))
    if out:
        explanation.save(out)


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
    rows = _read(loaded, data, reading) if data else loaded.held_out() or loaded.own_data()
    if rows is None:
        printing.print_notes(["The run's data is not at hand, so the check uses made-up rows. --data names real ones."])
    if tflite:  # First, since a server would pick up a new version even if this then failed.
        limit = {} if tolerance is None else {"tolerance": tolerance}
        with printing.err.status("Exporting"):
            written = samv.export_tflite(loaded.model, tflite, rows, quantize, overwrite=overwrite, **limit)
        results.print_export(written)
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
