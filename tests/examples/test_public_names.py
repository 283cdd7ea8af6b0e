"""The scripts outside the library show what a user can write, so they use its public names alone."""

import ast
import inspect

import pytest

import samv_keras as samv
from tests.helpers import ROOT

PUBLIC_MODULES = {
    "samv_keras": samv,
    **{f"samv_keras.{name}": getattr(samv, name) for name in samv.__all__ if inspect.ismodule(getattr(samv, name))},
}
PRIVATE_ATTRIBUTES = {"network", "task"}  # Of a model, or of data.


def imported_names(tree):
    """Each local name, and the dotted name that it was imported from."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.asname or alias.name, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((alias.asname or alias.name, f"{node.module}.{alias.name}") for alias in node.names)


def is_public(dotted_name):
    module, _, name = dotted_name.rpartition(".")
    return dotted_name in PUBLIC_MODULES or (module in PUBLIC_MODULES and name in PUBLIC_MODULES[module].__all__)


def private_uses(source):
    tree = ast.parse(source)
    imports = [(local, dotted) for local, dotted in imported_names(tree) if dotted.startswith("samv_")]
    names = {dotted for _, dotted in imports}
    dotted_by_local = dict(imports)
    attributes = set()
    for node in ast.walk(tree):
        if not isinstance(node, ast.Attribute):
            continue
        first, *rest = ast.unparse(node.value).split(".")
        owner = ".".join([dotted_by_local.get(first, ""), *rest])
        if owner in PUBLIC_MODULES:
            names.add(f"{owner}.{node.attr}")
        elif node.attr in PRIVATE_ATTRIBUTES and not is_called(node, tree):
            attributes.add(ast.unparse(node))
    return {name for name in names if not is_public(name)} | attributes


def is_called(node, tree):
    """A script's own method may have any name."""
    return any(isinstance(other, ast.Call) and other.func is node for other in ast.walk(tree))


@pytest.mark.parametrize("folder", ["examples", "benchmarks", "export", "tuning"])
def test_the_scripts_use_public_names_alone(folder):
    uses = {path: private_uses(path.read_text(encoding="utf-8")) for path in (ROOT / folder).rglob("*.py")}
    assert uses
    assert {path: names for path, names in uses.items() if names} == {}


def test_the_clients_do_not_need_the_library():
    paths = list((ROOT / "export").glob("*client.py"))
    imports = {name for path in paths for _, name in imported_names(ast.parse(path.read_text(encoding="utf-8")))}
    assert len(paths) == 4 and not any(name.startswith("samv_") for name in imports)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import samv_keras as samv; samv.train; samv.baselines.MVCC.fit", set()),
        ("from samv_keras.attention import Attention", set()),
        ("from samv_data import InputError", {"samv_data.InputError"}),
        ("import samv_keras.model", {"samv_keras.model"}),
        ("from samv_keras.baselines.grids import GRIDS", {"samv_keras.baselines.grids.GRIDS"}),
        ("import samv_keras as samv; samv.baselines.grids", {"samv_keras.baselines.grids"}),
        ("from samv_keras import attention; attention.chain", {"samv_keras.attention.chain"}),
        ("model.network.until(x)", {"model.network"}),
    ],
)
def test_each_way_to_a_private_name_is_noticed(source, expected):
    assert private_uses(source) == expected
