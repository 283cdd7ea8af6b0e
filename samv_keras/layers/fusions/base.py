"""The contract of a fusion."""

from typing import Any

import keras

from samv_keras.masking import Tensor
from samv_keras.sublayers import CompositeLayer


class Fusion(CompositeLayer):
    """The base of the layers that combine the views' codes into the rows that the head reads.

    A subclass provides `call`. Nothing that an absent view holds may reach the output, a loss or a gradient, and
    each sample is fused on its own. Those of `attention_units`, `hops`, `penalty` and `dropout` that its constructor
    names are passed from the model's options.

    Call arguments:
        inputs: The codes Z (batch, views, width).
        mask: (batch, views), False for absent views. With None, all are present.
        return_attention_scores: Only in a fusion that weighs the views: whether the weights are returned too.

    Returns:
        The fused rows (batch, rows, width) and, if asked for, the weights (batch, rows, views). A sample with no view
        gives zeros.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.input_spec = keras.InputSpec(ndim=3)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None = None) -> None:
        """The output has no mask, since fused rows are not views."""
        return None
