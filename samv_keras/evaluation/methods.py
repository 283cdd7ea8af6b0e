"""What `compare` can run. Each method turns a fold's three parts into predictions for the last."""

import pkgutil
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np

from samv_data.dataset import MultiViewData, has_label, stored_views, with_views
from samv_data.errors import InputError, unknown_name
from samv_keras.baselines.grids import GRIDS, candidates
from samv_keras.baselines.matrices import as_matrix
from samv_keras.evaluation.cross_validation import fit_fold
from samv_keras.evaluation.rivals import best_estimator
from samv_keras.layers.fusions import FUSIONS
from samv_keras.model.config import PER_VIEW, Config, plain
from samv_keras.training.predictions import Predictions

BASELINES = ("linear", "svm", "forest")
GROUPS = {"fusions": tuple(FUSIONS), "baselines": (*BASELINES, "guess"), "factorisations": tuple(GRIDS)}
DEFAULT = ("attention", "max", "mean", "weighted_sum", "concat", "views", "baselines")

Parts = list[MultiViewData]


@dataclass(frozen=True)
class Method:
    """`run(parts, options)`, on data that `check` lets by. Stored scores are used again only for one `described`."""

    described: str
    run: Callable[[Parts, Mapping[str, Any]], Predictions]
    check: Callable[[MultiViewData], None] = lambda _: None


def read_methods(asked: Any, views: list[str]) -> dict[str, Method]:
    asked = DEFAULT if asked is None else asked if isinstance(asked, Mapping | list | tuple) else [asked]
    pairs = (
        asked.items() if isinstance(asked, Mapping) else ((_name(item), item) for item in _spelled_out(asked, views))
    )
    methods: dict[str, Method] = {}
    for name, item in pairs:
        method = item if isinstance(item, Method) else _method(item, views)
        if methods.setdefault(str(name), method).described != method.described:
            raise InputError(f"Two methods are called {name!r}. Pass a dict that gives each its own name.")
    if not methods:
        raise InputError("Name at least one method to compare.")
    return methods


def _method(item: Any, views: list[str]) -> Method:
    if isinstance(item, str) and item in GRIDS:
        return Method(item, partial(_factorisation, item), _check_factorisable)
    return Method(re.sub(r" at 0x\w+|\s+", "", _described(item)), _runner(item, views))


def _spelled_out(asked: Any, views: list[str]) -> Iterator[Any]:
    groups = GROUPS | {"views": tuple(f"view:{name}" for name in views)}
    for item in asked:
        yield from groups.get(item, [item]) if isinstance(item, str) else [item]


def _name(item: Any) -> str:
    item = item[0] if isinstance(item, list | tuple) and item else item
    if isinstance(item, Mapping):
        return ", ".join(f"{name}={value}" for name, value in plain(item).items())
    return item if isinstance(item, str) else (item if isinstance(item, type) else type(item)).__name__


def _described(item: Any) -> str:
    if isinstance(item, list | tuple):
        return ",".join(map(_described, item))
    if isinstance(item, keras.layers.Layer):
        return f"{plain(item)}{item.get_config() | {'name': '', 'dtype': ''}}"
    return item.__repr__(N_CHAR_MAX=10**6) if hasattr(item, "_repr_html_") else str(plain(item))


def _runner(item: Any, views: list[str]) -> Callable[[Parts, Mapping[str, Any]], Predictions]:
    if isinstance(item, str):
        if item in BASELINES:
            return lambda parts, options: best_estimator(parts[0].task.baselines(options["seed"])[item], parts, options)
        if item == "guess":
            return _guess
        if item.startswith("view:"):
            if item[5:] not in views:
                raise unknown_name("view", item[5:], views)
            return partial(_one_view, item[5:])
        if item in FUSIONS:
            return partial(_network, {"fusion": item})
        if ":" not in item:
            known = [*FUSIONS, *BASELINES, "guess", *GRIDS, *GROUPS, "views", "view:NAME", "module:Class"]
            raise unknown_name("method", item, known)
        item = _imported(item)
    if isinstance(item, keras.layers.Layer) or (isinstance(item, type) and issubclass(item, keras.layers.Layer)):
        item = {"fusion": item}
    if isinstance(item, Mapping):
        Config.of(**item)
        return partial(_network, item)
    given = item if isinstance(item, list | tuple) else [item]
    if not given or not all(hasattr(one, "fit") and hasattr(one, "predict") for one in given):
        raise InputError(f"Expected a name, a fusion layer, options or a scikit-learn estimator, not {item!r}.")
    try:
        return partial(best_estimator, [one() if isinstance(one, type) else one for one in given])
    except TypeError as error:
        raise InputError(f"Cannot make {item!r}: {error}. Name an instance of it instead.") from None


def _imported(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the method {name!r}: {error}. Expected module:Class.") from None


def _network(own: Mapping[str, Any], parts: Parts, options: Mapping[str, Any]) -> Predictions:
    return Predictions.of(fit_fold(parts[0], parts[1], {**options, **own})[0], parts[2])


def _one_view(name: str, parts: Parts, options: Mapping[str, Any]) -> Predictions:
    config, names = Config.of(**options), list(stored_views(parts[0]))
    own = {option: config.per_view(option, names)[name] for option in PER_VIEW} | {"hops": 1}
    return _network(own, [with_views(part, {name: stored_views(part)[name]}) for part in parts], options)


def _factorisation(name: str, parts: Parts, options: Mapping[str, Any]) -> Predictions:
    return best_estimator(candidates(name, options["seed"]), parts, options)


def _check_factorisable(data: MultiViewData) -> None:
    if data.task.name != "classification":
        raise InputError("The factorisations only classify. Leave them out for regression.")
    for name, view in stored_views(data[has_label(data)]).items():
        as_matrix(name, view)


def _guess(parts: Parts, _: Mapping[str, Any]) -> Predictions:
    train, test = parts[0], parts[2]
    answers = np.tile(train.task.guess(np.asarray(train.y))[0], (len(test), 1))
    return Predictions(train.task, np.asarray(test.y), answers, train.task.decide(answers, {}))
