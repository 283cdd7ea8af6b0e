"""A fixed number of features for a view of any kind. They need no training, so trust is known before any."""

import math

import numpy as np
from keras import ops

from samv_keras.masking import Tensor, fixed_size

GRID_SIZE = 8  # The positions along a sequence, or along each side of an image.
TOKEN_BUCKETS = 128
N_SPREADS = 2


def summarise(kind: str, scaled: Tensor, filled: Tensor) -> Tensor:
    """(batch, features), from the scaled values of a view that is no table, and the mask of its steps or pixels."""
    filled = ops.expand_dims(ops.cast(filled, "float32"), -1)
    if kind == "tokens":
        return _token_frequencies(scaled, filled)
    channels = fixed_size(scaled.shape, -1)
    if kind == "sequence":
        means = _means_along_sequence(scaled, filled)
    else:
        height, width = (fixed_size(scaled.shape, axis) for axis in (1, 2))
        means = ops.average_pool(scaled, _pool_size(height, width), padding="same", data_format="channels_last")
        scaled, filled = (
            ops.reshape(scaled, (-1, height * width, channels)),
            ops.reshape(filled, (-1, height * width, 1)),
        )
    flat_means = ops.reshape(means, (-1, math.prod(means.shape[1:])))
    return ops.concatenate([flat_means, *_spreads(scaled, filled)], axis=1)


def summary_width(kind: str, shape: tuple[int | None, ...]) -> int:
    """That of `summarise`, for scaled values of this shape."""
    if kind == "tokens":
        return TOKEN_BUCKETS
    n_positions = GRID_SIZE
    if kind == "image":
        sides = fixed_size(shape, 1), fixed_size(shape, 2)
        n_positions = math.prod(math.ceil(side / pool) for side, pool in zip(sides, _pool_size(*sides), strict=True))
    return (n_positions + N_SPREADS) * fixed_size(shape, -1)


def _pool_size(height: int, width: int) -> tuple[int, int]:
    return math.ceil(height / GRID_SIZE), math.ceil(width / GRID_SIZE)


def _count(filled: Tensor) -> Tensor:
    return ops.maximum(ops.sum(filled, axis=1), 1)


def _token_frequencies(codes: Tensor, filled: Tensor) -> Tensor:
    """The roots of the frequencies. The tokens of a large vocabulary share buckets."""
    buckets = codes - TOKEN_BUCKETS * ops.floor(codes / TOKEN_BUCKETS)
    is_in_bucket = ops.cast(ops.equal(buckets, np.arange(TOKEN_BUCKETS, dtype="float32")), "float32")
    return ops.sqrt(ops.sum(is_in_bucket * filled, axis=1) / _count(filled))


def _means_along_sequence(x: Tensor, filled: Tensor) -> Tensor:
    """(batch, GRID_SIZE, channels): weighted means about evenly spaced points, whatever the length and the padding."""
    positions = (ops.cumsum(filled, axis=1) - 0.5) / ops.expand_dims(_count(filled), 1)
    weights = ops.relu(1 - ops.abs((GRID_SIZE - 1) * positions - np.arange(GRID_SIZE, dtype="float32"))) * filled
    return ops.matmul(ops.swapaxes(weights, 1, 2), x) / ops.expand_dims(_count(weights), 2)


def _spreads(x: Tensor, filled: Tensor) -> list[Tensor]:
    """Each channel's standard deviation, and the root mean square of its changes from one step to the next."""

    def root_mean_square(values: Tensor, mask: Tensor) -> Tensor:
        return ops.sqrt(ops.sum(ops.square(values) * mask, axis=1) / _count(mask))

    def of_previous_step(values: Tensor) -> Tensor:
        return ops.pad(values, ((0, 0), (1, 0), (0, 0)))[:, :-1]

    mean = ops.expand_dims(ops.sum(x, axis=1) / _count(filled), 1)
    changes = x - of_previous_step(x)
    return [root_mean_square(x - mean, filled), root_mean_square(changes, filled * of_previous_step(filled))]
