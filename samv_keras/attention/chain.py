"""Marginals of a linear-chain CRF with two states.

Each step is a 2 x 2 matrix in log space. Their running products are found by doubling, in log2(steps) rounds over
whole arrays, and both directions go through as one batch.
"""

from typing import Any

from keras import ops

from samv_data.errors import InputError
from samv_keras.attention.lengths import mask_of
from samv_keras.attention.numerics import IMPOSSIBLE, as_scores, finite, log_add, repeat
from samv_keras.masking import Tensor

MOST_ROUNDS = 31  # Enough for any length that int32 holds.


def chain_marginals(unary: Any, pairwise: Any, lengths: Any = None) -> Tensor:
    """The probability that each step is selected, where a selection z in {0, 1}^n has the score

        sum_i unary[i] z[i] + sum_i pairwise[z[i], z[i + 1]]

    This is the segmentation attention of Kim, Denton, Hoang and Rush (2017).

    Args:
        unary: (batch, n).
        pairwise: (2, 2), as [previous, next]. With zeros, the marginals are sigmoid(unary).
        lengths: (batch,), each from 0 to n. Later steps are padding: they may hold anything, and give 0.

    Returns:
        (batch, n), in float32, or in float64 if `unary` is.

    Example:
        >>> ops.convert_to_numpy(chain_marginals([[1.0, -1.0, 0.5]], [[0.5, -0.5], [0.0, 1.0]])).round(2)
        array([[0.8 , 0.58, 0.63]], dtype=float32)
    """
    unary, pairwise = as_scores(unary), as_scores(pairwise)
    if len(unary.shape) != 2 or unary.shape[1] == 0:
        raise InputError(f"Expected unary scores (batch, n) with n of at least 1, but received {tuple(unary.shape)}.")
    if tuple(pairwise.shape) != (2, 2):
        raise InputError(f"Expected pairwise scores of shape (2, 2), but received {tuple(pairwise.shape)}.")
    mask = mask_of(lengths, unary)
    return ops.where(mask, ops.sigmoid(chain_log_odds(unary, ops.cast(pairwise, unary.dtype), mask)), 0.0)


def chain_log_odds(unary: Tensor, pairwise: Tensor, mask: Tensor) -> Tensor:
    """The marginals' log odds. A masked step is left out of the chain, so that the steps around it are neighbours."""
    unary, pairwise = finite(ops.where(mask, unary, 0.0)), finite(pairwise)
    onward = _transfers(unary, pairwise, mask)
    back = _transfers(ops.flip(unary, 1), ops.transpose(pairwise), ops.flip(mask, 1))
    products = _running_products(ops.stack([onward, back], axis=2))
    leaving = log_add(products[0], products[1])
    arriving = ops.pad(leaving[1] - leaving[0], ((0, 0), (1, 0), (0, 0)))[:, :-1]
    return unary + ops.transpose(arriving[0] + ops.flip(arriving[1], 0))


def _transfers(unary: Tensor, pairwise: Tensor, mask: Tensor) -> Tensor:
    """(state, next state, step, batch): a step's own score, and that of going on from it."""
    unary = ops.transpose(unary)
    top = ops.stop_gradient(ops.relu(unary))  # A large score would round the pairwise ones away.
    transfers = ops.stack([-top, unary - top])[:, None] + pairwise[:, :, None, None]
    identity = IMPOSSIBLE * (1 - ops.eye(2, dtype=unary.dtype))
    return ops.where(ops.transpose(mask), transfers, identity[:, :, None, None])


def _running_products(matrices: Tensor) -> Tensor:
    """Of (row, column, direction, step, batch) along the steps, each up to a constant."""
    count = ops.shape(matrices)[3]
    steps = ops.arange(count, dtype="int32")

    def double(index: Any, spans: Tensor) -> Tensor:
        reach = 2**index
        if isinstance(reach, int):  # A slice's gradient compiles to less than a gather's.
            before = ops.pad(spans[:, :, :, :-reach], ((0, 0), (0, 0), (0, 0), (reach, 0), (0, 0)))
        else:
            before = ops.take(spans, ops.maximum(steps - reach, 0), axis=3)
        joined = log_add(before[:, :1] + spans[:1], before[:, 1:] + spans[1:])
        joined -= ops.stop_gradient(ops.max(joined, axis=(0, 1), keepdims=True))
        return ops.where((steps >= reach)[:, None], joined, spans)

    if not isinstance(count, int):
        reaches = ops.convert_to_tensor([2**index for index in range(MOST_ROUNDS)], "int32")
        return repeat(double, matrices, ops.maximum(ops.sum(ops.cast(reaches < count, "int32")), 1))
    for index in range((count - 1).bit_length()):
        matrices = double(index, matrices)
    return matrices
