"""A user's model as the encoder of a view."""

import inspect
import warnings
from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from samv_keras.layers.dropout import HashedDropout
from samv_keras.layers.sequence_encoder import token_ids
from samv_keras.masking import Shape, Tensor
from samv_keras.saving import saveable


@saveable
class OwnEncoder(keras.layers.Layer):
    """Calls a user's model on the scaled view, and maps its output to the width that all views end in.

    Args:
        model: Returns (batch, any width). Tokens reach it as ids (batch, steps). A sequence's mask reaches it if its
            `call` takes one.
        units: The width of the view's code.
        dropout: The share of the model's outputs that is dropped in training.
        vocabulary: For tokens, the number of known ones.

    Call arguments:
        inputs: The scaled view (batch, ..., channels).
        filled: (batch, ...), False for padding and for missing steps or pixels.
        training: Passed on to the model and the dropout.

    Returns:
        The view's code (batch, units).
    """

    def __init__(self, model: keras.Model, units: int, dropout: float, vocabulary: int | None, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.model = model
        self.vocabulary = vocabulary
        self.dense = keras.layers.Dense(units, dtype=self.dtype_policy, name="dense")
        self.drop = HashedDropout(dropout, dtype=self.dtype_policy, name="dropout")

    def features(self, inputs: Tensor, filled: Tensor, training: bool | None = None) -> Tensor:
        """The output of the user's model, for the arguments of `call`."""
        if self.vocabulary is not None:
            return self.model(token_ids(inputs, filled, self.vocabulary), training=training)
        if _is_sequence(inputs) and "mask" in inspect.signature(self.model.call).parameters:
            return self.model(inputs, training=training, mask=filled)
        return self.model(inputs, training=training)

    def build(self, inputs_shape: Shape, filled_shape: Shape) -> None:
        with warnings.catch_warnings(action="ignore"):  # Training warns again of any that matter.
            features = self.features(keras.KerasTensor(inputs_shape), keras.KerasTensor(filled_shape, "bool"))
        self.dense.build(features.shape)

    def call(self, inputs: Tensor, filled: Tensor, training: bool | None = None) -> Tensor:
        if _is_sequence(inputs):
            # An absent sequence gets one step, since a mean over none is NaN, in the gradient too.
            is_first_step = ops.equal(ops.arange(ops.shape(filled)[1]), 0)
            is_absent = ~ops.any(filled, axis=1, keepdims=True)
            filled = filled | (is_first_step & is_absent)
        features = self.features(inputs, filled, training)
        return self.dense(self.drop(features, training=training))

    def compute_output_spec(self, inputs: Tensor, filled: Tensor, training: bool | None = None) -> Tensor:
        return keras.KerasTensor((inputs.shape[0], self.dense.units), self.compute_dtype)

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "model": keras.saving.serialize_keras_object(self.model),
            "units": self.dense.units,
            "dropout": self.drop.rate,
            "vocabulary": self.vocabulary,
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "OwnEncoder":
        return cls(**{**config, "model": keras.saving.deserialize_keras_object(config["model"])})


def _is_sequence(inputs: Tensor) -> bool:
    return len(inputs.shape) == 3
