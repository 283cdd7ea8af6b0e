"""Averages of the views whose weights do not depend on their values."""

from typing import Any

from keras import ops

from samv_keras.layers.fusions.base import Fusion
from samv_keras.masking import Shape, Tensor, masked_softmax, view_mask, zero_masked
from samv_keras.saving import saveable


@saveable
class MeanFusion(Fusion):
    """The mean of the present views, as one row."""

    def call(self, inputs: Tensor, mask: Tensor | None = None, return_attention_scores: bool = False) -> Any:
        present = view_mask(inputs, mask)
        weights = masked_softmax(self._scores(ops.zeros_like(present, dtype=inputs.dtype)), present)
        weights = ops.cast(ops.expand_dims(weights, 1), inputs.dtype)
        fused = ops.matmul(weights, zero_masked(inputs, mask))
        return (fused, weights) if return_attention_scores else fused

    def _scores(self, zeros: Tensor) -> Tensor:
        return zeros


@saveable
class WeightedSumFusion(MeanFusion):
    """One learned score a view, the same for every sample, through a softmax over the present views."""

    def build(self, input_shape: Shape) -> None:
        self.view_scores = self.add_weight(name="view_scores", shape=(input_shape[1],), initializer="zeros")

    def _scores(self, zeros: Tensor) -> Tensor:
        return zeros + self.view_scores
