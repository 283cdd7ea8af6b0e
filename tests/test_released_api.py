"""Every name, parameter and flag of every release is still there. Each is a promise."""

import inspect
import json

import pytest

import samv_keras as samv
from samv_keras.model.config import OPTIONS
from tests import released_api

RELEASES = [json.loads(path.read_text()) for path in sorted(released_api.STORED.glob("api-*.json"))]
OBJECTS = released_api.public_objects()
TODAY = released_api.describe(OBJECTS)
UNRELEASED_NAMES = {
    "Comparison",
    "Explanation",
    "Export",
    "Run",
    "SAMVModel",
    "SAMVSurvival",
    "StackViews",
    "ViewScaling",
    "build_backbone",
    *("plots.roc_curve", "plots.precision_recall_curve", "plots.method_scores", "plots.method_differences"),
    *("plots.marker_heat_map", "plots.marker_correlations", "plots.panel_curve"),
    *("plots.kaplan_meier", "plots.survival_calibration"),
}

every_release = pytest.mark.parametrize("release", RELEASES, ids=range(len(RELEASES)))


def breaks(released, present):
    """How calls that were written for the released parameters could fail or change."""
    by_name = {name: (index, kind, default) for index, (name, kind, *default) in enumerate(present)}
    problems = []
    for index, (name, kind, *default) in enumerate(released):
        if kind.startswith("VAR_"):
            problems += [] if kind in [kind for _, kind, _ in by_name.values()] else [f"{name} is gone"]
        elif name not in by_name:
            problems.append(f"{name} is gone")
        elif kind != "KEYWORD_ONLY" and by_name[name][:2] != (index, kind):
            problems.append(f"{name} has moved")
        elif default and by_name[name][2] != default:
            problems.append(f"{name} has another default")
    released_names = [name for name, *_ in released]
    for name, (_, kind, default) in by_name.items():
        if name not in released_names and not default and not kind.startswith("VAR_"):
            problems.append(f"{name} is new and required")
    return problems


def test_the_check_notices_each_kind_of_break():
    def released(a, b=1, *, c=2, d=3): ...
    def present(b, a, *, c=5, e, f=6): ...

    assert breaks(*map(released_api.parameters, (released, present))) == [
        "a has moved",
        "b has moved",
        "c has another default",
        "d is gone",
        "e is new and required",
    ]


def test_no_name_becomes_public_by_accident():
    assert set(TODAY["names"]) == UNRELEASED_NAMES.union(*(release["names"] for release in RELEASES))


@every_release
def test_functions_and_classes_take_what_they_took(release):
    problems = {name: breaks(released, TODAY["parameters"][name]) for name, released in release["parameters"].items()}
    assert {name: texts for name, texts in problems.items() if texts} == {}


@every_release
def test_classes_keep_their_methods_and_attributes(release):
    problems = []
    for cls, members in release["members"].items():
        for name, released in members.items():
            if name not in TODAY["members"][cls]:
                problems.append(f"{cls}.{name} is gone")
            elif released is not None:
                problems += [f"{cls}.{name}: {problem}" for problem in breaks(released, TODAY["members"][cls][name])]
    assert problems == []


@every_release
def test_options_and_flags_are_still_there(release):
    assert set(release["options"]) <= OPTIONS.keys()
    assert set(release["reading_options"]) <= inspect.signature(samv.load_views).parameters.keys()
    for command, flags in release["flags"].items():
        assert set(flags) <= set(TODAY["flags"][command])


@pytest.mark.parametrize("name", [name for name, member in OBJECTS.items() if inspect.isfunction(member)])
def test_a_public_function_is_typed_and_says_what_it_takes_and_returns(name):
    function = OBJECTS[name]
    signature = inspect.signature(function)
    assert signature.return_annotation is not signature.empty
    assert not [key for key, parameter in signature.parameters.items() if parameter.annotation is parameter.empty]
    assert (
        all(word in function.__doc__ for word in ("Args:", "Returns:", "Example")) or "those of `" in function.__doc__
    )
