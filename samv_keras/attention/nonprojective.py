"""Marginals of all trees, crossing or not, by the matrix-tree theorem.

Inverting the Laplacian fails for sharp scores, even in float64, since its diagonal cancels. Here tokens are eliminated
one by one instead, and each path i -> k -> j through the token k is added to the arc i -> j. That is Gaussian
elimination with no subtraction, so it runs in log space. The product of the pivots is the partition function Z. A
second sweep, which restores the tokens in reverse, gives the gradient of log Z, and that gradient is the marginals.
"""

from typing import NamedTuple

from keras import ops

from samv_keras.attention.numerics import LOG_ZERO, Integer, differentiable_loop, logaddexp, logsumexp
from samv_keras.masking import Tensor


class Pivot(NamedTuple):
    """One token as it is eliminated from a graph that holds the root and all later tokens.

    Attributes:
        path_scores: (batch, head, child), the score of the path from each head through the token to each child.
        has_path: (batch, head, child), whether that path exists.
        head_shares: (batch, head, 1), each incoming arc's share of the pivot, which is the sum of their weights.
    """

    path_scores: Tensor
    has_path: Tensor
    head_shares: Tensor


def nonprojective_marginals(scores: Tensor, is_token: Tensor, single_root: bool) -> Tensor:
    """The arcs' marginals (batch, head, child).

    Args:
        scores: (batch, head, child), finite, with the root at 0.
        is_token: (batch, n + 1), False for the root and for padding.
        single_root: Only trees in which the root has one child.
    """
    num_tokens = ops.shape(scores)[1] - 1
    nodes = ops.arange(num_tokens + 1, dtype="int32")

    def eliminate(index: Integer, arcs: Tensor) -> Tensor:
        pivot = _pivot(arcs, is_token, index + 1, single_root)
        return ops.where(pivot.has_path, logaddexp(arcs, pivot.path_scores), arcs)

    # An arc stops changing when either of its ends is eliminated, so this one array holds every pivot's row and column.
    reduced = differentiable_loop(eliminate, scores, num_tokens)

    def restore(index: Integer, marginals: Tensor) -> Tensor:
        """Add a token's row and column to the marginals of the reduced arcs."""
        token = num_tokens - index
        pivot = _pivot(reduced, is_token, token, single_root)
        through_token = marginals * ops.exp(ops.where(pivot.has_path, pivot.path_scores - reduced, LOG_ZERO))
        outgoing = ops.sum(through_token, axis=1, keepdims=True)
        incoming = ops.sum(through_token, axis=2, keepdims=True)
        # The pivot is a factor of Z once, and a divisor of every path through the token.
        incoming += (1 - ops.sum(outgoing, axis=2, keepdims=True)) * pivot.head_shares
        one_hot = ops.cast(ops.equal(nodes, token), marginals.dtype)
        return marginals + one_hot[:, None] * outgoing + one_hot * incoming

    reduced_marginals = differentiable_loop(restore, ops.zeros_like(scores), num_tokens)
    # A reduced arc stands for the direct arc and for paths. Only the direct arc's share counts.
    return reduced_marginals * ops.exp(scores - reduced)


def _pivot(arcs: Tensor, is_token: Tensor, token: Integer, single_root: bool) -> Pivot:
    nodes = ops.arange(ops.shape(arcs)[1], dtype="int32")
    is_root = ops.equal(nodes, 0)
    is_later = is_token & (nodes > token)
    is_head = is_later | is_root
    present = ops.take(is_token, token, axis=1)[:, None, None]

    in_pivot = is_head
    if single_root:
        # These trees are the part of the sum that is linear in the root's arcs, which only the last pivot then has.
        is_last_token = ~ops.any(is_later, axis=1, keepdims=True)
        in_pivot = is_later | (is_root & is_last_token)

    incoming = ops.take(arcs, token, axis=2)[:, :, None]
    outgoing = ops.take(arcs, token, axis=1)[:, None, :]
    pivot_terms = ops.where(in_pivot[:, :, None], incoming, LOG_ZERO)
    log_pivot = logsumexp(pivot_terms, axis=1)
    return Pivot(
        path_scores=incoming - log_pivot + outgoing,
        has_path=present & is_head[:, :, None] & is_later[:, None, :] & ops.not_equal(nodes[:, None], nodes),
        head_shares=ops.exp(pivot_terms - log_pivot) * ops.cast(present, arcs.dtype),
    )
