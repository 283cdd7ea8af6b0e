"""A user's model as the encoder of a view."""

import inspect
from typing import Any

import keras
from keras import ops

from samv_keras.layers.dropout import HashedDropout
from samv_keras.layers.sequence_encoder import token_ids
from samv_keras.masking import Shape, Tensor


class OwnEncoder(keras.layers.Layer):
    """Calls `model` on the scaled view, and maps its (batch, any width) to the `units` that all views end in.

    Tokens reach it as ids (batch, steps). A sequence's mask reaches it if its `call` takes one.
    """

    def __init__(self, model: keras.Model, units: int, dropout: float, vocabulary: int | None, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.model, self.vocabulary = model, vocabulary
        self.dense = keras.layers.Dense(units, dtype=self.dtype_policy, name="dense")
        self.drop = HashedDropout(dropout, dtype=self.dtype_policy, name="dropout")

    def features(self, inputs: Tensor, filled: Tensor, training: bool | None = None) -> Tensor:
        if self.vocabulary is not None:
            return self.model(token_ids(inputs, filled, self.vocabulary), training=training)
        masked = len(inputs.shape) == 3 and "mask" in inspect.signature(self.model.call).parameters
        return self.model(inputs, training=training, **({"mask": filled} if masked else {}))

    def build_after(self, features_shape: Shape) -> None:
        self.dense.build(features_shape)
        self.built = True

    def call(self, inputs: Tensor, filled: Tensor, training: bool | None = None) -> Tensor:
        if len(inputs.shape) == 3:
            # An absent sequence gets one step, since a mean over none is NaN, in the gradient too.
            first = ops.equal(ops.arange(ops.shape(filled)[1]), 0)
            filled = filled | (first & ~ops.any(filled, axis=1, keepdims=True))
        return self.dense(self.drop(self.features(inputs, filled, training), training=training))

    def compute_output_spec(self, inputs: Tensor, filled: Tensor, training: bool | None = None) -> Tensor:
        return keras.KerasTensor((inputs.shape[0], self.dense.units), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        """Only compared, never loaded: the whole model is rebuilt from its options."""
        return {"name": self.name, "dtype": self.dtype_policy.name, "vocabulary": self.vocabulary}
