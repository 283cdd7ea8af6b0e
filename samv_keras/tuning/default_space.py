"""What a search varies unless it is told otherwise."""

from samv_keras.model.binning import FINE_BINS, views_for_fine_bins
from samv_keras.model.config import Config
from samv_keras.model.plan import ModelPlan
from samv_keras.model.schedules import SCHEDULES
from samv_keras.training.projection import MIN_COLUMNS_FOR_SPARSE_LINEAR
from samv_keras.tuning.space_notation import Entry

FEATURE_COUNTS = (300, 100, 30)


def network_entries(untuned: Config) -> dict[str, Entry]:
    return {
        "attention_units": sorted({32, 64, 128, 300, untuned.attention_units}),
        "batch_size": sorted({max(1, int(untuned.batch_size * factor)) for factor in (0.5, 1, 2, 4)}),
        "schedule": list(SCHEDULES),
        "learning_rate": {"min": 1e-4, "max": 5e-3, "log": True, "step": None},
        "decay_epochs": [10, 30, 100],
        "decay_rate": [0.1, 0.5],
        "warmup_epochs": [0, 2, 5],
        "plateau_epochs": [3, 5, 10],
    }


def teacher_entries(plan: ModelPlan) -> dict[str, Entry]:
    entries: dict[str, Entry] = {
        "kernel_width": [0.7, 1.0, 1.5, 3.0],
        "kernel_whitening": [0.0, 0.3, 0.7],
        "kernel_distance": ["euclidean", "cosine"],
        "kernel_ridge": [None, 0.03, 0.3],
    }
    has_wide_view = any(view.width >= MIN_COLUMNS_FOR_SPARSE_LINEAR for view in plan.schema.views)
    has_bins = any(plan.config.per_view("bins", plan.schema.names).values())
    if has_wide_view and not has_bins:  # Trees are too often the best member to spend trials without them.
        entries["teacher_members"] = ["all", "kernels"]
    return entries


def input_entries(plan: ModelPlan) -> dict[str, Entry]:
    """Only those that change something for these views, with the likeliest gains first."""
    views, names = plan.schema.views, plan.schema.names
    scalings = plan.config.per_view("scaling", names)
    entries: dict[str, Entry] = {}
    if counts := [count for count in FEATURE_COUNTS if count < max(view.width for view in views)]:
        entries["select_features"] = [None, *counts]

    if any(plan.config.per_view("bins", names).values()):
        entries["bins"] = [None, 0]
    elif narrow := views_for_fine_bins(plan.schema, [name for name in names if scalings[name] == "standard"]):
        entries["bins"] = [None, {view.name: FINE_BINS for view in narrow}]

    if set(scalings.values()) != {"standard"}:
        entries["scaling"] = ["auto", "standard"]
    if set(scalings.values()) & {"standard", "log_cpm"}:
        entries["robust_scaling"] = [True, False]
    entries["second_scaling"] = [True, False]
    return entries
