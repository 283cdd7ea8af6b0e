"""One view a hop."""

from samv_keras.attention.distributions import Distribution
from samv_keras.attention.hard import StraightThrough
from samv_keras.layers.fusions.hops import HopFusion
from samv_keras.saving import saveable


@saveable
class HardFusion(HopFusion):
    """Each hop takes its best present view. In training it draws one, with a straight-through gradient."""

    def make_distribution(self) -> Distribution:
        return StraightThrough()
