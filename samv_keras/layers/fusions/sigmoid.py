"""A gate for each view."""

from samv_keras.attention.distributions import Distribution, Sigmoid
from samv_keras.layers.fusions.hops import HopFusion
from samv_keras.saving import saveable


@saveable
class SigmoidFusion(HopFusion):
    """Each hop weighs each view between 0 and 1, independently of the others. Its weights need not sum to 1."""

    def make_distribution(self) -> Distribution:
        return Sigmoid()
