"""train: from data to a run folder."""

import json
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from samv_keras.data.dataset import PARTS, MultiViewData, digest, labelled, split_positions
from samv_keras.data.labels import UNLABELLED
from samv_keras.data.readers import load_views
from samv_keras.errors import InputError
from samv_keras.files import PathLike, new_folder
from samv_keras.model.builder import build_model
from samv_keras.model.config import Config
from samv_keras.model.task import Classification
from samv_keras.runs.run import FORMAT_VERSION, HISTORY, METRICS, MODEL, RECORD, SPLIT, Run
from samv_keras.runs.tables import write_csv
from samv_keras.training.calibration import calibrate
from samv_keras.training.metrics import score
from samv_keras.training.recipe import Progress, run_recipe

SHARES = {"train": 0.6, "validation": 0.2, "test": 0.2}
LIBRARIES = ("samv-keras", "keras", "tensorflow", "jax", "numpy", "scikit-learn")


def train(
    data: Any, out: PathLike, preset: str | None = None, *, progress: Progress | None = None, **options: Any
) -> Run:
    """Splits, runs the recipe or the preset's steps, scores the test rows once, and writes a run folder.

    Ctrl-C ends training, and the run is written with the best epoch so far and `metrics["interrupted"]`.

    Args:
        data: A MultiViewData, or a path for `load_views`. Its own split is kept; otherwise it is split 60/20/20.
        out: A new or empty folder. It appears whole or not at all.
        preset: As in `build_model`.
        progress: Called as `progress(stage, epochs_done, most_epochs, logs)`.
        options: As in `build_model`. `seed`, which is 0 unless given, also draws the split.
    """
    options = with_seed(options)
    seed = Config.of(preset, **options).seed
    with new_folder(out) as folder:
        data = data if isinstance(data, MultiViewData) else load_views(data)
        part = assign_parts(data, seed)
        parts = {name: data[part == name] for name in PARTS if (part == name).any()}
        model = build_model(parts["train"], preset, **options)
        history, ending = run_recipe(model, parts["train"], parts["validation"], progress)
        if model.config.calibration:
            calibrate(model, parts["validation"])
        metrics = {name: score(model, rows) for name, rows in parts.items()} | ending
        config = model.get_config()
        record = {
            "format_version": FORMAT_VERSION,
            "preset": preset,
            "options": json.loads(config["options"])
            | {name: own["class_name"] for name, own in config["own_layers"].items()},
            "source": data.source and data.source.to_dict(),
            "digest": digest(data),
            "versions": _versions(),
        }
        model.save(folder / MODEL)
        write_csv(pd.DataFrame(history), folder / HISTORY)
        write_csv(pd.DataFrame({"id": data.ids, "part": part}), folder / SPLIT)
        for name, content in ((METRICS, metrics), (RECORD, record)):
            (folder / name).write_text(json.dumps(content, indent=2) + "\n")
    run = Run(Path(out), metrics, record)
    vars(run)["model"] = model  # Fills the cached property.
    return run


def with_seed(options: dict[str, Any]) -> dict[str, Any]:
    """A run can be repeated, so its seed is never drawn."""
    return options | {"seed": 0 if options.get("seed") is None else options["seed"]}


def assign_parts(data: MultiViewData, seed: int | None) -> np.ndarray:
    """Each row's part. What a given split lacks is drawn from its training rows."""
    known = labelled(data)
    assert data.y is not None and known.y is not None
    Classification(data.classes).check_learnable(np.bincount(known.y, minlength=len(data.classes)))
    given = np.full(len(data), "train") if data.parts is None else data.parts
    part = np.where(data.y == UNLABELLED, "unlabelled", given).astype(object)
    pool = np.flatnonzero(part == "train")
    if not len(pool):
        raise InputError("The given split has no labelled training row. Correct it, or pass --split none.")
    drawn = ["train", *(name for name in PARTS[1:] if not (part == name).any())]
    if len(drawn) > 1:
        shares = np.array([SHARES[name] for name in drawn])
        for name, rows in zip(drawn, split_positions(data[pool], list(shares / shares.sum()), seed), strict=True):
            part[pool[rows]] = name
    return part


def _versions() -> dict[str, str]:
    return {name: found.version for name in LIBRARIES for found in metadata.distributions(name=name)}
