"""Marginals by listing every structure, in float64. Nothing here comes from the product."""

import functools
import itertools

import numpy as np
from scipy.special import softmax


def chain(unary, pairwise):
    """The probability that each step of one chain is selected."""
    selections = np.array(list(itertools.product((0, 1), repeat=len(unary))), int)
    unary_scores = np.where(selections, unary, 0.0).sum(axis=1)
    pairwise_scores = np.float64(pairwise)[selections[:, :-1], selections[:, 1:]].sum(axis=1)
    return softmax(unary_scores + pairwise_scores) @ selections


@functools.cache
def trees(num_tokens, projective, single_root):
    """Each tree as the heads of tokens 1 to n. The root is 0."""
    valid = []
    for heads in itertools.product(range(num_tokens + 1), repeat=num_tokens):
        if has_cycle(heads) or (single_root and heads.count(0) != 1) or (projective and has_crossing_arcs(heads)):
            continue
        valid.append(heads)
    return np.array(valid)


def has_cycle(heads):
    """Whether some token has not reached the root after as many steps up as there are tokens."""
    ancestors = heads
    for _ in heads:
        ancestors = [heads[node - 1] if node else 0 for node in ancestors]
    return any(ancestors)


def has_crossing_arcs(heads):
    spans = [sorted(arc) for arc in enumerate(heads, start=1)]
    return any(a < c < b < d for (a, b), (c, d) in itertools.permutations(spans, 2))


def tree(scores, projective, single_root):
    """The probability of each arc of one sentence, as [head, child]."""
    marginals = np.zeros(scores.shape)
    children = np.arange(1, len(scores))
    if len(children):
        heads = trees(len(children), projective, single_root)
        tree_probabilities = softmax(np.float64(scores)[heads, children].sum(axis=1))
        np.add.at(marginals, (heads, children), tree_probabilities[:, None])
    return marginals


def padded_chains(unary, pairwise, lengths):
    marginals = np.zeros(unary.shape)
    for row, length in enumerate(lengths):
        marginals[row, :length] = chain(unary[row, :length], pairwise)
    return marginals


def padded_trees(scores, lengths, projective, single_root):
    marginals = np.zeros(scores.shape)
    for row, length in enumerate(lengths):
        nodes = slice(length + 1)
        marginals[row, nodes, nodes] = tree(scores[row, nodes, nodes], projective, single_root)
    return marginals


def numerical_gradient(function, x, step=1e-5):
    """By central differences."""
    x = np.float64(x)
    gradient = np.zeros(x.shape)
    for cell in np.ndindex(x.shape):
        offset = np.zeros(x.shape)
        offset[cell] = step
        gradient[cell] = (function(x + offset) - function(x - offset)) / (2 * step)
    return gradient
