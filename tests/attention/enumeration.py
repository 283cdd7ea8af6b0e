"""Marginals by listing every structure, in float64. Nothing here comes from the product."""

import functools
import itertools

import numpy as np
from scipy.special import softmax


def chain(unary, pairwise):
    states = np.array(list(itertools.product((0, 1), repeat=len(unary))), int)
    scores = np.where(states, unary, 0.0).sum(axis=1) + np.float64(pairwise)[states[:, :-1], states[:, 1:]].sum(axis=1)
    return softmax(scores) @ states


@functools.cache
def trees(tokens, projective, single_root):
    """Each tree as the heads of tokens 1 to n."""
    found = []
    for heads in itertools.product(range(tokens + 1), repeat=tokens):
        ancestors = heads
        for _ in range(tokens):
            ancestors = [node and heads[node - 1] for node in ancestors]
        if any(ancestors) or (single_root and heads.count(0) != 1):
            continue
        spans = [sorted(arc) for arc in enumerate(heads, 1)]
        if not (projective and any(a < c < b < d for (a, b), (c, d) in itertools.permutations(spans, 2))):
            found.append(heads)
    return np.array(found)


def tree(scores, projective, single_root):
    marginals, children = np.zeros(scores.shape), np.arange(1, len(scores))
    if len(children):
        heads = trees(len(children), projective, single_root)
        np.add.at(marginals, (heads, children), softmax(np.float64(scores)[heads, children].sum(axis=1))[:, None])
    return marginals


def padded_chains(unary, pairwise, lengths):
    found = np.zeros(unary.shape)
    for row, length in enumerate(lengths):
        found[row, :length] = chain(unary[row, :length], pairwise)
    return found


def padded_trees(scores, lengths, projective, single_root):
    found = np.zeros(scores.shape)
    for row, length in enumerate(lengths):
        found[row, : length + 1, : length + 1] = tree(scores[row, : length + 1, : length + 1], projective, single_root)
    return found


def numerical_gradient(function, x, step=1e-5):
    x, gradient = np.float64(x), np.zeros(x.shape)
    for cell in np.ndindex(x.shape):
        move = np.zeros(x.shape)
        move[cell] = step
        gradient[cell] = (function(x + move) - function(x - move)) / (2 * step)
    return gradient
