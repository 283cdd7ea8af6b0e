"""Which encoder each view gets. docs/views.md has the contract of a user's own."""

import warnings
from typing import Any

import keras

from samv_data.errors import InputError
from samv_data.schema import Schema, ViewSchema
from samv_keras.layers.encoder import ViewEncoder
from samv_keras.layers.image_encoder import ImageEncoder
from samv_keras.layers.own_encoder import OwnEncoder
from samv_keras.layers.sequence_encoder import SequenceEncoder
from samv_keras.masking import Tensor
from samv_keras.model.config import Config
from samv_keras.model.plugins import copied_model


def dense_views(schema: Schema, config: Config) -> list[str]:
    """The tables with the paper's encoder. Only they have an autoencoder, and only they are read by the teacher."""
    chosen = config.per_view("encoder", schema.names)
    return [view.name for view in schema.views if view.kind == "table" and isinstance(chosen[view.name], str)]


def encode(view: ViewSchema, chosen: Any, units: Any, config: Config, scaled: Tensor, filled: Tensor) -> Tensor:
    """The view's code (batch, width), from the two outputs of its scaling."""
    name = f"{view.input}_encoder"
    if not isinstance(chosen, str):
        own = OwnEncoder(copied_model(chosen), units[-1], config.dropout, view.vocabulary, name=name)
        own.build_after(_features_shape(own, view, scaled, filled))
        return own(scaled, filled)
    if view.kind == "table":
        return ViewEncoder(units, config.dropout, config.linear_path, name=name)(scaled)
    shared = {option: getattr(config, option) for option in ("dropout", "linear_path", "penalty")}
    shared |= {"units": units, "transformer": chosen == "transformer", "name": name}
    encoder = ImageEncoder(**shared) if view.kind == "image" else SequenceEncoder(view.steps, view.vocabulary, **shared)
    return encoder(scaled, filled)


def _features_shape(own: OwnEncoder, view: ViewSchema, scaled: Tensor, filled: Tensor) -> tuple[Any, ...]:
    given = "token ids (batch, steps)" if view.kind == "tokens" else scaled.shape
    declared = getattr(own.model, "input_shape", None)
    if view.steps and isinstance(declared, tuple) and any(declared[1:2]):
        raise InputError(
            f"The encoder of view {view.name!r} takes only {declared[1]} steps. Give its Input None as the steps, or"
            " flatten the view into a table."
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # Training warns again of any that matter.
            found = own.features(scaled, filled)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"The encoder of view {view.name!r} must take {given}, but fails on that: {error}") from error
    if not isinstance(found, keras.KerasTensor) or len(found.shape) != 2 or found.shape[1] is None:
        received = getattr(found, "shape", "several outputs")
        raise InputError(
            f"The encoder of view {view.name!r} must return (batch, features), but returns {received}. End it with a"
            " global pooling or Flatten."
        )
    return found.shape
