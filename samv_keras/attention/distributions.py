"""From scores to weights. Each layer takes float32 scores (batch, queries, keys) and which of them are `allowed`.

A weight is exactly zero where it is not allowed, whatever its score.
"""

import keras
from keras import ops

from samv_keras.attention.chain import chain_log_odds
from samv_keras.attention.numerics import log_add, softmax_among
from samv_keras.attention.trees import arc_marginals_with_gaps
from samv_keras.masking import Shape, Tensor


class Distribution(keras.layers.Layer):
    def __init__(self) -> None:
        super().__init__(dtype="float32", name="distribution")


class Softmax(Distribution):
    def call(self, scores: Tensor, allowed: Tensor) -> Tensor:
        return softmax_among(scores, allowed)


class Sigmoid(Distribution):
    def call(self, scores: Tensor, allowed: Tensor) -> Tensor:
        return ops.where(allowed, ops.sigmoid(scores), 0.0)


class Chain(Distribution):
    """Each query's marginals under a chain over the keys, scaled to sum to `total`."""

    def __init__(self, total: float, penalty: float = 0.0) -> None:
        super().__init__()
        self.total, self.penalty = total, penalty

    def build(self, scores_shape: Shape) -> None:
        regularizer = keras.regularizers.L2(self.penalty) if self.penalty else None
        self.pairwise = self.add_weight(name="pairwise", shape=(2, 2), initializer="zeros", regularizer=regularizer)

    def call(self, scores: Tensor, allowed: Tensor) -> Tensor:
        unary, mask = (ops.reshape(x, (-1, ops.shape(scores)[2])) for x in (scores, allowed))
        log_odds = ops.reshape(chain_log_odds(unary, ops.convert_to_tensor(self.pairwise), mask), ops.shape(scores))
        # A softmax of the marginals' logs, since their sum can round to zero.
        return self.total * softmax_among(-log_add(ops.zeros_like(log_odds), -log_odds), allowed)


class Tree(Distribution):
    """The probability that each key is a query's head. Scores and weights have one more key in front: the root."""

    def __init__(self, projective: bool, single_root: bool = False) -> None:
        super().__init__()
        self.projective, self.single_root = projective, single_root

    def call(self, scores: Tensor, allowed: Tensor) -> Tensor:
        arcs = ops.pad(ops.swapaxes(scores, 1, 2), ((0, 0), (0, 0), (1, 0)))
        marginals = arc_marginals_with_gaps(arcs, ops.any(allowed, axis=2), self.projective, self.single_root)
        return ops.swapaxes(marginals[:, :, 1:], 1, 2)


def with_root(root: Tensor, steps: Tensor) -> Tensor:
    """(batch, n, width) with the root's vector in front."""
    return ops.concatenate([ops.zeros_like(steps[:, :1]) + root, steps], axis=1)
