"""The public interface as data. At a release, `python -m tests.released_api COMMIT` adds its record to tests/stored."""

import dataclasses
import inspect
import json
import sys
from pathlib import Path

import typer

import samv_keras as samv
from samv_cli.app import app
from samv_keras.model.config import Config

STORED = Path(__file__).parent / "stored"


def public_objects():
    """Each public function and class under its dotted name."""
    objects = {}
    for name in samv.__all__:
        member = getattr(samv, name)
        if inspect.ismodule(member):
            objects |= {f"{name}.{inner}": getattr(member, inner) for inner in member.__all__}
        else:
            objects[name] = member
    return objects


def parameters(function):
    """[name, kind, default] of each. One that is required has no default."""
    described = []
    for parameter in inspect.signature(function).parameters.values():
        default = [] if parameter.default is parameter.empty else [repr(parameter.default)]
        described.append([parameter.name, parameter.kind.name, *default])
    return described


def members(cls):
    """The public methods that the package's own classes give it, with their parameters, and its other attributes."""
    described = {}
    for base in reversed(cls.__mro__):
        for name in vars(base) if base.__module__.startswith("samv_") else ():
            if not name.startswith("_") and not name.isupper():
                member = getattr(cls, name)
                described[name] = parameters(member) if inspect.isroutine(member) and callable(member) else None
    if dataclasses.is_dataclass(cls):
        described |= {field.name: None for field in dataclasses.fields(cls)}
    return described


def flags():
    """Each command's arguments and flags."""
    commands = typer.main.get_command(app).commands
    return {
        name: [flag for parameter in command.params for flag in parameter.opts] for name, command in commands.items()
    }


def describe(objects):
    callables = {name: member for name, member in objects.items() if member is not samv.InputError}
    return {
        "names": sorted(objects),
        "parameters": {name: parameters(member) for name, member in callables.items()},
        "members": {name: members(member) for name, member in objects.items() if inspect.isclass(member)},
        "flags": flags(),
    }


if __name__ == "__main__":
    reading_options = list(inspect.signature(samv.load_views).parameters)[1:-1]
    record = describe(public_objects()) | {"options": list(Config().to_dict()), "reading_options": reading_options}
    (STORED / f"api-{sys.argv[1]}.json").write_text(json.dumps(record) + "\n")
