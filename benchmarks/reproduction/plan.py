"""What is run: for each job, its methods, and the settings that each method's validation rows choose among."""

from dataclasses import dataclass, field
from typing import Any

from sklearn.model_selection import ParameterGrid

from benchmarks.reproduction.published import SETS
from samv_keras.baselines.grids import GRIDS
from samv_keras.model.config import Config

JOBS = ("table", "curves", "ablations")
POOLINGS = ("max", "mean", "weighted_sum")
CURVE_EPOCHS = {"leaves": 100, "bbc": 20, "texas": 100}
ABLATION_SETS = ("leaves", "texas")
ABLATIONS = {
    "penalty": (0, 1e-4, 1e-3, 1e-2, 0.1, 1),
    "hops": (1, 2, 3, 4, 8),
    "attention_units": (10, 30, 100, 300, 1000),
    "pretrain_epochs": (0,),
    "learning_rate": (1e-4, 1e-5),
}


@dataclass(frozen=True)
class Fit:
    """`kind` is "network", "pipeline" or the name of a factorisation."""

    kind: str
    settings: dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """`smaller` changes the settings of a kind of fit, and `presets` names that of a set which has none."""

    sets: tuple[str, ...] = SETS
    runs: int = 10
    rates: tuple[float, ...] = (1e-3,)
    curve_epochs: dict[str, int] = field(default_factory=CURVE_EPOCHS.copy)
    ablation_sets: tuple[str, ...] = ABLATION_SETS
    ablations: dict[str, Any] = field(default_factory=ABLATIONS.copy)
    smaller: dict[str, dict[str, Any]] = field(default_factory=dict)
    presets: dict[str, str] = field(default_factory=dict)

    def methods(self, job: str, name: str, views: int) -> dict[str, list[Fit]]:
        """Of one job on the set `name`. The first is what `compare` sets the others against."""

        def network(preset: str | None = self.presets.get(name, name), **own: Any) -> Fit:
            usual = Config.of(preset, **self.smaller.get("network", {}))
            # Spelled out, so that two ways of asking for one network share their fits, and all rates one pre-training.
            spelled = {"hops": usual.hops or views, "pretrain_learning_rate": usual.learning_rate}
            return Fit("network", usual.changed(**spelled | own).to_dict())

        def at_each_rate(**own: Any) -> list[Fit]:
            return [network(learning_rate=rate, **own) for rate in self.rates]

        if job == "table":
            return {
                **{fusion: at_each_rate(fusion=fusion) for fusion in ("attention", *POOLINGS, "concat")},
                "hop_a_view": at_each_rate(hops=views),
                "defaults": [network(preset=None)],
                "pipeline": [Fit("pipeline", {})],
                **{kind: self._factorisations(kind) for kind in GRIDS},
            }
        if job == "curves" and (epochs := self.curve_epochs.get(name)):
            # No fit stops within its patience, so a curve that is no longer is the start of the table's fit.
            could_stop = epochs > network().settings["patience"]
            unstopped: dict[str, Any] = {"epochs": epochs, "patience": epochs} if could_stop else {}
            return {fusion: [network(fusion=fusion, **unstopped)] for fusion in ("attention", *POOLINGS)}
        if job == "ablations" and name in self.ablation_sets:
            changes = [(option, value) for option, values in self.ablations.items() for value in values]
            changed = {f"{option}={value:g}": [network(**{option: value})] for option, value in changes}
            return {"preset": [network()], **changed}
        return {}

    def _factorisations(self, kind: str) -> list[Fit]:
        grid = GRIDS[kind][1] | {name: [value] for name, value in self.smaller.get(kind, {}).items()}
        return [Fit(kind, settings) for settings in ParameterGrid(grid)]


QUICK = Plan(
    sets=("made",),
    runs=2,
    rates=(0.03,),
    curve_epochs={"made": 2},
    ablation_sets=("made",),
    ablations={"penalty": (0, 1), "pretrain_epochs": (1,)},
    smaller={
        "network": {"encoder_units": 8, "attention_units": 4, "head_units": 8, "batch_size": 32}
        | {"learning_rate": 0.03, "penalty": 1, "pretrain_epochs": 0, "distill_epochs": 0, "epochs": 2, "patience": 2},
        "mvnmf": {"rounds": 2, "max_iter": 10},
        "multinmf": {"rounds": 2, "max_iter": 10},
        "mvcc": {"n_init": 1, "max_iter": 10, "consensus_weight": 100, "evenness": 500},
        "after_dics": {"max_iter": 10, "overlap_weight": 0.01},
    },
    presets={"made": "paper"},
)
