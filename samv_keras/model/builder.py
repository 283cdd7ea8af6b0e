"""build_model: from training rows to a compiled model."""

import random
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from samv_keras.data.dataset import MultiViewData, labelled, schema_of, stored_views
from samv_keras.data.schema import Schema
from samv_keras.data.statistics import ColumnStatistics
from samv_keras.errors import InputError, listed
from samv_keras.layers.scaling import scaling_for
from samv_keras.model.config import Config
from samv_keras.model.model import SAMVModel
from samv_keras.model.network import dtype_policy
from samv_keras.model.rows import in_memory
from samv_keras.model.schedules import make_optimizer
from samv_keras.model.selection import best_columns
from samv_keras.model.streams import survey_stream


def build_model(train: Any, preset: str | None = None, **options: Any) -> SAMVModel:
    """A compiled, untrained SAMVDPC with one named input a view, and its scaling adapted to `train`.

    Args:
        train: The training rows: a MultiViewData, or a finite tf.data.Dataset of (dict of views, labels).
        preset: "paper", or a row of the paper's Table 2 such as "bbc". With none, the default network.
        options: Any of those in docs/model.md, such as `encoder_units`, `attention_units`, `hops`, `penalty`,
            `fusion`, `learning_rate`, `schedule` and `seed`. They override the preset.
    """
    config = Config.of(preset, **options)
    if isinstance(train, MultiViewData):
        train = labelled(train)
    schema, statistics, y = _survey(train) if in_memory(train) else survey_stream(train)
    schema.task.check_learnable(y)
    schema.task.check_options(config.class_weight, config.threshold)
    if never := [name for name, found in statistics.items() if not found.count.any()]:
        raise InputError(f"The view {listed(never)} is absent from every training row. Leave it out.")
    config = _resolve(config, schema, statistics)
    with dtype_policy(config.precision):
        model = SAMVModel(schema, config)
    for name, most in config.per_view("select_features", schema.names).items():
        model.scaling_of(name).adapt(statistics[name], most and best_columns(train, name, statistics[name], most))
    model.network.last.adapt(y)
    model.compile(optimizer_of(config), model.task.loss(), metrics=list(model.task.keras_metrics))
    return model


def optimizer_of(config: Config) -> keras.optimizers.Optimizer:
    shape = {name: getattr(config, name) for name in ("decay_epochs", "decay_rate", "warmup_epochs", "plateau_epochs")}
    return make_optimizer(config.schedule, config.learning_rate, **shape)


def _survey(train: Any) -> tuple[Schema, dict[str, ColumnStatistics], np.ndarray]:
    if not isinstance(train, MultiViewData):
        raise InputError(f"Expected samv.MultiViewData(views, labels), but received a {type(train).__name__}.")
    assert train.y is not None
    views = stored_views(train)
    for name, view in views.items():
        if view.values.ndim != 2:
            raise InputError(f"View {name!r} has shape {view.values.shape}. Flatten it to (samples, columns).")
    statistics = {name: ColumnStatistics(view.width, roots=True).update(view) for name, view in views.items()}
    return schema_of(train), statistics, train.y


def _resolve(config: Config, schema: Schema, statistics: dict[str, ColumnStatistics]) -> Config:
    """Settles all that depends on the data or on chance, so that the stored config alone gives this network."""
    scaling = config.per_view("scaling", schema.names)
    for view in schema.views:
        if scaling[view.name] == "auto":
            scaling[view.name] = scaling_for(statistics[view.name], bool(view.categories))
    # Drawn from Python's `random`, so that keras.utils.set_random_seed reproduces a run too.
    seed = random.randrange(2**31) if config.seed is None else config.seed
    metric = schema.task.metric(config.metric)
    return replace(config, scaling=scaling, hops=config.hops or len(schema.views), seed=seed, metric=metric)
