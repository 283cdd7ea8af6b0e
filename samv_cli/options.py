"""Options that several commands share, and their text as Python values."""

import contextlib
import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer


def _model(kind: Any, help_text: str, *names: str, metavar: str | None = None) -> Any:
    return Annotated[kind | None, typer.Option(*names, help=help_text, metavar=metavar, rich_help_panel="The model")]


MODEL = {
    "preset": _model(str, "'paper', or a row of its Table 2 such as 'bbc'."),
    "seed": _model(int, "Draws the split, the weights and the batches. By default 0."),
    "epochs": _model(int, "The most epochs to train for."),
    "metric": _model(
        str,
        "What is selected on: accuracy, balanced_accuracy, macro_f1, auroc, auprc or log_loss."
        " For a number: r2, rmse, mae or spearman.",
    ),
    "class_weight": _model(str, "'balanced', or weights such as rare=5,other=2."),
    "select_features": _model(int, "Keep so many columns of each view, chosen on the training rows."),
    "settings": _model(list[str], "Any option, such as fusion=mean or threshold=0.2.", "--set", metavar="NAME=VALUE"),
    "config": _model(Path, "Options as JSON, such as a search's best_config.json."),
}
NOT_OPTIONS = {
    "data",
    "out",
    "progress",
    "samv",
    "train",
    "trials",
    "minutes",
    "space",
    "folds",
    "method",
    "methods",
    "cv",
    "like",
}


def _reading(help_text: str, metavar: str = "NAME") -> Any:
    return Annotated[str | None, typer.Option(help=help_text, metavar=metavar, rich_help_panel="Reading the data")]


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _by_name(text: str, convert: Callable[[str], Any] = str) -> Any:
    """One value, or NAME=VALUE pairs."""
    if "=" not in text:
        return convert(text)
    return {name: convert(value) for name, _, value in (pair.partition("=") for pair in _names(text))}


def _views(text: str) -> Any:
    if text.endswith(".json"):
        with open(text, "rb") as file:
            return json.load(file)
    return _by_name(text, lambda columns: columns.split("+")) if "=" in text else _names(text)


READING: dict[str, tuple[Any, Callable[[Any], Any]]] = {
    "label": (_reading("The column, variable or file with the labels, or 'none'. Several targets: a,b."), str),
    "task": (_reading("classification or regression. By default, fractions mean regression.", "TASK"), str),
    "id": (_reading("The one with the samples' ids, or 'none'."), str),
    "group": (_reading("The one whose groups, such as patients, are never split, or 'none'."), str),
    "split": (_reading("The one that says train, validation or test, or 'none'."), str),
    "views": (_reading("The views, as a,b. For one wide table, a=rna_*,b=age+sex or a JSON file.", "NAMES"), _views),
    "variables": (_reading("The only variables to read from a MAT, HDF5 or NPZ file.", "NAMES"), _names),
    "ignore": (_reading("Columns, variables, sheets or files to leave out.", "NAMES"), _names),
    "categorical": (_reading("Columns to take as categories.", "NAMES"), _names),
    "mask": (_reading("The array whose ones mark present views, ~NAME if absent ones, or 'none'."), str),
    "samples": (_reading("Where the samples are: rows or columns, or by view, a=rows,b=columns.", "WHERE"), _by_name),
    "header": (
        _reading("The header's line, 0 for none, or by table, a=3,b=0.", "LINE"),
        lambda text: _by_name(text, int),
    ),
    "decimal": (_reading("The decimal mark: . or ,", "MARK"), str),
    "encoding": (_reading("For text that is not UTF-8, UTF-16 or Windows-1252."), str),
}


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options in READING. It receives those that were used, as the dict `reading`."""

    def gather(**given: str | None) -> dict[str, Any]:
        return {name: _converted(name, text, READING[name][1]) for name, text in given.items() if text is not None}

    return _with_flags(command, "reading", {name: annotation for name, (annotation, _) in READING.items()}, gather)


def builds_models(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the flags in MODEL. It receives what they come to, as the dict `options`."""
    return _with_flags(command, "options", MODEL, given_options)


def _with_flags(
    command: Callable[..., None], into: str, flags: dict[str, Any], gather: Callable[..., Any]
) -> Callable[..., None]:
    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        gathered = gather(**{name: arguments.pop(name) for name in flags})
        command(**{into: gathered}, **arguments)

    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != into]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in flags.items()
    ]
    signature = inspect.Signature([*own, *shared])
    vars(with_flags)["__signature__"] = signature
    with_flags.__annotations__ = {name: parameter.annotation for name, parameter in signature.parameters.items()}
    return with_flags


def _converted(name: str, text: str, convert: Callable[[str], Any]) -> Any:
    try:
        return convert(text)
    except (ValueError, OSError) as error:
        raise typer.BadParameter(str(error), param_hint=f"--{name}") from None


def given_options(config: Path | None, settings: list[str] | None, **flags: Any) -> dict[str, Any]:
    """The model's options from a file, then from flags, then from --set."""
    if "=" in (flags.get("class_weight") or ""):
        flags["class_weight"] = _converted("class-weight", flags["class_weight"], lambda text: _by_name(text, float))
    try:
        options = {} if config is None else json.loads(config.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise typer.BadParameter(f"cannot read it as JSON: {error}", param_hint="--config") from None
    if not isinstance(options, dict):
        raise typer.BadParameter('expected options by name, such as {"hops": 2}', param_hint="--config")
    options |= {name: value for name, value in flags.items() if value is not None} | model_options(settings or [])
    if misplaced := options.keys() & NOT_OPTIONS:
        raise typer.BadParameter(f"{misplaced.pop()!r} is no option of the model", param_hint="--set or --config")
    return options


def model_options(settings: list[str]) -> dict[str, Any]:
    """NAME=VALUE pairs. A value is JSON if it reads as JSON, numbers if it is like 64,32, and otherwise text."""
    options = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise typer.BadParameter(f"expected NAME=VALUE, not {setting!r}", param_hint="--set")
        options[name.replace("-", "_")] = _value(value)
    return options


def _value(text: str) -> Any:
    for form in (text, f"[{text.strip('()').rstrip(',')}]"):
        with contextlib.suppress(ValueError):
            return json.loads(form)
    with contextlib.suppress(ValueError):
        return float(text)  # JSON has no ".5".
    return text
