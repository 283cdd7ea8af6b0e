"""comparison.json: a comparison's setup, its folds, and the scores of each finished fit."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from samv_data.dataset import MultiViewData, labels_of
from samv_data.errors import differences, refuse_changed, refuse_newer, warn
from samv_data.files import reading_stored, write_atomically
from samv_data.folds import Fold, draw_folds
from samv_data.identity import identity
from samv_data.targets.classes import ClassTarget
from samv_keras.evaluation.fold_methods import SharedOptions
from samv_keras.evaluation.methods import Method
from samv_keras.model.config import Config
from samv_keras.model.json_values import to_json

FORMAT_VERSION = 2
FILE_NAME = "comparison.json"

# Format 1 did not store the defaults that it was begun under.
FORMAT_1_DEFAULTS: dict[str, object] = {
    **{"view_kind": "auto", "encoder": "auto", "encoder_units": (256, 128), "scaling": "auto", "select_features": None},
    **{"second_scaling": True, "linear_path": True, "fusion": "attention", "attention_units": 64, "hops": None},
    **{"penalty": 1e-4, "head": "diversity", "head_units": 256, "dropout": 0.3, "drop_views": True},
    **{"learning_rate": 1e-3, "schedule": "constant", "decay_epochs": 100, "decay_rate": 0.1, "warmup_epochs": 5},
    **{"plateau_epochs": 10, "batch_size": 32, "precision": None, "seed": None, "pretrain_epochs": 0},
    **{"pretrain_learning_rate": None, "pretrain_batch_size": None, "distill_epochs": 50, "epochs": 200},
    **{"patience": 20, "calibration": True, "metric": None, "class_weight": None, "threshold": "auto"},
}


@dataclass(frozen=True, eq=False)
class ComparisonRecord:
    """`methods` has, under each name, its description as "method" and the metrics of its finished folds as "scores"."""

    data: MultiViewData
    cv: tuple[int, int]
    options: SharedOptions
    folds: list[Fold]
    methods: dict[str, dict[str, Any]] = field(default_factory=dict)
    splitter: str | None = None  # The class of the scikit-learn splitter that drew the folds, if one did.

    @property
    def setup(self) -> dict[str, Any]:
        """What must not change while a comparison is carried on."""
        setup = {"data": identity(self.data), "cv": self.cv, "option": self.options.config().to_dict()}
        return to_json(setup | ({"splitter": self.splitter} if self.splitter else {}))

    def scores(self, method: str) -> list[dict[str, float | None]]:
        return self.methods[method]["scores"]

    def add_methods(self, methods: Mapping[str, Method], folder: Path) -> None:
        """A name that has scores already must still stand for the same method."""
        changes: list[str] = []
        for name, method in methods.items():
            if name not in self.methods or not self.scores(name):
                self.methods[name] = {"method": method.description, "scores": []}
            changes += differences(self.methods[name]["method"], method.description, f"the method {name!r}")
        refuse_changed(f"The comparison in {folder}", changes)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "setup": self.setup,
            "defaults": to_json(self.options.defaults.to_dict()),
            "target": self.data.task.to_dict(),
            "folds": [fold.to_dict(len(self.data)) for fold in self.folds],
            "methods": self.methods,
        }

    def resumed_from(self, path: Path) -> "ComparisonRecord":
        """The stored comparison, with its own defaults and folds, if it is the one that this record asks for."""
        with reading_stored(path, "Name a new folder."):
            stored = json.loads(path.read_bytes())
            refuse_newer(path, stored["format_version"], FORMAT_VERSION)
            is_format_1 = stored["format_version"] == 1
            defaults = Config.from_stored(FORMAT_1_DEFAULTS if is_format_1 else stored["defaults"])
            options = SharedOptions(defaults, self.options.given)
            stored["setup"]["option"] = to_json(defaults.to_dict()) | stored["setup"]["option"]
            setup = replace(self, options=options).setup
            refuse_changed(f"The comparison in {path.parent}", list(differences(stored["setup"], setup)))

            methods = {
                name: {"method": entry["method"], "scores": [dict(scores) for scores in entry["scores"]]}
                for name, entry in stored["methods"].items()
            }
            if not is_format_1:
                folds = [Fold.from_dict(fold, len(self.data)) for fold in stored["folds"]]
                return replace(self, options=options, folds=folds, methods=methods)
            folds = draw_folds(self.data, *self.cv, setup["option"]["seed"], legacy=True)
            _drop_auprc_of_other_class(self.data, folds, methods)
            return replace(self, options=options, folds=folds, methods=methods)


class RecordFile:
    """Writes a record after each fit, without hashing its data again."""

    def __init__(self, record: ComparisonRecord, path: Path) -> None:
        self._content = record.to_dict()  # Its "methods" are the record's own, and so stay up to date.
        self._path = path

    def save(self) -> None:
        write_atomically(self._path, json.dumps(self._content))


def _drop_auprc_of_other_class(data: MultiViewData, folds: list[Fold], methods: Mapping[str, Any]) -> None:
    """Format 1 chose AUPRC's positive class from each fold's own test rows."""
    target = data.task.first
    if not isinstance(target, ClassTarget):
        return
    for index, fold in enumerate(folds):
        if ClassTarget(target.output_names).fit(labels_of(data)[fold.test]).positive_code == target.positive_code:
            continue
        for method in methods.values():
            if index < len(method["scores"]):
                method["scores"][index]["auprc"] = None
                warn("Some stored folds had their AUPRC computed for the other class. Those figures are left out.")
