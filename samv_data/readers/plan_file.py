"""A plan as JSON. People edit these files, so each key and value is checked, and a mistake is named."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path, PurePath
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from samv_data.errors import InputError, quoted, refuse_newer, unknown_name
from samv_data.files import PathLike, new_file, reading_stored
from samv_data.readers import limits
from samv_data.readers.plan import ArrayPlan, InputPlan, ReadPlan, TablePlan

FORMAT_VERSION = 1
KINDS: dict[str, type[InputPlan]] = {"table": TablePlan, "array": ArrayPlan}  # The key that holds an input's name.
# These keys come first, and are written even with their defaults, since they are the ones that people edit.
MAIN_KEYS = {
    "table": (
        "file",
        "format",
        "member",
        "part",
        "separator",
        "header",
        "samples",
        "id",
        "annotation",
        "roles",
        "views",
    ),
    "array": ("file", "format", "member", "part", "samples", "role", "views"),
}
SHOWN_WHEN_NULL = ("id", "role")
TYPE_WORDS: dict[object, str] = {str: "text", int: "a whole number from 0", bool: "true or false", NoneType: "null"}
MAX_PLAN_BYTES = 256 * 2**20

StoredPlan = Mapping[str, Any]
Plan = TypeVar("Plan", bound=InputPlan | ReadPlan)


def to_dict(plan: ReadPlan) -> dict[str, Any]:
    defaults = vars(ReadPlan())
    settings = {key: value for key, value in vars(plan).items() if key != "inputs" and value != defaults[key]}
    return {"format_version": FORMAT_VERSION, **settings, "inputs": [_input_to_dict(each) for each in plan.inputs]}


def _input_to_dict(plan: InputPlan) -> dict[str, Any]:
    kind = "table" if isinstance(plan, TablePlan) else "array"
    values = asdict(plan)
    defaults = vars(type(plan)(name=plan.name, file=plan.file, format=plan.format))
    keys = [key for key in MAIN_KEYS[kind] if values[key] is not None or key in SHOWN_WHEN_NULL]
    keys += [key for key in values if key not in keys and values[key] != defaults[key]]
    for key in values.keys() & {"roles", "views"}:
        values[key] = {name: columns[0] if len(columns) == 1 else columns for name, columns in values[key].items()}
    return {kind: plan.name, **{key: values[key] for key in keys}}


def _to_text(stored: StoredPlan) -> str:
    """JSON with one line a key, so that a long list of columns does not bury the rest."""

    def lines(values: StoredPlan, indent: str) -> list[str]:
        return [f'{indent}"{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in values.items()]

    inputs = ["    {\n" + ",\n".join(lines(each, " " * 6)) + "\n    }" for each in stored["inputs"]]
    settings = lines({key: value for key, value in stored.items() if key != "inputs"}, "  ")
    return "{\n" + ",\n".join(settings) + ',\n  "inputs": [\n' + ",\n".join(inputs) + "\n  ]\n}\n"


def write(plan: ReadPlan, path: PathLike) -> None:
    with new_file(path) as temporary:
        save(to_dict(plan), temporary)


def save(stored: StoredPlan, path: Path) -> None:
    path.write_text(_to_text(stored), encoding="utf-8", errors="backslashreplace")


def load(source: PathLike | StoredPlan) -> ReadPlan:
    """The plan in a file, or in a dict of the same content."""
    if isinstance(source, Mapping):
        return _from_dict(source, "the plan")
    if not isinstance(source, str | PurePath):
        raise InputError(f"Expected a file or a dict as the plan, not {type(source).__name__}.")
    path = Path(source).expanduser()
    with reading_stored(path, f"`samv inspect DATA --plan {path}` writes a plan where there is no such file."):
        limits.check(path.name, path.stat().st_size, MAX_PLAN_BYTES, "bytes")
        stored = json.loads(path.read_bytes())
    return _from_dict(stored, path.name)


def _from_dict(stored: object, origin: str) -> ReadPlan:
    if not isinstance(stored, Mapping) or not isinstance(stored.get("inputs"), list):
        raise InputError(f'Expected a list of "inputs" in {origin}. `samv inspect DATA --plan FILE` writes a plan.')
    settings = dict(stored)
    version = _checked(settings.pop("format_version", FORMAT_VERSION), int, f"'format_version' in {origin}")
    refuse_newer(origin, version, FORMAT_VERSION)
    inputs = settings.pop("inputs")
    limits.check(origin, len(inputs), limits.MAX_ARRAYS, "inputs")
    plan = _built(ReadPlan, settings, origin)
    if plan.question:
        raise InputError(f'{origin} is a draft. Correct it, and then delete its line "question": {plan.question}')
    plan.inputs = [_input_from_dict(each, origin) for each in inputs]
    for part_inputs in plan.by_part().values():
        _check_references(part_inputs, origin)
    return plan


def _input_from_dict(stored: object, origin: str) -> InputPlan:
    if not isinstance(stored, Mapping) or len(stored.keys() & KINDS) != 1 or not {"file", "format"} <= stored.keys():
        raise InputError(
            f'Each input in {origin} needs a "table" or an "array" with its name, a "file" and a "format".'
        )
    values = dict(stored)
    (kind,) = values.keys() & KINDS
    values["name"] = values.pop(kind)
    where = f"the {kind} {values['name']!r} of {origin}"
    plan = _built(KINDS[kind], values, where)
    if PurePath(plan.file).is_absolute() or ".." in PurePath(plan.file).parts or not PurePath(plan.file).name:
        raise InputError(f"The file of {where} must lie in the data's folder, but is {plan.file!r}.")
    if isinstance(plan, TablePlan):
        _check_table(plan, where)
    return plan


def _check_table(plan: TablePlan, where: str) -> None:
    if plan.separator is not None and (len(plan.separator.encode(errors="replace")) != 1 or plan.separator in '"\r\n'):
        raise InputError(f"The separator of {where} must be one plain character, not {plan.separator!r}.")
    if plan.samples == "long" and (plan.id is None or (plan.feature is None) != (plan.value is None)):
        raise InputError(f'As a long table, {where} needs an "id", a "feature" and a "value".')
    if any(len(columns) > 1 for role, columns in plan.roles.items() if role != "label"):
        raise InputError(f"Only the label may have several columns, unlike a role in {where}.")
    try:
        has_group = plan.id_pattern is None or re.compile(plan.id_pattern).groups > 0
    except re.error as error:
        raise InputError(f"The id_pattern of {where} is no regular expression: {error}.") from None
    if not has_group:
        raise InputError(f'The id_pattern of {where} needs brackets around the id, as in "Intensity (.+)".')


def _check_references(inputs: list[InputPlan], origin: str) -> None:
    names = {each.name for each in inputs}
    if len(names) < len(inputs):
        raise InputError(f"Several inputs of one part in {origin} have the same name. Rename one.")
    for each in inputs:
        for name in (each.column_names, each.ids if isinstance(each, ArrayPlan) else None):
            if name is not None and name not in names:
                raise unknown_name(f"input, to which {each.name!r} in {origin} refers,", name, sorted(names))


def _built(plan_class: type[Plan], values: Mapping[str, object], where: str) -> Plan:
    types = get_type_hints(plan_class)
    for key in values.keys() - types.keys():
        raise unknown_name(f"key in {where},", key, types)
    return plan_class(**{key: _checked(value, types[key], f"{key!r} in {where}") for key, value in values.items()})


def _checked(value: object, expected: object, where: str) -> Any:
    """The value, if it has the expected type. One name may stand for a list of one."""
    container, arguments = get_origin(expected), get_args(expected)
    if container is list and isinstance(value, str | list):
        return [_checked(member, arguments[0], where) for member in ([value] if isinstance(value, str) else value)]
    if container in (dict, Mapping) and isinstance(value, Mapping):
        return {_checked(key, arguments[0], where): _checked(each, arguments[1], where) for key, each in value.items()}
    if container in (Union, UnionType) and isinstance(value, Mapping) and dict in map(get_origin, arguments):
        return _checked(value, next(option for option in arguments if get_origin(option) is dict), where)
    choices = []
    for option in arguments if container in (Union, UnionType) else [expected]:
        if get_origin(option) is Literal:
            is_met = value in get_args(option)
            choices.append(quoted(get_args(option), 12))
        else:
            is_met = type(value) is option and not (isinstance(value, int) and not 0 <= value <= limits.MAX_ROWS)
            choices.append(TYPE_WORDS.get(option, "a list" if container is list else "names with values, in braces"))
        if is_met:
            return value
    raise InputError(f"Expected {' or '.join(choices)} for {where}, but found {value!r:.60}.")
