"""From attention scores to attention weights."""

import keras
from keras import ops

from samv_keras.attention.chain import chain_log_odds
from samv_keras.attention.numerics import logaddexp
from samv_keras.attention.trees import masked_tree_marginals
from samv_keras.masking import Shape, Tensor, masked_softmax


class Distribution(keras.layers.Layer):
    """The base of the layers that turn scores into weights, always in float32.

    `layer(scores, allowed)` takes scores (batch, queries, keys) and a boolean mask of the same shape. It returns
    weights of that shape, which are exactly zero where not allowed, whatever the score.
    """

    def __init__(self) -> None:
        super().__init__(dtype="float32", name="distribution")


class Softmax(Distribution):
    """Each query chooses one key, so its weights sum to 1."""

    def call(self, scores: Tensor, allowed: Tensor) -> Tensor:
        return masked_softmax(scores, allowed)


class Sigmoid(Distribution):
    """Each key is selected independently of the others."""

    def call(self, scores: Tensor, allowed: Tensor) -> Tensor:
        return ops.where(allowed, ops.sigmoid(scores), 0.0)


class Chain(Distribution):
    """Each query's marginals under a linear-chain CRF over the keys, with learned transition scores.

    Args:
        total: What each query's weights are scaled to sum to.
        penalty: The weight of an L2 penalty on the transition scores.
    """

    def __init__(self, total: float, penalty: float = 0.0) -> None:
        super().__init__()
        self.total = total
        self.penalty = penalty

    def build(self, scores_shape: Shape) -> None:
        regularizer = keras.regularizers.L2(self.penalty) if self.penalty else None
        self.pairwise = self.add_weight(name="pairwise", shape=(2, 2), initializer="zeros", regularizer=regularizer)

    def call(self, scores: Tensor, allowed: Tensor) -> Tensor:
        # Every query of every sample has a chain of its own.
        chains_shape = (-1, ops.shape(scores)[2])
        unary = ops.reshape(scores, chains_shape)
        mask = ops.reshape(allowed, chains_shape)
        log_odds = chain_log_odds(unary, ops.convert_to_tensor(self.pairwise), mask)
        log_odds = ops.reshape(log_odds, ops.shape(scores))
        # The marginals are normalised in log space, since their sum can round to zero.
        log_marginals = -logaddexp(ops.zeros_like(log_odds), -log_odds)
        return self.total * masked_softmax(log_marginals, allowed)


class Tree(Distribution):
    """The probability that each key is a query's head, over all dependency trees of the steps.

    Scores and weights are (batch, steps, 1 + steps), with the root as the first key. `allowed` has no root.

    Args:
        projective: Only trees whose arcs do not cross.
        single_root: Only trees in which the root has one child.
    """

    def __init__(self, projective: bool, single_root: bool = False) -> None:
        super().__init__()
        self.projective = projective
        self.single_root = single_root

    def call(self, scores: Tensor, allowed: Tensor) -> Tensor:
        # As (batch, head, child), with a column that is never read for the root as a child.
        arc_scores = ops.pad(ops.swapaxes(scores, 1, 2), ((0, 0), (0, 0), (1, 0)))
        mask = ops.any(allowed, axis=2)
        marginals = masked_tree_marginals(arc_scores, mask, self.projective, self.single_root)
        return ops.swapaxes(marginals[:, :, 1:], 1, 2)


def prepend_root(root: Tensor, steps: Tensor) -> Tensor:
    """`steps` (batch, n, width) with `root` (width,) in front, as (batch, 1 + n, width)."""
    roots = ops.zeros_like(steps[:, :1]) + root
    return ops.concatenate([roots, steps], axis=1)
