"""A latent tree over the views."""

from typing import Any

from keras import ops

from samv_data import checks
from samv_keras.attention.distributions import Tree, prepend_root
from samv_keras.attention.scores import AdditiveScores
from samv_keras.layers.fusions.base import Fusion
from samv_keras.masking import Shape, Tensor, fixed_size, mask_or_ones, zero_masked
from samv_keras.saving import saveable


@saveable
class TreeFusion(Fusion):
    """One row a view: its code plus the expected code of its parent, over all trees of the present views.

    Row i of the weights gives the probability that each view is the parent of view i. A child of the root counts as
    its own parent. An absent view's row is zeros.

    Args:
        attention_units: The width of the hidden layer that scores each pair of views.
    """

    def __init__(self, attention_units: int = 64, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.attention_units = checks.integer("attention_units", attention_units)

    def build(self, input_shape: Shape) -> None:
        num_views = fixed_size(input_shape, 1)
        width = input_shape[2]
        self.root = self.add_weight(name="root", shape=(width,), initializer="zeros")
        self.scorer = AdditiveScores(self.attention_units, dtype=self.dtype_policy, name="scores")
        self.scorer.build(input_shape, (None, num_views + 1, width))
        self.weigher = Tree(projective=False)

    def call(
        self, inputs: Tensor, mask: Tensor | None = None, return_attention_scores: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        codes = zero_masked(inputs, mask)
        present = mask_or_ones(inputs, mask)
        scores = self.scorer(codes, prepend_root(self.root, codes))
        allowed = ops.expand_dims(present, 2) & ops.expand_dims(present, 1)
        parents = self.weigher(scores, allowed)  # (batch, views, 1 + views), with the root first.
        root_on_diagonal = parents[:, :, :1] * ops.eye(codes.shape[1], dtype="float32")
        weights = ops.cast(parents[:, :, 1:] + root_on_diagonal, codes.dtype)
        fused = codes + ops.matmul(weights, codes)
        return (fused, weights) if return_attention_scores else fused

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "attention_units": self.attention_units}
