"""Averages of the views whose weights do not depend on their values."""

from keras import ops

from samv_keras.layers.fusions.base import Fusion
from samv_keras.masking import Shape, Tensor, mask_or_ones, masked_softmax, zero_masked
from samv_keras.saving import saveable


@saveable
class MeanFusion(Fusion):
    """The mean of the present views, as one row."""

    def call(
        self, inputs: Tensor, mask: Tensor | None = None, return_attention_scores: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        present = mask_or_ones(inputs, mask)
        weights = masked_softmax(self._scores(present), present)
        weights = ops.cast(ops.expand_dims(weights, 1), inputs.dtype)
        fused = ops.matmul(weights, zero_masked(inputs, mask))
        return (fused, weights) if return_attention_scores else fused

    def _scores(self, present: Tensor) -> Tensor:
        """The scores (batch, views) whose softmax weighs the views. Equal scores give the mean."""
        return ops.zeros_like(present, dtype=self.compute_dtype)


@saveable
class WeightedSumFusion(MeanFusion):
    """One learned score a view, the same for every sample, through a softmax over the present views."""

    def build(self, input_shape: Shape) -> None:
        self.view_scores = self.add_weight(name="view_scores", shape=(input_shape[1],), initializer="zeros")

    def _scores(self, present: Tensor) -> Tensor:
        return super()._scores(present) + self.view_scores
