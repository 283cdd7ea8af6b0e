"""What the package's fusions share."""

from typing import Any

import keras

from samv_keras.masking import Tensor


class Fusion(keras.layers.Layer):
    """Takes z (batch, views, width) and a mask (batch, views), and returns fused rows (batch, rows, width).

    A fusion that weighs the views also takes `return_attention_scores`, and then returns the weights
    (batch, rows, views) as well. A sample with no view gives zeros.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.input_spec = keras.InputSpec(ndim=3)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None = None) -> None:
        """The mask is used up: fused rows are not views."""
        return None
