"""The two groups of flags that several commands share: those for reading data, and those for the model.

Typer takes a command's flags from its signature. So that no command has to list the shared ones, a decorator adds a
group to the signature, and hands the command their values as one dict.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from samv_cli.parsing import parse_by_name, parse_config, parse_flag, parse_names, parse_settings, parse_views

Command = Callable[..., None]
Options = dict[str, Any]  # Keyword arguments for the library, which checks them.


@dataclass(frozen=True)
class ReadingFlag:
    """A flag whose text, once parsed, is the option of `load_views` with the same name."""

    help: str
    metavar: str = "NAME"
    parse: Callable[[str], object] = str

    def annotation(self) -> object:
        option = typer.Option(help=self.help, metavar=self.metavar, rich_help_panel="Reading the data")
        return Annotated[str | None, option]


READING_FLAGS = {
    "label": ReadingFlag("The column, variable or file with the labels, or 'none'. Several: a,b or 'tag_*'."),
    "task": ReadingFlag(
        "classification, regression, multilabel or survival. For several targets, as subtype=classification,"
        "dose=regression. By default, fractions mean regression.",
        "TASK",
        lambda text: parse_by_name(text, str),
    ),
    "time": ReadingFlag("For survival, the column with the time to the event, or to the end of the follow-up."),
    "event": ReadingFlag("The one that says whether the event happened. NAME=VALUE also says which value means so."),
    "id": ReadingFlag("The one with the samples' ids, or 'none'."),
    "group": ReadingFlag("The one whose groups, such as patients, are never split, or 'none'."),
    "split": ReadingFlag("The one that says train, validation or test, or 'none'."),
    "order": ReadingFlag("The one with each sample's date or time. Every split then tests on the future."),
    "batch": ReadingFlag("The one with each sample's batch or site. Each is also scored alone."),
    "views": ReadingFlag(
        "The views, as a,b. Or their columns, as a=rna_*,b=age+sex or a JSON file.", "NAMES", parse_views
    ),
    "variables": ReadingFlag("The only variables to read from a MAT, HDF5 or NPZ file.", "NAMES", parse_names),
    "ignore": ReadingFlag("Columns, variables, sheets or files to leave out.", "NAMES", parse_names),
    "categorical": ReadingFlag("Columns to take as categories.", "NAMES", parse_names),
    "types": ReadingFlag(
        "Columns' types, as zip=category,visit=date:dmy. Others are number, date, text and identifier.",
        "TYPES",
        lambda text: parse_by_name(text, str),
    ),
    "missing": ReadingFlag("Further words or numbers that mean a missing value.", "WORDS", parse_names),
    "mask": ReadingFlag("The array whose ones mark present views, ~NAME if absent ones, or 'none'."),
    "samples": ReadingFlag(
        "Where the samples are: rows, columns or long, or by view, a=rows,b=columns.",
        "WHERE",
        lambda text: parse_by_name(text, str),
    ),
    "header": ReadingFlag(
        "The header's line, 0 for none, or by table, a=3,b=0.", "LINE", lambda text: parse_by_name(text, int)
    ),
    "decimal": ReadingFlag("The decimal mark: . or ,", "MARK"),
    "encoding": ReadingFlag("For text that is not UTF-8, UTF-16 or Windows-1252."),
    "plan": ReadingFlag("A plan to read by. If there is no such file, `samv inspect` writes it.", "FILE"),
}


def _model_flag(value_type: type, help_text: str, *spellings: str, metavar: str | None = None) -> object:
    option = typer.Option(*spellings, help=help_text, metavar=metavar, rich_help_panel="The model")
    return Annotated[value_type | None, option]


MODEL_FLAGS = {
    "preset": _model_flag(str, "'paper', or a row of its Table 2 such as 'bbc'."),
    "seed": _model_flag(int, "Draws the split, the weights and the batches. By default 0."),
    "epochs": _model_flag(int, "The most epochs to train for."),
    "metric": _model_flag(
        str,
        "What is selected on: accuracy, balanced_accuracy, macro_f1, auroc, auprc or log_loss."
        " For a number: r2, rmse, mae or spearman. For several labels: auroc, auprc, macro_f1, micro_f1 or log_loss."
        " For survival: harrell_c, uno_c or integrated_brier.",
    ),
    "class_weight": _model_flag(str, "'balanced', or weights such as rare=5,other=2."),
    "select_features": _model_flag(int, "Keep so many columns of each view, chosen on the training rows."),
    "settings": _model_flag(
        list[str], "Any option, such as fusion=mean or threshold=0.2.", "--set", metavar="NAME=VALUE"
    ),
    "config": _model_flag(Path, "Options as JSON, such as a search's best_config.json."),
}
# The commands pass these to `train`, `compare` and `tune` themselves, so --set and --config must not.
RESERVED_ARGUMENTS = {
    *("data", "out", "progress", "cv", "like", "panel", "horizons", "train", "methods"),
    *("trials", "minutes", "space", "folds", "method"),
}


def reads_data(command: Command) -> Command:
    """Gives a command the READING_FLAGS. It receives those that were used, as the dict `reading`."""
    annotations = {name: flag.annotation() for name, flag in READING_FLAGS.items()}
    return _add_flags(command, annotations, "reading", _reading_options)


def builds_models(command: Command) -> Command:
    """Gives a command the MODEL_FLAGS. It receives the options that they come to, as the dict `options`."""
    return _add_flags(command, MODEL_FLAGS, "options", _model_options)


def _add_flags(
    command: Command, annotations: Mapping[str, object], parameter_name: str, to_options: Callable[..., Options]
) -> Command:
    """Replaces one of the command's parameters by these flags. `to_options` makes its value from theirs."""

    @functools.wraps(command)
    def command_with_flags(**arguments: object) -> None:
        flag_values = {name: arguments.pop(name) for name in annotations}
        arguments[parameter_name] = to_options(**flag_values)
        command(**arguments)

    parameters = dict(inspect.signature(command).parameters)
    del parameters[parameter_name]
    for name, annotation in annotations.items():
        parameters[name] = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
    vars(command_with_flags)["__signature__"] = inspect.Signature(list(parameters.values()))
    command_with_flags.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return command_with_flags


def _reading_options(**texts: str | None) -> Options:
    return {name: parse_flag(name, text, READING_FLAGS[name].parse) for name, text in texts.items() if text is not None}


def _model_options(config: Path | None, settings: list[str] | None, **flag_values: object) -> Options:
    """The options in --config, overridden by the flags, which are overridden by --set."""
    class_weight = flag_values["class_weight"]
    if isinstance(class_weight, str) and "=" in class_weight:
        flag_values["class_weight"] = parse_flag("class-weight", class_weight, lambda text: parse_by_name(text, float))
    options = {} if config is None else parse_config(config)
    options |= {name: value for name, value in flag_values.items() if value is not None}
    options |= parse_settings(settings or [])
    for name in options:
        if name in RESERVED_ARGUMENTS:
            raise typer.BadParameter(f"{name!r} is no option of the model", param_hint="--set or --config")
    return options
