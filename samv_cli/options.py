"""Options that several commands share, and their text as Python values."""

import contextlib
import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Preset = Annotated[str | None, typer.Option(help="'paper', or a row of its Table 2 such as 'bbc'.")]
Seed = Annotated[int | None, typer.Option(help="Draws the split, the weights and the batches. By default 0.")]
Epochs = Annotated[int | None, typer.Option(help="The most epochs to train for.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A model option, such as fusion=mean or precision=mixed_float16."),
]
ConfigFile = Annotated[Path | None, typer.Option(help="Model options as JSON, such as a search's best_config.json.")]
NOT_OPTIONS = {"data", "out", "progress", "samv", "train", "trials", "minutes", "space", "folds", "method"}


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
    "label": (_reading("The column, variable or file with the labels, or 'none'."), str),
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

    @functools.wraps(command)
    def with_reading(**arguments: Any) -> None:
        reading = {}
        for name, (_, convert) in READING.items():
            if (text := arguments.pop(name)) is not None:
                try:
                    reading[name] = convert(text)
                except (ValueError, OSError) as error:
                    raise typer.BadParameter(str(error), param_hint=f"--{name}") from None
        command(reading=reading, **arguments)

    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "reading"]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, (annotation, _) in READING.items()
    ]
    signature = inspect.Signature([*own, *shared])
    vars(with_reading)["__signature__"] = signature
    with_reading.__annotations__ = {name: parameter.annotation for name, parameter in signature.parameters.items()}
    return with_reading


def given_options(config: Path | None, settings: list[str] | None, **flags: Any) -> dict[str, Any]:
    """The model's options from a file, then from flags, then from --set."""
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
