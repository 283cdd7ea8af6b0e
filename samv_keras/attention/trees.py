"""Marginals of dependency trees: what the projective and the non-projective kinds share."""

from typing import Any

from keras import ops

from samv_data import checks
from samv_data.errors import InputError
from samv_keras.attention.lengths import mask_of, sizes_differ
from samv_keras.attention.nonprojective import nonprojective_marginals
from samv_keras.attention.numerics import IMPOSSIBLE, as_scores, finite
from samv_keras.attention.projective import projective_marginals
from samv_keras.masking import Tensor

FORBIDDEN = -1e4  # Below a token's best arc. It is never chosen, and sums of it keep some digits in float32.


def tree_marginals(scores: Any, lengths: Any = None, projective: bool = True, single_root: bool = False) -> Tensor:
    """The probability of each arc, where a tree's is proportional to the exponential of its arcs' summed scores.

    This is the syntactic attention of Kim, Denton, Hoang and Rush (2017). Time is cubic in n.

    Args:
        scores: (batch, n + 1, n + 1), as [head, child], with the root at 0. Column 0 and the diagonal are not read.
            A score of -inf forbids an arc.
        lengths: (batch,), each from 0 to n: the root does not count. Padding may hold anything, and gives 0.
        projective: Only trees whose arcs do not cross.
        single_root: Only trees in which the root has exactly one child.

    Returns:
        (batch, n + 1, n + 1), in float32, or in float64 if `scores` is. Each token's column sums to 1.

    Example:
        >>> ops.convert_to_numpy(tree_marginals(ops.zeros((1, 3, 3))))[0].round(2)
        array([[0.  , 0.67, 0.67],
               [0.  , 0.  , 0.33],
               [0.  , 0.33, 0.  ]], dtype=float32)
    """
    scores = as_scores(scores)
    if len(scores.shape) != 3 or sizes_differ(*scores.shape[1:]) or scores.shape[1] == 0:
        raise InputError(f"Expected scores (batch, n + 1, n + 1), but received {tuple(scores.shape)}.")
    options = checks.boolean("projective", projective), checks.boolean("single_root", single_root)
    return arc_marginals(scores, mask_of(lengths, scores[:, 0, 1:]), *options)


def arc_marginals(scores: Tensor, mask: Tensor, projective: bool, single_root: bool) -> Tensor:
    """`tree_marginals` by a mask (batch, n). For projective trees, its masked tokens must come last."""
    if scores.shape[1] == 1:
        return ops.zeros_like(scores)
    nodes = ops.arange(ops.shape(scores)[1], dtype="int32")
    tokens = ops.pad(ops.cast(mask, "int32"), ((0, 0), (1, 0))) > 0
    heads = ops.logical_or(tokens, ops.equal(nodes, 0))
    arcs = heads[:, :, None] & tokens[:, None, :] & ops.not_equal(nodes[:, None], nodes)

    # Every tree has one arc from each column, so a shift of the column changes no probability.
    scores = ops.where(arcs, finite(ops.where(arcs, scores, 0.0)), IMPOSSIBLE)
    scores = ops.maximum(scores - ops.stop_gradient(ops.max(scores, axis=1, keepdims=True)), FORBIDDEN)
    found = (projective_marginals if projective else nonprojective_marginals)(scores, tokens, single_root)

    found = ops.where(arcs, ops.relu(found), 0.0)  # Rounding leaves some just below 0, and sums just off 1.
    return found / ops.where(tokens[:, None, :], ops.sum(found, axis=1, keepdims=True), 1.0)


def arc_marginals_with_gaps(scores: Tensor, mask: Tensor, projective: bool, single_root: bool) -> Tensor:
    """`arc_marginals` for any mask: the tokens that remain keep their order."""
    if not projective:
        return arc_marginals(scores, mask, projective, single_root)
    kept = ops.cast(mask, "int32")
    places = ops.where(mask, ops.cumsum(kept, axis=1), ops.sum(kept, 1, keepdims=True) + ops.cumsum(1 - kept, axis=1))
    places = ops.pad(places, ((0, 0), (1, 0)))
    packed = _reordered(scores, ops.argsort(places, axis=1))
    return _reordered(arc_marginals(packed, mask_of(ops.sum(kept, axis=1), mask), projective, single_root), places)


def _reordered(arcs: Tensor, order: Tensor) -> Tensor:
    return ops.take_along_axis(ops.take_along_axis(arcs, order[:, :, None], axis=1), order[:, None, :], axis=2)
