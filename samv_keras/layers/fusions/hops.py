"""Hops that score the views as self-attention does, and differ in how scores become weights."""

from typing import Any

from keras import ops

from samv_data import checks
from samv_keras.attention.distributions import Distribution
from samv_keras.layers.fusions.attention import hop_scores
from samv_keras.layers.fusions.base import Fusion
from samv_keras.masking import Shape, Tensor, fixed_size, mask_or_ones, zero_masked


class HopFusion(Fusion):
    """The rows A Z, where A is a distribution's weights for the scores W_s2 tanh(W_s1 Z') + B.

    B is a learned bias for each hop and view. A subclass provides `make_distribution`.

    Args:
        attention_units: The width of the hidden layer that scores the views.
        hops: The number of rows of A. By default the number of views.
    """

    def __init__(self, attention_units: int = 64, hops: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.attention_units = checks.integer("attention_units", attention_units)
        self.hops = None if hops is None else checks.integer("hops", hops)

    def make_distribution(self) -> Distribution:
        """The layer that turns the scores (batch, hops, views) into weights."""
        raise NotImplementedError

    def build(self, input_shape: Shape) -> None:
        _, num_views, width = input_shape
        self.hops = self.hops or num_views
        self.w_s1 = self.add_weight(name="w_s1", shape=(width, self.attention_units))
        self.w_s2 = self.add_weight(name="w_s2", shape=(self.attention_units, self.hops))
        self.view_scores = self.add_weight(name="view_scores", shape=(num_views, self.hops), initializer="zeros")
        self.weigher = self.make_distribution()
        self.weigher.build((None, self.hops, num_views))

    def call(
        self,
        inputs: Tensor,
        mask: Tensor | None = None,
        return_attention_scores: bool = False,
        training: bool | None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        codes = zero_masked(inputs, mask)
        scores = ops.swapaxes(hop_scores(codes, self.w_s1, self.w_s2) + self.view_scores, 1, 2)
        present = ops.expand_dims(mask_or_ones(inputs, mask), 1)
        allowed = ops.concatenate([present] * fixed_size(scores.shape, 1), axis=1)  # The same for every hop.
        weights = ops.cast(self.weigher(scores, allowed, training=training), codes.dtype)
        fused = ops.matmul(weights, codes)
        return (fused, weights) if return_attention_scores else fused

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "attention_units": self.attention_units, "hops": self.hops}
