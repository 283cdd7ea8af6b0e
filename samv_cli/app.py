"""The commands."""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from samv_cli import printing, results
from samv_cli.demo import breast_cancer, unused_demo_folder
from samv_cli.options import Options, builds_models, reads_data
from samv_cli.parsing import parse_flag, parse_names
from samv_cli.progress import ProgressDisplay
from samv_cli.quiet import silence_libraries
from samv_cli.startup import import_library

if TYPE_CHECKING:
    from samv_keras import MultiViewData, Run

EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130
# Not those of exports, which a run's folder may hold too.
RUN_FILE_SUFFIXES = (".keras", ".json", ".csv", ".npz", ".html")

app = typer.Typer(
    help="Learn from several feature tables (views) about the same samples.",
    callback=silence_libraries,  # Before any command.
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

DATA_HELP = "A file, a folder, several files, catalogue:NAME or tfds:NAME."
DataArgument = Annotated[list[str], typer.Argument(help=DATA_HELP)]
RunArgument = Annotated[Path, typer.Argument(help="A folder that `samv train` or `samv tune` wrote.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OverwriteFlag = Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")]
ImputeFlag = Annotated[bool, typer.Option("--impute-missing", help="Fill in columns that the data lacks.")]
AdaptFlag = Annotated[
    bool, typer.Option("--adapt", help="Estimate the scaling again on these samples, for another platform or site.")
]
HorizonsFlag = Annotated[
    str | None, typer.Option(metavar="TIMES", help="For survival, the times to report it at, such as 12,36,60.")
]
CVFlag = Annotated[str | None, typer.Option(metavar="FOLDSxREPEATS", help="Cross-validate, such as 5x10.")]


@app.command()
def demo(
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default a new samv-demo.")] = None,
) -> None:
    """Train, score and export on scikit-learn's breast-cancer table. Needs no download."""
    import_library()
    import samv_keras as samv

    out = out or unused_demo_folder()
    data = breast_cancer()
    results.print_description(data.describe())
    with ProgressDisplay() as progress:
        run = samv.train(data, out, progress=progress)
    _report_run(run)
    with printing.err.status("Exporting"):
        version_folder = samv.export_saved_model(run.model, out / "serving", data)
        tflite_export = samv.export_tflite(run.model, out / "model.tflite", data)
    printing.out.print(f"SavedModel: {version_folder}")
    results.print_export(tflite_export)


@app.command()
@reads_data
def inspect(data: DataArgument, reading: Options, as_json: JsonFlag = False) -> None:
    """Show what the data holds, what could make its scores wrong, and what had to be guessed."""
    from samv_data import load_views  # Not from samv_keras, which would load TensorFlow.

    if "plan" in reading and not Path(reading["plan"]).expanduser().exists():
        reading["write_plan"] = Path(reading.pop("plan")).expanduser()
    description = load_views(data, **reading).describe()
    if as_json:
        print(json.dumps(description, indent=2))
    else:
        results.print_description(description)
    if "write_plan" in reading:
        printing.err.print(f"Wrote the plan to {printing.printable(reading['write_plan'])}. --plan now reads by it.")
    elif "plan" in reading:
        printing.err.print(f"Read by the plan in {printing.printable(reading['plan'])}. Delete it to infer a new one.")


@app.command()
@reads_data
@builds_models
def train(
    reading: Options,
    options: Options,
    out: Annotated[Path, typer.Option(help="A new or empty folder for the run.")],
    data: Annotated[list[str] | None, typer.Argument(help=DATA_HELP)] = None,
    cv: CVFlag = None,
    like: Annotated[
        Path | None, typer.Option(help="A run whose options, columns and classes to keep. With no DATA, repeats it.")
    ] = None,
    panel: Annotated[
        bool, typer.Option("--panel", help="Also score the 5, 10, 20, 50, ... best features alone. Implies --cv 5.")
    ] = False,
    horizons: HorizonsFlag = None,
) -> None:
    """Split 60/20/20 or cross-validate, train, and write a run with its report. Ctrl-C keeps the best epoch."""
    if not data and not like:
        raise typer.BadParameter("name the data, or a run to repeat with --like", param_hint="DATA")
    import_library()
    import samv_keras as samv

    earlier_run = samv.load_run(like) if like else None
    dataset = _read_training_data(data, reading, earlier_run) if data else None
    with ProgressDisplay() as progress:
        run = samv.train(
            dataset, out, cv=cv, like=earlier_run, panel=panel, horizons=_times(horizons), progress=progress, **options
        )
    _report_run(run)


@app.command()
@reads_data
@builds_models
def compare(
    data: DataArgument,
    reading: Options,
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
    cv: CVFlag = None,
) -> None:
    """Score several methods on the same folds. The same command carries on after a kill."""
    import_library(runs_users_code=True)
    import samv_keras as samv

    dataset = _read_training_data(data, reading)
    sys.path.append(str(Path.cwd()))  # For module:Class.
    method_names = [name for text in methods or [] for name in parse_names(text)]
    with _resumable("fits"), ProgressDisplay() as progress:
        comparison = samv.compare(dataset, out, method_names or None, cv=cv, progress=progress, **options)
    results.print_comparison(comparison)


@app.command()
@reads_data
@builds_models
def tune(
    data: DataArgument,
    reading: Options,
    options: Options,
    out: Annotated[Path, typer.Option(help="A new or empty folder, or that of a search to carry on.")],
    trials: Annotated[int | None, typer.Option(help="The most trials in all. By default 20.")] = None,
    minutes: Annotated[float | None, typer.Option(help="No trial begins after this time.")] = None,
    space: Annotated[Path | None, typer.Option(help="A JSON file that adds, narrows or fixes options.")] = None,
    folds: Annotated[int | None, typer.Option(help="Folds of a trial. By default 5, or 1 on large data.")] = None,
    method: Annotated[str, typer.Option(help="random or bayesian.")] = "random",
) -> None:
    """Search d_s, the batch size and the schedule, then refit the winner. The same command carries on after a kill."""
    import_library()
    import samv_keras as samv

    search: Options = {"trials": trials, "minutes": minutes, "space": space, "folds": folds, "method": method}
    dataset = _read_training_data(data, reading)
    with _resumable("trials"), ProgressDisplay() as progress:
        run = samv.tune(dataset, out, progress=progress, **search, **options)
    if run:  # In a search across processes, only the chief has one.
        results.print_search(run.path / "trials.csv")
        _report_run(run)


@app.command()
@reads_data
def evaluate(
    run: RunArgument,
    data: DataArgument,
    reading: Options,
    impute_missing: ImputeFlag = False,
    adapt: AdaptFlag = False,
    horizons: HorizonsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a run on labelled data, with bootstrap intervals."""
    import_library()
    import samv_keras as samv

    trained = samv.load_run(run)
    scores = trained.evaluate(
        _read_new_data(trained, data, reading, impute_missing), adapt=adapt, horizons=_times(horizons)
    )
    if as_json:
        print(json.dumps(scores, indent=2))
    else:
        results.print_scores({"data": scores})


@app.command()
@reads_data
def predict(
    run: RunArgument,
    data: DataArgument,
    reading: Options,
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    coverage: Annotated[
        float | None, typer.Option(help="Such as 0.9. Adds prediction sets or intervals that hold the truth so often.")
    ] = None,
    trust: Annotated[bool, typer.Option("--trust", help="Adds how far each view can be trusted, from 0 to 1.")] = False,
    impute_missing: ImputeFlag = False,
    adapt: AdaptFlag = False,
    horizons: HorizonsFlag = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """Write each sample's id, classes and probabilities, numbers, or risk and survival. Labels are not needed."""
    import_library()
    import samv_keras as samv

    trained = samv.load_run(run)
    reading = {"impute_missing": impute_missing, "adapt": adapt, "coverage": coverage, "trust": trust, **reading}
    reading["horizons"] = _times(horizons)
    with ProgressDisplay() as progress:
        count = trained.predict_file(data, out, overwrite, progress=progress, on_notes=printing.print_notes, **reading)
    if adapt:
        printing.print_notes(["--adapt assumes that these samples have about the training rows' mix of labels."])
    printing.out.print(f"Wrote {count} predictions to {printing.printable(out)}")


@app.command()
@reads_data
def explain(
    run: RunArgument,
    data: DataArgument,
    reading: Options,
    sample: Annotated[str | None, typer.Option(metavar="ID", help="Explain this sample alone.")] = None,
    of_class: Annotated[str | None, typer.Option("--class", metavar="NAME", help="Explain this class alone.")] = None,
    cv: CVFlag = None,
    top: Annotated[int, typer.Option(min=1, help="The features to print for each view.")] = 5,
    out: Annotated[Path | None, typer.Option(help="A new or empty folder for the whole tables, as CSV.")] = None,
    impute_missing: ImputeFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Show the attention, what each view is worth, and the features that matter, on rows that were not trained on."""
    import_library()
    import samv_keras as samv

    trained = samv.load_run(run)
    dataset = _read_new_data(trained, data, reading, impute_missing)
    with ProgressDisplay() as progress:
        explanation = trained.explain(dataset, sample=sample, label=of_class, cv=cv, progress=progress)
    if as_json:
        print(json.dumps(explanation.to_dict()))
    else:
        results.print_explanation(explanation, top, len(dataset))
    if out:
        explanation.save(out)


@app.command()
def figures(
    run: RunArgument,
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    file_format: Annotated[str, typer.Option("--format", help="svg, pdf or png.")] = "svg",
) -> None:
    """Write each figure of a run's report as a file of its own."""
    import_library()
    import samv_keras as samv

    files = samv.load_run(run).save_figures(out, file_format)
    printing.out.print(f"Wrote {len(files)} figures to {printing.printable(out)}")


@app.command()
@reads_data
def export(
    run: RunArgument,
    reading: Options,
    saved_model: Annotated[Path | None, typer.Option(help="A base path for TF Serving; gets the next version.")] = None,
    tflite: Annotated[Path | None, typer.Option(help="A TFLite file to write.")] = None,
    quantize: Annotated[
        str | None, typer.Option(help="For TFLite: float16, dynamic for 8-bit weights, or int8 for activations too.")
    ] = None,
    batch_size: Annotated[int | None, typer.Option(help="For TFLite: a fixed batch. Microcontrollers need 1.")] = None,
    data: Annotated[
        list[str] | None, typer.Option(help="Rows to check on. By default the run's held-out rows.")
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(help="The mean change in probability that quantizing may make.")
    ] = None,
    allow_changes: Annotated[
        bool, typer.Option("--allow-changes", help="Accept inputs or classes unlike the last version's.")
    ] = False,
    overwrite: OverwriteFlag = False,
) -> None:
    """Write a SavedModel or a TFLite file, checked against the model."""
    if (quantize or batch_size is not None) and not tflite:
        raise typer.BadParameter(f"{'--quantize' if quantize else '--batch-size'} needs --tflite FILE")
    if not saved_model and not tflite:
        raise typer.BadParameter("pass --saved-model DIR or --tflite FILE")
    import_library()
    import samv_keras as samv

    trained = samv.load_run(run)
    check_rows = _read_new_data(trained, data, reading) if data else trained.held_out() or trained.own_data()
    if check_rows is None and quantize != "int8":  # Which refuses made-up rows.
        printing.print_notes(["The run's data is not at hand, so the check uses made-up rows. --data names real ones."])
    if tflite:  # First, since a server would pick up a new version even if this then failed.
        if tflite.exists() and any(tflite.samefile(file) for file in _input_files(trained, check_rows)):
            raise samv.InputError(f"{tflite} is an input of this command, and is never overwritten. Name another file.")
        settings: Options = {"overwrite": overwrite, "batch_size": batch_size}
        if tolerance is not None:
            settings["tolerance"] = tolerance
        if quantize == "int8":
            settings["calibration_data"] = trained.training_rows()
        with printing.err.status("Exporting"):
            exported = samv.export_tflite(trained.model, tflite, check_rows, quantize, **settings)
        results.print_export(exported)
    if saved_model:
        with printing.err.status("Exporting"):
            folder = samv.export_saved_model(trained.model, saved_model, check_rows, allow_changes=allow_changes)
        printing.out.print(f"SavedModel: {printing.printable(folder)}, checked against the model")


def _times(horizons: str | None) -> list[float] | None:
    return (
        None if horizons is None else parse_flag("horizons", horizons, lambda text: list(map(float, parse_names(text))))
    )


def _input_files(run: "Run", check_rows: "MultiViewData | None") -> list[Path]:
    """The files of the run, of the data that it was trained on, and of the rows that an export is checked on."""
    files = [file for file in run.path.glob("*") if file.is_file() and file.suffix in RUN_FILE_SUFFIXES]
    for dataset in (run.own_data(), check_rows):
        if dataset is not None and dataset.source:
            files += dataset.source.files
    return files


def _read_training_data(paths: list[str], reading: Options, earlier_run: "Run | None" = None) -> "MultiViewData":
    """Reads the data, as `earlier_run` would if there is one, and prints the guesses and the size."""
    from samv_data import load_views

    dataset = earlier_run.read(paths, **reading) if earlier_run else load_views(paths, **reading)
    _print_guesses(dataset)
    outputs = [(target.schema_key, target.n_outputs) for target in dataset.task.targets]
    printing.err.print(results.format_size(len(dataset), dataset.present.shape[1], outputs))
    return dataset


def _read_new_data(run: "Run", paths: list[str], reading: Options, impute_missing: bool = False) -> "MultiViewData":
    """Reads data for the run's model, and prints the guesses."""
    dataset = run.read(paths, impute_missing=impute_missing, **reading)
    _print_guesses(dataset)
    return dataset


def _print_guesses(dataset: "MultiViewData") -> None:
    if dataset.source:
        printing.print_notes(dataset.source.notes)


def _report_run(run: "Run") -> None:
    """Prints the run's scores. If Ctrl-C cut its training short, the command then ends as interrupted."""
    results.print_run(run)
    if run.metrics["interrupted"]:
        raise typer.Exit(EXIT_INTERRUPTED)


@contextmanager
def _resumable(units_of_work: str) -> Iterator[None]:
    """On Ctrl-C, tells the user how to carry on."""
    try:
        yield
    except KeyboardInterrupt:
        printing.err.print(f"Interrupted. Finished {units_of_work} are kept, and the same command carries on.")
        raise typer.Exit(EXIT_INTERRUPTED) from None


def main() -> None:
    """Runs the command. A user's mistake gets one line and the status 2, and a fault of ours its traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name that the terminal cannot show is no reason to fail.
    try:
        app(prog_name="samv")
    except Exception as error:
        if not _is_users_mistake(error):
            raise
        printing.err.print(f"Error: {printing.printable(error)}", style="red")
        sys.exit(EXIT_BAD_INPUT)


def _is_users_mistake(error: Exception) -> bool:
    library = sys.modules.get("samv_data")  # If it has not been imported, it has raised nothing.
    return isinstance(error, OSError) or (library is not None and isinstance(error, library.InputError))
