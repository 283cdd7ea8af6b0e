"""A Transformer block across the views."""

from samv_keras.attention.transformer import TransformerEncoder
from samv_keras.layers.fusions.base import Fusion
from samv_keras.masking import Shape, Tensor, view_mask
from samv_keras.saving import saveable

HEADS = 4


@saveable
class TransformerFusion(Fusion):
    """One row a view, after it has read the other present views. An absent view's row is zeros.

    Views have no positions, so each gets a learned code of its own. The block normalises what goes into its parts,
    which leaves a linear path from the encoders to the head. It has no dropout, since those two have theirs.
    """

    def build(self, input_shape: Shape) -> None:
        self.view_codes = self.add_weight(name="view_codes", shape=input_shape[1:], initializer="zeros")
        self.block = TransformerEncoder(
            HEADS, input_shape[-1], dropout=0.0, norm_first=True, dtype=self.dtype_policy, name="block"
        )
        self.block.build(input_shape)

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.block(inputs + self.view_codes, mask=view_mask(inputs, mask))
