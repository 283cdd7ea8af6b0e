"""No fusion at all: the head sees every view."""

from samv_keras.layers.fusions.base import Fusion
from samv_keras.masking import Tensor, mask_or_ones, zero_masked
from samv_keras.saving import saveable


@saveable
class ConcatFusion(Fusion):
    """One row a view, with zeros for an absent one. It is what a very strong penalty makes of attention."""

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        return zero_masked(inputs, mask_or_ones(inputs, mask))
