"""The fusions by name. A new one is a file here and an entry in the table."""

from samv_keras.layers.fusions.attention import StructuredSelfAttention
from samv_keras.layers.fusions.base import Fusion
from samv_keras.layers.fusions.chain import ChainFusion
from samv_keras.layers.fusions.concat import ConcatFusion
from samv_keras.layers.fusions.hard import HardFusion
from samv_keras.layers.fusions.maximum import MaxFusion
from samv_keras.layers.fusions.sigmoid import SigmoidFusion
from samv_keras.layers.fusions.transformer import TransformerFusion
from samv_keras.layers.fusions.tree import TreeFusion
from samv_keras.layers.fusions.weighted import MeanFusion, WeightedSumFusion

FUSIONS: dict[str, type[Fusion]] = {
    "attention": StructuredSelfAttention,
    "max": MaxFusion,
    "mean": MeanFusion,
    "weighted_sum": WeightedSumFusion,
    "concat": ConcatFusion,
    "sigmoid": SigmoidFusion,
    "hard": HardFusion,
    "transformer": TransformerFusion,
    "tree": TreeFusion,
    "chain": ChainFusion,
}
