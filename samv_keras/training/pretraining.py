"""Pre-training: each encoder starts as the first half of an autoencoder of its view."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.callbacks import Callback, History

from samv_data import checks
from samv_data.errors import InputError
from samv_keras.layers.encoder import ViewEncoder
from samv_keras.masking import Tensor, batch_mean
from samv_keras.model.config import OPTIONS, Config
from samv_keras.model.encoders import dense_views
from samv_keras.model.fitting import fit_model
from samv_keras.model.fitting.replicas import strategy_scope, with_replica_share
from samv_keras.model.model import SAMVModel, Verbosity, check_model
from samv_keras.model.rows import InMemory, Stream
from samv_keras.model.scopes import seeded
from samv_keras.model.streams import input_rows_or_stream

DEFAULT_EPOCHS = 10


class Autoencoders(keras.Model):
    """The model's own scalings and encoders, each with a mirrored decoder and a linear output.

    They share no weight, so training them side by side is training each alone, for one compilation.
    """

    def __init__(self, model: SAMVModel) -> None:
        super().__init__(name="autoencoders", dtype=model.compute_policy, autocast=False)
        self.view_names = dense_views(model.schema.views, model.config)
        self.scalings = [model.scaling_of(name) for name in self.view_names]
        self.encoders = [model.encoder_of(name) for name in self.view_names]
        self.decoders = [_mirrored_decoder(encoder, model.compute_policy) for encoder in self.encoders]
        self.built = True

    def call(self, inputs: dict[str, Tensor], training: bool | None = None) -> Tensor:
        """Each sample's squared error, summed over the columns of the views that it has."""
        errors: Tensor = ops.zeros(())
        for index, name in enumerate(self.view_names):
            scaled, is_present = self.scalings[index](inputs[name])
            x = self.encoders[index](scaled, training=training)
            for layer in self.decoders[index]:
                x = layer(x)
            errors += ops.sum(ops.square(ops.cast(x, "float32") - scaled), axis=1) * ops.cast(is_present, "float32")
        self.add_loss(batch_mean(errors))
        return errors

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Tensor:
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        return with_replica_share(self, loss, ops.shape(y_pred)[0])


def _mirrored_decoder(encoder: ViewEncoder, policy: str) -> list[keras.layers.Layer]:
    input_width = encoder.dense_layers[0].kernel.shape[1]
    widths = [*reversed(encoder.units), input_width]
    layers = []
    for number in range(1, len(widths)):
        activation = "relu" if number < len(widths) - 1 else None
        layer = keras.layers.Dense(widths[number], activation, dtype=policy, name=f"{encoder.name}_mirror_{number}")
        layer.build((None, widths[number - 1]))
        layers.append(layer)
    return layers


def pretrain_encoders(
    model: SAMVModel,
    train: InMemory | Stream,
    epochs: int | None = None,
    verbose: Verbosity = 0,
    callbacks: Sequence[Callback] | None = None,
) -> History:
    """Trains each of the model's encoders, in place, as the first half of an autoencoder of its scaled view.

    No label is read, absent views are left out, and the model's optimizer is not touched. The encoders of sequences
    and images, and your own, stay as they are.

    Args:
        model: A model from `build_model`.
        train: The training rows, in any form that `fit` takes.
        epochs: By default the model's `pretrain_epochs`, or 10 if that is 0.
        verbose: As in `fit`.
        callbacks: As in `fit`.

    Returns:
        A History whose "loss" is a sample's squared error, summed over columns and views.

    Example:
        model = samv.build_model(train, preset="paper")
        samv.pretrain_encoders(model, train)
        model.fit(train, epochs=20)
    """
    config = check_model(model).config
    if not dense_views(model.schema.views, config):
        raise InputError("Only tables with the dense encoder have an autoencoder, and this model has none. Use fit.")
    if epochs is None:
        epochs = config.pretrain_epochs or DEFAULT_EPOCHS
    epochs = checks.integer("epochs", epochs, minimum=0)
    rows = input_rows_or_stream(model.schema, train)
    learning_rate, batch_size = learning_rate_and_batch_size(config)
    model.clear_calibration()
    with seeded((config.seed or 0) + 1), strategy_scope(model):
        autoencoders = Autoencoders(model)
        autoencoders.compile(keras.optimizers.Adam(learning_rate, name="adam"))
    return fit_model(
        autoencoders,
        rows,
        batch_size=batch_size,
        epochs=epochs,
        seed=config.seed,
        verbose=verbose,
        callbacks=list(callbacks or []),
    )


def learning_rate_and_batch_size(config: Config) -> tuple[float, int]:
    """Those of pre-training."""
    return config.pretrain_learning_rate or config.learning_rate, config.pretrain_batch_size or config.batch_size


class PretrainingCache:
    """Lets the trials of a search share pre-training. One cache belongs to one set of training rows.

    Only the latest result is kept, so that a long search does not grow.
    """

    def __init__(self) -> None:
        self._key: object = None
        self._values: list[np.ndarray] = []

    def pretrain(
        self, model: SAMVModel, train: InMemory | Stream, callbacks: Sequence[Callback] = (), verbose: Verbosity = 0
    ) -> None:
        """As `pretrain_encoders`, unless the result is here already."""
        config = model.config
        views = dense_views(model.schema.views, config)
        options = [getattr(config, name) for name, option in OPTIONS.items() if option.shapes_pretraining]
        key = (views, options, learning_rate_and_batch_size(config))
        # Not only the weights: dropout's random state is among the variables.
        variables = [variable for name in views for variable in model.encoder_of(name).variables]
        if key == self._key:
            for variable, value in zip(variables, self._values, strict=True):
                variable.assign(value)
        else:
            pretrain_encoders(model, train, verbose=verbose, callbacks=callbacks)
            self._key, self._values = key, [variable.numpy() for variable in variables]
