"""A Transformer block across the views."""

from samv_keras.attention.transformer import TransformerEncoder
from samv_keras.layers.fusions.base import Fusion
from samv_keras.masking import Shape, Tensor, mask_or_ones
from samv_keras.saving import saveable

NUM_HEADS = 4


@saveable
class TransformerFusion(Fusion):
    """One row a view, after it has attended to the other present views. An absent view's row is zeros.

    Views have no positions, so each gets a learned embedding of its own. The block is pre-norm, which leaves a linear
    path from the encoders to the head. It has no dropout, since those two have theirs.
    """

    def build(self, input_shape: Shape) -> None:
        _, num_views, width = input_shape
        self.view_codes = self.add_weight(name="view_codes", shape=(num_views, width), initializer="zeros")
        self.block = TransformerEncoder(
            NUM_HEADS, units=width, dropout=0.0, norm_first=True, dtype=self.dtype_policy, name="block"
        )
        self.block.build(input_shape)

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.block(inputs + self.view_codes, mask=mask_or_ones(inputs, mask))
