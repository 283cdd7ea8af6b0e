"""A latent tree over the views."""

from typing import Any

from keras import ops

from samv_data import checks
from samv_keras.attention.distributions import Tree, with_root
from samv_keras.attention.scores import AdditiveScores
from samv_keras.layers.fusions.base import Fusion
from samv_keras.masking import Shape, Tensor, view_mask, zero_masked
from samv_keras.saving import saveable


@saveable
class TreeFusion(Fusion):
    """One row a view: its own code plus its expected parent's, over all trees of the present views.

    Row i of the weights gives the probability that each view is the parent of view i. A view that hangs from the root
    counts as its own parent. An absent view's row is zeros.
    """

    def __init__(self, attention_units: int = 64, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.attention_units = checks.integer("attention_units", attention_units)

    def build(self, input_shape: Shape) -> None:
        _, views, width = input_shape
        self.root = self.add_weight(name="root", shape=(width,), initializer="zeros")
        self.scorer = AdditiveScores(self.attention_units, dtype=self.dtype_policy, name="scores")
        self.scorer.build(input_shape, (None, views + 1, width))
        self.weigher = Tree(projective=False)

    def call(self, inputs: Tensor, mask: Tensor | None = None, return_attention_scores: bool = False) -> Any:
        z, present = zero_masked(inputs, mask), view_mask(inputs, mask)
        scores = self.scorer(z, with_root(self.root, z))
        heads = self.weigher(scores, ops.expand_dims(present, 2) & ops.expand_dims(present, 1))
        weights = ops.cast(heads[:, :, 1:] + heads[:, :, :1] * ops.eye(z.shape[1], dtype="float32"), z.dtype)
        fused = z + ops.matmul(weights, z)
        return (fused, weights) if return_attention_scores else fused

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "attention_units": self.attention_units}
