"""Hops that score the views as self-attention does, and differ in how scores become weights."""

from typing import Any

from keras import ops

from samv_data import checks
from samv_keras.attention.distributions import Distribution
from samv_keras.attention.scores import project
from samv_keras.layers.fusions.base import Fusion
from samv_keras.masking import Shape, Tensor, view_mask, zero_masked


class HopFusion(Fusion):
    """Rows A Z, where A is a distribution's weights for the scores W_s2 tanh(W_s1 Z') + B.

    B holds one learned score for each hop and view. There are as many hops as views unless `hops` is given.
    """

    def __init__(self, attention_units: int = 64, hops: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.attention_units = checks.integer("attention_units", attention_units)
        self.hops = None if hops is None else checks.integer("hops", hops)

    def distribution(self) -> Distribution:
        raise NotImplementedError

    def build(self, input_shape: Shape) -> None:
        _, views, width = input_shape
        self.hops = self.hops or views
        self.w_s1 = self.add_weight(name="w_s1", shape=(width, self.attention_units))
        self.w_s2 = self.add_weight(name="w_s2", shape=(self.attention_units, self.hops))
        self.view_scores = self.add_weight(name="view_scores", shape=(views, self.hops), initializer="zeros")
        self.weigher = self.distribution()
        self.weigher.build((None, self.hops, views))

    def call(
        self,
        inputs: Tensor,
        mask: Tensor | None = None,
        return_attention_scores: bool = False,
        training: bool | None = None,
    ) -> Any:
        z, present = zero_masked(inputs, mask), ops.expand_dims(view_mask(inputs, mask), 1)
        scores = ops.swapaxes(project(ops.tanh(project(z, self.w_s1)), self.w_s2) + self.view_scores, 1, 2)
        weights = self.weigher(scores, ops.concatenate([present] * scores.shape[1], axis=1), training=training)
        weights = ops.cast(weights, z.dtype)
        fused = ops.matmul(weights, z)
        return (fused, weights) if return_attention_scores else fused

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "attention_units": self.attention_units, "hops": self.hops}
