"""What is run: for each job, its methods, and the settings that each method's validation rows choose among."""

from dataclasses import dataclass, field
from typing import Any

from sklearn.model_selection import ParameterGrid

import samv_keras as samv
from benchmarks.reproduction.published import GRIDS, SETS

JOBS = ("table", "curves", "ablations")
POOLINGS = ("max", "mean", "weighted_sum")
CURVE_EPOCHS = {"leaves": 100, "bbc": 20, "texas": 100}
ABLATION_SETS = ("leaves", "texas")
ABLATIONS: dict[str, tuple[float, ...]] = {
    "penalty": (0, 1e-4, 1e-3, 1e-2, 0.1, 1),
    "hops": (1, 2, 3, 4, 8),
    "attention_units": (10, 30, 100, 300, 1000),
    "pretrain_epochs": (0,),
    "learning_rate": (1e-4, 1e-5),
}

Settings = dict[str, Any]  # Keyword arguments, each of its own type.


@dataclass(frozen=True)
class Candidate:
    """`kind` is "network", "pipeline" or the name of a factorisation. `settings` are its estimator's arguments."""

    kind: str
    settings: Settings


Methods = dict[str, list[Candidate]]  # For each method, the candidates that its validation rows choose among.


class Preset:
    """One preset of the network on one set, and the networks that differ from it in a few options."""

    def __init__(self, name: str, data: samv.MultiViewData, overrides: Settings) -> None:
        self.config = samv.build_model(data, name, **overrides).config
        # Pre-training keeps the preset's rate, whatever the rate that training starts at.
        self.settings: Settings = {"preset": name, **overrides, "pretrain_learning_rate": self.config.learning_rate}

    def network(self, **options: str | float) -> Candidate:
        """An option that repeats the preset is left out, so that two ways of asking for one network share its fits."""
        changes = {name: value for name, value in options.items() if value != getattr(self.config, name)}
        return Candidate("network", self.settings | changes)


@dataclass(frozen=True)
class Plan:
    """The experiment's size. The defaults are the paper's.

    Attributes:
        rates: The starting rates that the table's networks choose among.
        curve_epochs: The sets of Figure 2, and the length of each one's curves.
        ablations: The values that each option takes in turn, on the `ablation_sets`.
        overrides: For a kind of candidate, settings that replace its usual ones.
        presets: The preset of each set that has none of its own name.
    """

    sets: tuple[str, ...] = SETS
    runs: int = 10
    rates: tuple[float, ...] = (1e-3,)
    curve_epochs: dict[str, int] = field(default_factory=CURVE_EPOCHS.copy)
    ablation_sets: tuple[str, ...] = ABLATION_SETS
    ablations: dict[str, tuple[float, ...]] = field(default_factory=ABLATIONS.copy)
    overrides: dict[str, Settings] = field(default_factory=dict)
    presets: dict[str, str] = field(default_factory=dict)

    def methods(self, job: str, name: str, data: samv.MultiViewData) -> Methods:
        """Those of one job on the set `name`. There are none if the job leaves that set out."""
        sets_of_job = {"table": self.sets, "curves": self.curve_epochs, "ablations": self.ablation_sets}[job]
        if name not in sets_of_job:
            return {}
        preset = Preset(self.presets.get(name, name), data, self.overrides.get("network", {}))
        if job == "table":
            return self._table(preset, n_views=len(data.views))
        if job == "curves":
            return self._curves(preset, self.curve_epochs[name])
        return self._ablations(preset)

    def _table(self, preset: Preset, n_views: int) -> Methods:
        methods: Methods = {}
        for fusion in ("attention", *POOLINGS, "concat"):
            methods[fusion] = [preset.network(fusion=fusion, learning_rate=rate) for rate in self.rates]
        methods["hop_a_view"] = [preset.network(hops=n_views, learning_rate=rate) for rate in self.rates]
        methods["defaults"] = [Candidate("network", self.overrides.get("network", {}))]
        methods["pipeline"] = [Candidate("pipeline", {})]
        for kind, grid in GRIDS.items():
            fixed = {option: [value] for option, value in self.overrides.get(kind, {}).items()}
            methods[kind] = [Candidate(kind, settings) for settings in ParameterGrid(grid | fixed)]
        return methods

    def _curves(self, preset: Preset, epochs: int) -> Methods:
        # No fit stops within its patience, so a curve that is no longer than that is the start of the table's fit.
        no_early_stop = {"epochs": epochs, "patience": epochs} if epochs > preset.config.patience else {}
        return {fusion: [preset.network(fusion=fusion, **no_early_stop)] for fusion in ("attention", *POOLINGS)}

    def _ablations(self, preset: Preset) -> Methods:
        methods = {"preset": [preset.network()]}
        for option, values in self.ablations.items():
            for value in values:
                methods[f"{option}={value:g}"] = [preset.network(**{option: value})]
        return methods


QUICK = Plan(
    sets=("synthetic",),
    runs=2,
    rates=(0.03,),
    curve_epochs={"synthetic": 2},
    ablation_sets=("synthetic",),
    ablations={"penalty": (0, 1), "pretrain_epochs": (1,)},
    overrides={
        "network": {
            "encoder_units": 8,
            "attention_units": 4,
            "head_units": 8,
            "batch_size": 32,
            "learning_rate": 0.03,
            "penalty": 1,
            "pretrain_epochs": 0,
            "distill_epochs": 0,
            "epochs": 2,
            "patience": 2,
        },
        "mvnmf": {"rounds": 2, "max_iter": 10},
        "multinmf": {"rounds": 2, "max_iter": 10},
        "mvcc": {"n_init": 1, "max_iter": 10, "consensus_weight": 100, "evenness": 500},
        "after_dics": {"max_iter": 10, "overlap_weight": 0.01},
    },
    presets={"synthetic": "paper"},
)
