"""Runs of neighbouring views."""

from samv_keras.attention.distributions import Chain, Distribution
from samv_keras.layers.fusions.hops import HopFusion
from samv_keras.saving import saveable


@saveable
class ChainFusion(HopFusion):
    """For views that have an order, such as visits or frequency bands: it learns whether neighbours go together.

    Each hop's weights are the marginals of a linear-chain CRF over the present views, in the schema's order, scaled
    to sum to 1.
    """

    def make_distribution(self) -> Distribution:
        return Chain(total=1.0)
