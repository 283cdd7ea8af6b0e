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
from samv_keras.attention.numerics import IMPOSSIBLE, log_sum, softmax_among
from samv_keras.masking import Tensor

MARGIN = 1e-7  # Keeps a uniform draw strictly inside (0, 1).


@dataclass
class Draws:
    """For each call of a `Sampled` layer, one number a sample, summed over its queries."""

    log_probabilities: list[Tensor] = field(default_factory=list)
    entropies: list[Tensor] = field(default_factory=list)


_recording: contextvars.ContextVar[Draws | None] = contextvars.ContextVar("recording", default=None)


@contextlib.contextmanager
def recorded_draws() -> Iterator[Draws]:
    """Collects what the `Sampled` layers draw in this block, however deep in a model they are."""
    draws = Draws()
    token = _recording.set(draws)
    try:
        yield draws
    finally:
        _recording.reset(token)


class Hard(Distribution):
    def __init__(self, seed: int | None) -> None:
        super().__init__()
        self.seed_generator = keras.random.SeedGenerator(seed)

    def _perturbed(self, scores: Tensor) -> Tensor:
        """With Gumbel noise, so that the largest is a draw from the softmax."""
        uniform = keras.random.uniform(ops.shape(scores), dtype="float32", seed=self.seed_generator)
        return scores - ops.log(-ops.log(ops.clip(uniform, MARGIN, 1 - MARGIN)))


class StraightThrough(Hard):
    """The gradient is that of a softmax at this temperature (Jang, Gu and Poole, 2017). It is biased, but steady."""

    def __init__(self, temperature: float = 1.0, seed: int | None = None) -> None:
        super().__init__(seed)
        self.temperature = temperature

    def call(self, scores: Tensor, allowed: Tensor, training: bool | None = None) -> Tensor:
        scores = self._perturbed(scores) if training else scores
        soft = softmax_among(scores / self.temperature, allowed)
        return _best(scores, allowed) + (soft - ops.stop_gradient(soft))


class Sampled(Hard):
    """The choice has no gradient. `Reinforce` supplies one, from the draws that it records."""

    def call(self, scores: Tensor, allowed: Tensor, training: bool | None = None) -> Tensor:
        if not training:
            return _best(scores, allowed)
        chosen, draws = _best(self._perturbed(scores), allowed), _recording.get()
        if draws is None:
            warn('Scores with distribution="reinforce" learn only if you fit samv.attention.Reinforce(model).')
            return chosen
        scores = ops.where(allowed, scores, IMPOSSIBLE)
        logs = ops.where(allowed, scores - log_sum(scores, axis=-1), 0.0)
        draws.log_probabilities.append(ops.sum(chosen * logs, axis=(1, 2)))
        draws.entropies.append(-ops.sum(ops.exp(logs) * logs, axis=(1, 2)))
        return chosen


def _best(scores: Tensor, allowed: Tensor) -> Tensor:
    """One-hot at the first of the largest. Keras's `argmax` uses an op that TFLite lacks."""
    scores, count = ops.where(allowed, scores, -math.inf), ops.shape(scores)[2]
    keys = ops.arange(count, dtype="int32")
    first = ops.min(ops.where(scores < ops.max(scores, axis=2, keepdims=True), count, keys), axis=2, keepdims=True)
    return ops.cast(ops.equal(keys, first) & allowed, scores.dtype)
