"""build_model: from training rows to a compiled model."""

import random
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from samv_data.dataset import MultiViewData, labelled, schema_of, stored_views, with_views
from samv_data.errors import InputError, quoted
from samv_data.kinds import KINDS, as_kind, refuse_zero_padding
from samv_data.schema import Schema, ViewSchema
from samv_data.statistics import ColumnStatistics
from samv_keras.layers.scaling import SCALINGS, scaling_for
from samv_keras.model.config import Config
from samv_keras.model.model import SAMVModel
from samv_keras.model.network import dtype_policy
from samv_keras.model.plugins import was_restored
from samv_keras.model.rows import in_memory
from samv_keras.model.schedules import make_optimizer
from samv_keras.model.selection import best_columns
from samv_keras.model.streams import survey_stream

POOLED = ("convolutional", "transformer")
# For each kind but the table, its scalings and its encoders. The first of each is the default.
SUITED = {
    "sequence": (("standard", "none"), POOLED),
    "tokens": (("none",), POOLED),
    "image": (("standard", "none"), POOLED),
}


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
        train = _as_asked(labelled(train), config)
    schema, statistics, y = _survey(train) if in_memory(train) else survey_stream(train)
    schema.task.check_learnable(y)
    schema.task.check_options(config.class_weight, config.threshold)
    if never := [name for name, found in statistics.items() if not found.count.any()]:
        raise InputError(f"The view {quoted(never)} is absent from every training row. Leave it out.")
    config = _resolve(config, schema, statistics)
    with dtype_policy(config.precision):
        model = SAMVModel(schema, config)
    for view, most in zip(schema.views, config.per_view("select_features", schema.names).values(), strict=True):
        name, most = view.name, most if view.kind == "table" else None
        model.scaling_of(name).adapt(statistics[name], most and best_columns(train, name, statistics[name], most))
    model.network.last.adapt(y)
    model.compile(optimizer_of(config), model.task.loss(), metrics=list(model.task.keras_metrics))
    return model


def optimizer_of(config: Config) -> keras.optimizers.Optimizer:
    shape = {name: getattr(config, name) for name in ("decay_epochs", "decay_rate", "warmup_epochs", "plateau_epochs")}
    return make_optimizer(config.schedule, config.learning_rate, **shape)


def _as_asked(train: MultiViewData, config: Config) -> MultiViewData:
    views = stored_views(train)
    kinds = config.per_view("view_kind", list(views))
    for name, view in views.items():
        if (view.kind, kinds[name]) == ("table", "tokens"):
            refuse_zero_padding(name, view)
    asked = {name: as_kind(name, view, kinds[name]) for name, view in views.items()}
    return train if asked == views else with_views(train, asked)


def _survey(train: Any) -> tuple[Schema, dict[str, ColumnStatistics], np.ndarray]:
    if not isinstance(train, MultiViewData):
        raise InputError(f"Expected samv.MultiViewData(views, labels), but received a {type(train).__name__}.")
    assert train.y is not None
    views = stored_views(train).items()
    statistics = {name: ColumnStatistics(view.width, view.kind == "table").update(view) for name, view in views}
    return schema_of(train), statistics, train.y


def _resolve(config: Config, schema: Schema, statistics: dict[str, ColumnStatistics]) -> Config:
    """Settles all that depends on the data or on chance, so that the stored config alone gives this network."""
    scaling, encoder = {}, {}
    for view in schema.views:
        suited = scaling_for(statistics[view.name], bool(view.categories))
        scalings, encoders = SUITED.get(view.kind, ((suited, *SCALINGS), ("dense",)))
        scaling[view.name] = _chosen(config, "scaling", view, schema, scalings)
        encoder[view.name] = _chosen(config, "encoder", view, schema, encoders)
        _chosen(config, "view_kind", view, schema, (view.kind,))
        if view.kind != "table":
            _chosen(config, "select_features", view, schema, (None,))
    # Drawn from Python's `random`, so that keras.utils.set_random_seed reproduces a run too.
    seed = random.randrange(2**31) if config.seed is None else config.seed
    metric = schema.task.metric(config.metric)
    hops = config.hops or len(schema.views)
    return replace(config, scaling=scaling, encoder=encoder, hops=hops, seed=seed, metric=metric)


def _chosen(config: Config, option: str, view: ViewSchema, schema: Schema, suited: tuple[Any, ...]) -> Any:
    """A value for all views applies to those that it suits, and the others get the first that suits them."""
    value, given = config.per_view(option, schema.names)[view.name], getattr(config, option)
    if was_restored(value):
        raise InputError(
            f"The encoder of view {view.name!r} is your own, and a saved model does not keep the weights that it"
            f" started from. Pass it again, as encoder={{{view.name!r}: model}}."
        )
    if isinstance(value, keras.Model) or value in suited:
        return value
    if value != "auto" and isinstance(given, Mapping) and view.name in given:
        raise InputError(f"{option}={value!r} does not suit view {view.name!r}, which holds {KINDS[view.kind]}.")
    return suited[0]
