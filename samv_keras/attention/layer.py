"""One layer for every pairing of a score with a distribution."""

from typing import Any

import keras
from keras import ops

from samv_data import checks
from samv_data.errors import InputError, quoted, unknown_name
from samv_keras.attention import distributions, hard
from samv_keras.attention.lengths import sizes_differ
from samv_keras.attention.numerics import finite
from samv_keras.attention.scores import AdditiveScores, MultiplicativeScores
from samv_keras.attention.sequences import SequenceLayer, check_sequence
from samv_keras.masking import Shape, Tensor, view_mask, zero_masked
from samv_keras.saving import saveable

SCORES = ("additive", "multiplicative")
TREES = ("projective_tree", "nonprojective_tree")
DISTRIBUTIONS = ("softmax", "sigmoid", "chain", *TREES, "gumbel", "reinforce")
CHAIN_TOTAL = 2.0  # The lambda of Kim et al.
# The options that only some kinds have, each with its default and those kinds.
SPECIAL: dict[str, tuple[Any, tuple[str, ...]]] = {
    "units": (None, ("additive",)),
    "scaled": (False, ("multiplicative",)),
    "pairwise_penalty": (0.0, ("chain",)),
    "single_root": (False, TREES),
    "temperature": (1.0, ("gumbel",)),
}


@saveable
class Attention(SequenceLayer):
    """Each query's weighted sum of the values, with the weights from a distribution over a latent choice.

    `layer(query, value, key=None)` takes (batch, queries, any width) and (batch, steps, width). The keys are the values
    unless given. It returns (batch, queries, width) and, with `return_attention_scores=True`, the weights
    (batch, queries, steps). Masks come from Keras, or as `query_mask` and `value_mask`. A masked query, or one with
    nothing to attend to, gives zeros.

    A tree is over one sequence, so query i and value i must be the same step. A step's weights are then the
    probabilities of its head. What they lack of 1 goes to the root, which has a learned key and value.

    Args:
        distribution: "softmax", "sigmoid", "chain", "projective_tree", "nonprojective_tree", or for hard attention
            "gumbel" or "reinforce". A model with the last is trained through `Reinforce`.
        score: "additive", v' tanh(W q + U k + b), or "multiplicative", q' W k.
        units: The length of v. By default the keys' width.
        scaled: Divides q' W k by the root of the keys' width. Wide scores otherwise saturate early in training.
        bounded: Passes the scores through tanh, which limits how sharp the weights can get.
        pairwise_penalty: Times the squared norm of a chain's 2 x 2 table, it is added to the loss.
        single_root: Only trees in which the root has one child.
        temperature: Of the softmax that gives "gumbel" its gradient.
        seed: Of hard attention's draws.

    Example:
        >>> words = keras.Input((20, 16))
        >>> parents, heads = Attention("projective_tree")(words, words, return_attention_scores=True)
        >>> parents.shape, heads.shape
        ((None, 20, 16), (None, 20, 20))
    """

    OPTIONS = ("distribution", "score", "bounded", "seed", *SPECIAL)

    def __init__(
        self,
        distribution: str = "softmax",
        score: str = "additive",
        *,
        units: int | None = None,
        scaled: bool = False,
        bounded: bool = False,
        pairwise_penalty: float = 0.0,
        single_root: bool = False,
        temperature: float = 1.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if distribution not in DISTRIBUTIONS:
            raise unknown_name("distribution", distribution, DISTRIBUTIONS)
        if score not in SCORES:
            raise unknown_name("score", score, SCORES)
        self.distribution, self.score = distribution, score
        self.units = None if units is None else checks.integer("units", units)
        self.scaled = checks.boolean("scaled", scaled)
        self.bounded = checks.boolean("bounded", bounded)
        self.pairwise_penalty = checks.number("pairwise_penalty", pairwise_penalty)
        self.single_root = checks.boolean("single_root", single_root)
        self.temperature = checks.number("temperature", temperature, allow_zero=False)
        self.seed = None if seed is None else checks.integer("seed", seed, minimum=0)
        for name, (default, kinds) in SPECIAL.items():
            if getattr(self, name) != default and not {distribution, score} & {*kinds}:
                raise InputError(f"{name} applies only to {quoted(kinds)}, not to {score} {distribution} attention.")

    def build(self, query_shape: Shape, value_shape: Shape, key_shape: Shape | None = None) -> None:
        key_shape = key_shape or value_shape
        self._check_shapes(query_shape, value_shape, key_shape)
        if self.score == "additive":
            scorer = AdditiveScores(self.units or key_shape[-1], dtype=self.dtype_policy, name="scores")
        else:
            scorer = MultiplicativeScores(dtype=self.dtype_policy, name="scores")
        self.scorer = self.built_child(scorer, query_shape, key_shape)
        self.weigher = self.built_child(self._weigher(), (*query_shape[:2], key_shape[1]))
        if self.distribution in TREES:
            self.root_key = self.add_weight(name="root_key", shape=(key_shape[-1],), initializer="zeros")
            self.root_value = self.add_weight(name="root_value", shape=(value_shape[-1],), initializer="zeros")

    def call(
        self,
        query: Tensor,
        value: Tensor,
        key: Tensor | None = None,
        query_mask: Tensor | None = None,
        value_mask: Tensor | None = None,
        return_attention_scores: bool = False,
        training: bool | None = None,
    ) -> Any:
        key = value if key is None else key
        self._check_shapes(query.shape, value.shape, key.shape)
        asking, present = view_mask(query, query_mask), view_mask(value, value_mask)
        if self.distribution in TREES:
            asking = present = asking & present
        query, value, key = zero_masked(query, asking), zero_masked(value, present), zero_masked(key, present)
        if self.distribution in TREES:
            key, value = distributions.with_root(self.root_key, key), distributions.with_root(self.root_value, value)

        scores = finite(ops.cast(self.scorer(query, key), "float32"))
        scores = scores * key.shape[-1] ** -0.5 if self.scaled else scores
        allowed = ops.expand_dims(asking, 2) & ops.expand_dims(present, 1)
        weights = self.weigher(ops.tanh(scores) if self.bounded else scores, allowed, training=training)
        weights = ops.cast(weights, value.dtype)
        context = ops.matmul(weights, value)
        if not return_attention_scores:
            return context
        return context, weights[:, :, 1:] if self.distribution in TREES else weights

    def compute_output_spec(
        self,
        query: Tensor,
        value: Tensor,
        key: Tensor | None = None,
        query_mask: Tensor | None = None,
        value_mask: Tensor | None = None,
        return_attention_scores: bool = False,
        training: bool | None = None,
    ) -> Any:
        context, weights = (keras.KerasTensor((*query.shape[:2], value.shape[at]), self.compute_dtype) for at in (2, 1))
        return (context, weights) if return_attention_scores else context

    def _weigher(self) -> distributions.Distribution:
        if self.distribution in TREES:
            return distributions.Tree(self.distribution == "projective_tree", self.single_root)
        if self.distribution == "chain":
            return distributions.Chain(CHAIN_TOTAL, self.pairwise_penalty)
        if self.distribution == "gumbel":
            return hard.StraightThrough(self.temperature, self.seed)
        if self.distribution == "reinforce":
            return hard.Sampled(self.seed)
        return distributions.Sigmoid() if self.distribution == "sigmoid" else distributions.Softmax()

    def _check_shapes(self, query: Shape, value: Shape, key: Shape) -> None:
        for name, shape in (("query", query), ("value", value), ("key", key)):
            check_sequence(self, name, shape)
        if sizes_differ(key[1], value[1]):
            raise InputError(f"Expected one key for each of {value[1]} values, but received {key[1]}.")
        if self.distribution in TREES and sizes_differ(query[1], value[1]):
            raise InputError(f"A tree is over one sequence, but query has {query[1]} steps and value has {value[1]}.")
