"""Several hops of self-attention across views."""

from typing import Any

import keras
from keras import ops

from samv_data import checks
from samv_data.errors import InputError
from samv_keras.attention.scores import project
from samv_keras.layers.fusions.base import Fusion
from samv_keras.masking import Shape, Tensor, batch_mean, masked_softmax, view_mask, zero_masked
from samv_keras.saving import saveable


@saveable
class StructuredSelfAttention(Fusion):
    """The self-attention of SAMVDPC (Liu, Ding, Lu and Luo), after Lin et al. (2017).

        A = softmax over views of W_s2 tanh(W_s1 Z')        M = A Z

    It adds `penalty` times the batch mean of the squared Frobenius norm of A A' - I to the loss, which pushes
    the hops toward different views. With r hops and V present views, r > V, that norm cannot fall below
    (r - V) + (r / V - 1)^2. A sample with no view adds nothing.

    Takes Z (batch, views, width) and a mask (batch, views). Returns M (batch, hops, width) and, with
    `return_attention_scores=True`, A (batch, hops, views). The weights `w_s1` (width, attention_units) and
    `w_s2` (attention_units, hops) are the formula's, transposed as Keras stores kernels.

    Args:
        attention_units: The paper's d_s.
        hops: The paper's d_c. By default the number of views.
        penalty: The paper's lambda.

    Example:
        >>> m, a = StructuredSelfAttention(300, hops=2)(keras.Input((4, 16)), return_attention_scores=True)
        >>> m.shape, a.shape
        ((None, 2, 16), (None, 2, 4))
    """

    def __init__(
        self, attention_units: int = 300, hops: int | None = None, penalty: float = 1e-4, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.attention_units = checks.integer("attention_units", attention_units)
        self.hops = None if hops is None else checks.integer("hops", hops)
        self.penalty = checks.number("penalty", penalty)

    def build(self, input_shape: Shape) -> None:
        _, views, width = input_shape
        self.hops = self.hops or views
        if self.hops is None:
            raise InputError(f"Pass hops: the number of views is not fixed in the input shape {input_shape}.")
        # Not zeros: uniform attention is a stationary point of the penalty.
        self._starts = first, second = keras.initializers.GlorotUniform(), keras.initializers.GlorotUniform()
        self.w_s1 = self.add_weight(name="w_s1", shape=(width, self.attention_units), initializer=first)
        self.w_s2 = self.add_weight(name="w_s2", shape=(self.attention_units, self.hops), initializer=second)

    def call(self, inputs: Tensor, mask: Tensor | None = None, return_attention_scores: bool = False) -> Any:
        z, mask = zero_masked(inputs, mask), view_mask(inputs, mask)
        scores = project(ops.tanh(project(z, self.w_s1)), self.w_s2)
        weights = masked_softmax(ops.swapaxes(scores, 1, 2), ops.expand_dims(mask, 1))
        if self.penalty:
            self.add_loss(self.penalty * self._overlap(weights, mask))
        weights = ops.cast(weights, z.dtype)
        fused = ops.matmul(weights, z)
        return (fused, weights) if return_attention_scores else fused

    def _overlap(self, weights: Tensor, mask: Tensor) -> Tensor:
        excess = ops.matmul(weights, ops.swapaxes(weights, 1, 2)) - ops.eye(self.hops, dtype="float32")
        return batch_mean(ops.sum(ops.square(excess), axis=(1, 2)) * ops.cast(ops.any(mask, axis=1), "float32"))

    def get_config(self) -> dict[str, Any]:
        own = {"attention_units": self.attention_units, "hops": self.hops, "penalty": self.penalty}
        return {**super().get_config(), **own}


def narrow(layer: StructuredSelfAttention, attention_units: int) -> None:
    """Starts the layer as a narrower one would start. It then trains as that one: a unit of zeros has no gradient."""
    (first, second), spare = layer._starts, layer.attention_units - attention_units
    layer.w_s1.assign(ops.pad(first((layer.w_s1.shape[0], attention_units)), ((0, 0), (0, spare))))
    layer.w_s2.assign(ops.pad(second((attention_units, layer.hops)), ((0, spare), (0, 0))))
