"""Marginals of all trees, crossing or not, by the matrix-tree theorem.

Inverting the Laplacian fails for sharp scores, even in float64, since its diagonal cancels. Here tokens are taken out
one by one instead, and each path i -> k -> j through the token k is added to the arc i -> j. That is Gaussian
elimination with no subtraction, so it runs in log space. The product of the pivots is the partition function, and a
second sweep, which puts the tokens back, gives its gradient.
"""

from typing import Any, NamedTuple

from keras import ops

from samv_keras.attention.numerics import IMPOSSIBLE, log_add, log_sum, repeat
from samv_keras.masking import Tensor


class Pivot(NamedTuple):
    """One token as it is taken out of a graph that holds the root and all later tokens."""

    detours: Tensor  # (batch, head, child): the score of each path through it.
    has_detour: Tensor
    heads: Tensor  # (batch, head, 1): each head's part in the pivot.


def nonprojective_marginals(scores: Tensor, tokens: Tensor, single_root: bool) -> Tensor:
    """Takes finite scores (batch, head, child) and `tokens` (batch, n + 1), which is False for the root and padding."""
    count = ops.shape(scores)[1] - 1
    nodes = ops.arange(count + 1, dtype="int32")

    def take_out(index: Any, arcs: Tensor) -> Tensor:
        pivot = _pivot(arcs, tokens, index + 1, single_root)
        return ops.where(pivot.has_detour, log_add(arcs, pivot.detours), arcs)

    # An arc stops changing when either of its ends is taken out, so this one array holds every pivot's row and column.
    reduced = repeat(take_out, scores, count)

    def put_back(index: Any, mass: Tensor) -> Tensor:
        pivot = _pivot(reduced, tokens, count - index, single_root)
        through = mass * ops.exp(ops.where(pivot.has_detour, pivot.detours - reduced, IMPOSSIBLE))
        row, column = ops.sum(through, axis=1, keepdims=True), ops.sum(through, axis=2, keepdims=True)
        column += (1 - ops.sum(row, axis=2, keepdims=True)) * pivot.heads
        own = ops.cast(ops.equal(nodes, count - index), mass.dtype)
        return mass + own[:, None] * row + own * column

    return repeat(put_back, ops.zeros_like(scores), count) * ops.exp(scores - reduced)


def _pivot(arcs: Tensor, tokens: Tensor, token: Any, single_root: bool) -> Pivot:
    nodes = ops.arange(ops.shape(arcs)[1], dtype="int32")
    root, later = ops.equal(nodes, 0), tokens & (nodes > token)
    present = ops.take(tokens, token, axis=1)[:, None, None]
    heads = counted = later | root
    if single_root:
        # These trees are the part of the sum that is linear in the root's arcs, which only the last pivot then has.
        counted = later | (root & ~ops.any(later, axis=1, keepdims=True))
    incoming = ops.take(arcs, token, axis=2)[:, :, None]
    rivals = ops.where(counted[:, :, None], incoming, IMPOSSIBLE)
    total = log_sum(rivals, axis=1)
    return Pivot(
        detours=incoming - total + ops.take(arcs, token, axis=1)[:, None, :],
        has_detour=present & heads[:, :, None] & later[:, None, :] & ops.not_equal(nodes[:, None], nodes),
        heads=ops.exp(rivals - total) * ops.cast(present, arcs.dtype),
    )
