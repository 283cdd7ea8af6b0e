"""Hard attention: each query takes one key. In training it is drawn from the softmax, and otherwise it is the best."""

import contextlib
import contextvars
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import keras
from keras import ops

from samv_data.errors import warn
from samv_keras.attention.distributions import Distribution
from samv_keras.attention.numerics import LOG_ZERO, logsumexp
from samv_keras.masking import Tensor, masked_softmax
from samv_keras.seeds import named_seed_generator

EPSILON = 1e-7  # Keeps a uniform draw strictly inside (0, 1).


@dataclass
class Draws:
    """What REINFORCE needs to know of the draws. Each call of a `Sampled` layer adds a (batch,) tensor to each list.

    Attributes:
        log_probabilities: Those of the keys that were drawn, summed over a sample's queries.
        entropies: Those of the distributions that they were drawn from, summed in the same way.
    """

    log_probabilities: list[Tensor] = field(default_factory=list)
    entropies: list[Tensor] = field(default_factory=list)


_current_draws: contextvars.ContextVar[Draws | None] = contextvars.ContextVar("current_draws", default=None)


@contextlib.contextmanager
def record_draws() -> Iterator[Draws]:
    """Collect what the `Sampled` layers draw in this block, however deep in a model they are."""
    draws = Draws()
    token = _current_draws.set(draws)
    try:
        yield draws
    finally:
        _current_draws.reset(token)


class Hard(Distribution):
    """The base of the distributions whose weights are one-hot."""

    def __init__(self, seed: int | None) -> None:
        super().__init__()
        self.seed_generator = named_seed_generator(seed)

    def _add_gumbel_noise(self, scores: Tensor) -> Tensor:
        """The Gumbel-max trick: the argmax of the noisy scores is a draw from the softmax of the scores."""
        uniform = keras.random.uniform(ops.shape(scores), dtype="float32", seed=self.seed_generator)
        uniform = ops.clip(uniform, EPSILON, 1 - EPSILON)
        return scores - ops.log(-ops.log(uniform))


class StraightThrough(Hard):
    """The straight-through Gumbel-softmax (Jang, Gu and Poole, 2017). Its gradient is biased, but has low variance.

    The weights are one-hot, and their gradient is that of a softmax at `temperature`.
    """

    def __init__(self, temperature: float = 1.0, seed: int | None = None) -> None:
        super().__init__(seed)
        self.temperature = temperature

    def call(self, scores: Tensor, allowed: Tensor, training: bool | None = None) -> Tensor:
        if training:
            scores = self._add_gumbel_noise(scores)
        relaxed = masked_softmax(scores / self.temperature, allowed)
        # The second term has the value zero, and the softmax's gradient.
        return _one_hot_argmax(scores, allowed) + (relaxed - ops.stop_gradient(relaxed))


class Sampled(Hard):
    """A draw that has no gradient. `Reinforce` supplies one, from the draws that it records."""

    def call(self, scores: Tensor, allowed: Tensor, training: bool | None = None) -> Tensor:
        if not training:
            return _one_hot_argmax(scores, allowed)
        chosen = _one_hot_argmax(self._add_gumbel_noise(scores), allowed)
        draws = _current_draws.get()
        if draws is None:
            warn('Scores with distribution="reinforce" learn only if you fit samv.attention.Reinforce(model).')
            return chosen
        scores = ops.where(allowed, scores, LOG_ZERO)
        log_probabilities = ops.where(allowed, scores - logsumexp(scores, axis=-1), 0.0)
        draws.log_probabilities.append(ops.sum(chosen * log_probabilities, axis=(1, 2)))
        draws.entropies.append(-ops.sum(ops.exp(log_probabilities) * log_probabilities, axis=(1, 2)))
        return chosen


def _one_hot_argmax(scores: Tensor, allowed: Tensor) -> Tensor:
    """(batch, queries, keys), with 1 at the first of a query's best allowed keys.

    Keras's `argmax` uses an op that TFLite lacks.
    """
    num_keys = ops.shape(scores)[2]
    keys = ops.arange(num_keys, dtype="int32")
    scores = ops.where(allowed, scores, -math.inf)
    below_best = scores < ops.max(scores, axis=2, keepdims=True)
    best_key = ops.min(ops.where(below_best, num_keys, keys), axis=2, keepdims=True)
    return ops.cast(ops.equal(keys, best_key) & allowed, scores.dtype)
