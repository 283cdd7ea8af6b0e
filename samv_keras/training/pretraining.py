"""Each encoder starts from its view's autoencoder."""

from typing import Any

import keras
from keras import ops

from samv_data import checks
from samv_data.errors import InputError
from samv_keras.masking import Tensor, batch_mean
from samv_keras.model.encoders import dense_views
from samv_keras.model.fitting import fit_model
from samv_keras.model.fitting.replicas import strategy_scope, with_replica_share
from samv_keras.model.model import SAMVModel, check_model, clear_calibration
from samv_keras.model.network import seeded
from samv_keras.model.rows import in_memory, input_rows
from samv_keras.model.streams import checked_stream

DEFAULT_EPOCHS = 10


class Autoencoders(keras.Model):
    """The model's own scalings and encoders, each with a mirrored decoder and a linear output.

    They share no weight, so training them side by side is training each alone, for one compilation.
    """

    def __init__(self, model: SAMVModel) -> None:
        policy = model.get_layer("view_stack").dtype_policy
        super().__init__(name="autoencoders", dtype=policy, autocast=False)
        self.view_names = dense_views(model.schema, model.config)
        self.scalings = [model.scaling_of(name) for name in self.view_names]
        self.encoders = [model.encoder_of(name) for name in self.view_names]
        self.decoders = [_decoder(encoder, policy) for encoder in self.encoders]
        self.built = True

    def call(self, inputs: dict[str, Tensor], training: bool | None = None) -> Tensor:
        errors = 0.0
        for name, scaling, encoder, decoder in zip(
            self.view_names, self.scalings, self.encoders, self.decoders, strict=True
        ):
            scaled, present = scaling(inputs[name])
            x = encoder(scaled, training=training)
            for layer in decoder:
                x = layer(x)
            errors += ops.sum(ops.square(ops.cast(x, "float32") - scaled), axis=1) * ops.cast(present, "float32")
        self.add_loss(batch_mean(errors))
        return errors

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Tensor:
        return with_replica_share(
            self, super().compute_loss(x, y, y_pred, sample_weight, training), ops.shape(y_pred)[0]
        )


def _decoder(encoder: keras.layers.Layer, policy: keras.DTypePolicy) -> list[keras.layers.Layer]:
    widths = [*reversed(encoder.units), encoder.dense_layers[0].kernel.shape[1]]
    layers = []
    for number, units in enumerate(widths[1:], 1):
        activation = "relu" if number < len(encoder.units) else None
        layers.append(keras.layers.Dense(units, activation, dtype=policy, name=f"{encoder.name}_mirror_{number}"))
        layers[-1].build((None, widths[number - 1]))
    return layers


def pretrain_encoders(
    model: SAMVModel, train: Any, epochs: int | None = None, verbose: Any = 0, callbacks: Any = None
) -> keras.callbacks.History:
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
    """
    config = check_model(model).config
    if not dense_views(model.schema, config):
        raise InputError("Only tables with the dense encoder have an autoencoder, and this model has none. Use fit.")
    epochs = (
        (config.pretrain_epochs or DEFAULT_EPOCHS) if epochs is None else checks.integer("epochs", epochs, minimum=0)
    )
    rows = input_rows(model.schema, train) if in_memory(train) else checked_stream(model.schema, train)
    clear_calibration(model)
    with seeded((config.seed or 0) + 1), strategy_scope(model):
        autoencoders = Autoencoders(model)
        autoencoders.compile(keras.optimizers.Adam(config.pretrain_learning_rate or config.learning_rate))
    batch_size = config.pretrain_batch_size or config.batch_size
    settings = {"batch_size": batch_size, "seed": config.seed, "epochs": epochs, "verbose": verbose}
    return fit_model(autoencoders, rows, callbacks=list(callbacks or []), **settings)


def pretrain_or_recall(model: SAMVModel, train: Any, memory: dict[str, Any], callbacks: Any = None) -> None:
    """`pretrain_encoders`, unless `memory`, which belongs to these rows, holds the result already.

    Only the latest result is kept, so that a long search does not grow.
    """
    config = model.config
    encoders = [model.encoder_of(name) for name in dense_views(model.schema, config)]
    key = (
        [encoder.name for encoder in encoders],
        (config.encoder_units, config.scaling, config.select_features, config.second_scaling, config.linear_path),
        (config.dropout, config.precision, config.pretrain_epochs),
        (config.pretrain_learning_rate or config.learning_rate, config.pretrain_batch_size or config.batch_size),
    )
    variables = [variable for encoder in encoders for variable in encoder.variables]  # With dropout's random state.
    known, values = memory.get("encoders", (None, None))
    if known == key:
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
    else:
        pretrain_encoders(model, train, callbacks=callbacks)
        memory["encoders"] = key, [variable.numpy() for variable in variables]
