"""The text of a flag as a Python value."""

import contextlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import typer

Value = TypeVar("Value")


def parse_flag(flag: str, text: str, parse: Callable[[str], Value]) -> Value:
    """Calls `parse`, and reports its failure as a mistake in this flag."""
    try:
        return parse(text)
    except (ValueError, OSError) as error:
        raise typer.BadParameter(str(error), param_hint=f"--{flag}") from None


def parse_names(text: str) -> list[str]:
    """Names with commas between them."""
    return [name.strip() for name in text.split(",")]


def parse_by_name(text: str, parse_value: Callable[[str], Value]) -> Value | dict[str, Value]:
    """One value for all, or NAME=VALUE pairs with commas between them."""
    if "=" not in text:
        return parse_value(text)
    values = {}
    for pair in parse_names(text):
        name, _, value = pair.partition("=")
        values[name] = parse_value(value)
    return values


def parse_views(text: str) -> object:
    """A JSON file, a list such as a,b, or a map such as a=rna_*,b=age+sex. In a map, a lone name stands for itself."""
    if text.endswith(".json"):
        return json.loads(Path(text).read_bytes())
    if "=" in text:
        pairs = [pair.partition("=") for pair in parse_names(text)]
        return {view: columns.split("+") if equals_sign else [view] for view, equals_sign, columns in pairs}
    return parse_names(text)


def parse_config(file: Path) -> dict[str, object]:
    """The options in the file of --config."""
    try:
        options = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise typer.BadParameter(f"cannot read it as JSON: {error}", param_hint="--config") from None
    if not isinstance(options, dict):
        raise typer.BadParameter('expected options by name, such as {"hops": 2}', param_hint="--config")
    return options


def parse_settings(settings: list[str]) -> dict[str, object]:
    """The NAME=VALUE pairs of --set."""
    options = {}
    for setting in settings:
        name, equals_sign, value = setting.partition("=")
        if not equals_sign:
            raise typer.BadParameter(f"expected NAME=VALUE, not {setting!r}", param_hint="--set")
        options[name.replace("-", "_")] = _parse_setting_value(value)
    return options


def _parse_setting_value(text: str) -> object:
    """JSON if it reads as JSON, a list if it is like 64,32 or (64,), and otherwise a number or text."""
    with contextlib.suppress(ValueError):
        return json.loads(text)
    with contextlib.suppress(ValueError):
        members = text.strip("()").rstrip(",")
        return json.loads(f"[{members}]")
    with contextlib.suppress(ValueError):
        return float(text)  # JSON has no ".5".
    return text
