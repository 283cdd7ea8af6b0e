"""What is run: for each job, its methods, and the settings that each method's validation rows choose among."""

from dataclasses import dataclass, field
from typing import Any

from sklearn.model_selection import ParameterGrid

from benchmarks.reproduction.published import SETS
from samv_keras.baselines.grids import GRIDS
from samv_keras.model.config import Config

JOBS = ("table", "curves", "ablations")
POOLINGS = ("max", "mean", "weighted_sum")
FIGURE_SETS = ("leaves", "bbc", "texas")
ABLATIONS = {
    "penalty": (0, 1e-4, 1e-3, 1e-2, 0.1, 1),
    "hops": (1, 2, 3, 4, 8),
    "attention_units": (10, 30, 100, 300, 1000),
    "pretrain_epochs": (0,),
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
    figure_sets: tuple[str, ...] = FIGURE_SETS
    runs: int = 10
    rates: tuple[float, ...] = (1e-3, 1e-4, 1e-5)
    curve_epochs: int = 100
    ablations: dict[str, Any] = field(default_factory=ABLATIONS.copy)
    smaller: dict[str, dict[str, Any]] = field(default_factory=dict)
    presets: dict[str, str] = field(default_factory=dict)

    def methods(self, job: str, name: str, views: int) -> dict[str, list[Fit]]:
        """Of one job on the set `name`. The first is what `compare` sets the others against."""
        preset = self.presets.get(name, name)

        def network(**own: Any) -> Fit:
            options = Config.of(**{"preset": preset, **self.smaller.get("network", {}), **own}).to_dict()
            # Spelled out, so that two ways of asking for one network share their fits.
            return Fit("network", options | {"hops": options["hops"] or views})

        def at_each_rate(**own: Any) -> list[Fit]:
            return [network(learning_rate=rate, **own) for rate in self.rates]

        if job == "table":
            return {
                **{fusion: at_each_rate(fusion=fusion) for fusion in ("attention", *POOLINGS, "concat")},
                "hop_a_view": at_each_rate(hops=views),
                "preset": [network()],
                "defaults": [network(preset=None)],
                "pipeline": [Fit("pipeline", {})],
                **{kind: self._factorisations(kind) for kind in GRIDS},
            }
        if name not in self.figure_sets:
            return {}
        if job == "curves":
            unstopped = {"epochs": self.curve_epochs, "patience": self.curve_epochs}
            return {fusion: [network(fusion=fusion, **unstopped)] for fusion in ("attention", *POOLINGS)}
        changes = [(option, value) for option, values in self.ablations.items() for value in values]
        changed = {f"{option}={value:g}": [network(**{option: value})] for option, value in changes}
        return {"preset": [network()], **changed}

    def _factorisations(self, kind: str) -> list[Fit]:
        grid = GRIDS[kind][1] | {name: [value] for name, value in self.smaller.get(kind, {}).items()}
        return [Fit(kind, settings) for settings in ParameterGrid(grid)]


QUICK = Plan(
    sets=("made",),
    figure_sets=("made",),
    runs=2,
    rates=(0.03,),
    curve_epochs=2,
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
