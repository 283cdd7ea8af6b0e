"""chain_marginals and tree_marginals against enumeration."""

from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit

from samv_keras import InputError
from samv_keras.attention import chain_marginals, tree_marginals
from tests.attention import enumeration

KINDS = [(True, False), (True, True), (False, False), (False, True)]
every_tree = pytest.mark.parametrize(("projective", "single_root"), KINDS)
TREE_LENGTHS = np.array([6, 5, 4, 3, 2, 1, 0, 6])
CHAIN_LENGTHS = np.array([11, 9, 8, 5, 2, 1, 0, 11])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def with_gradients(function, direction, *inputs):
    """The output, and the gradients of its inner product with `direction`."""
    inputs = [tf.convert_to_tensor(x) for x in inputs]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        output = function(*inputs)
    return output, *tape.gradient(output, inputs, direction, unconnected_gradients="zero")


def at_four_scales(*shape):
    """The same number of rows at each of four scales, the last of them ±50."""
    x = normal(*shape)
    return np.concatenate([x, 5 * x, 25 * x, 50 * np.sign(x)])


@every_tree
def test_the_enumeration_lists_the_known_number_of_trees(projective, single_root):
    counts = [len(enumeration.trees(tokens, projective, single_root)) for tokens in range(1, 6)]
    known = [[1, 3, 12, 55, 273], [1, 2, 7, 30, 143], [1, 3, 16, 125, 1296], [1, 2, 9, 64, 625]]
    assert counts == known[KINDS.index((projective, single_root))]


@every_tree
def test_padded_trees_equal_enumeration(projective, single_root):
    scores = at_four_scales(8, 7, 7)
    lengths = np.tile(TREE_LENGTHS, 4)
    expected = enumeration.padded_trees(scores, lengths, projective, single_root)
    head, child = np.indices((7, 7))
    unread = (np.maximum(head, child) > lengths[:, None, None]) | (child == 0) | (child == head)
    function = partial(tree_marginals, lengths=lengths, projective=projective, single_root=single_root)
    marginals, gradient = with_gradients(
        function, normal(32, 7, 7, seed=1), np.where(unread, np.float32("nan"), scores)
    )
    assert marginals.dtype == "float32"
    np.testing.assert_allclose(marginals, expected, atol=2e-5)
    assert np.isfinite(gradient).all()
    assert not marginals.numpy()[unread].any() and not gradient.numpy()[unread].any()


@every_tree
def test_tree_gradients_equal_numerical_ones(projective, single_root):
    scores = 2 * normal(3, 6, 6)
    direction = normal(3, 6, 6, seed=1)
    lengths = [5, 3, 1]
    options = {"lengths": lengths, "projective": projective, "single_root": single_root}
    expected = enumeration.numerical_gradient(
        lambda x: np.sum(enumeration.padded_trees(x, **options) * direction), scores
    )
    _, gradient = with_gradients(partial(tree_marginals, **options), direction, scores)
    np.testing.assert_allclose(gradient, expected, atol=1e-5)


@every_tree
def test_minus_infinity_forbids_an_arc(projective, single_root):
    scores = normal(2, 5, 5)
    scores[0, 0, 2:] = scores[0, 1, 2] = scores[1, 1:, 3] = -np.inf
    options = {"lengths": [4, 4], "projective": projective, "single_root": single_root}
    marginals, gradient = with_gradients(partial(tree_marginals, **options), normal(2, 5, 5, seed=1), scores)
    np.testing.assert_allclose(marginals, enumeration.padded_trees(scores, **options), atol=1e-3)
    assert not marginals.numpy()[np.isinf(scores)].any()
    assert np.isfinite(gradient).all()


def test_long_sharp_nonprojective_trees_keep_their_digits():
    scores = at_four_scales(1, 21, 21)
    direction = normal(4, 21, 21, seed=1)
    function = partial(tree_marginals, projective=False, single_root=True)
    exact = with_gradients(function, np.float64(direction), np.float64(scores))
    assert exact[0].dtype == "float64"
    for actual, expected in zip(with_gradients(function, direction, scores), exact, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4)
    np.testing.assert_allclose(exact[0].numpy()[:, 0].sum(axis=1), 1)


def test_long_nonprojective_trees_equal_the_inverse_of_the_laplacian():
    scores = np.float64(normal(41, 41))
    arc_weights = np.exp(scores) * (1 - np.eye(41))
    laplacian = np.diag(arc_weights.sum(axis=0)) - arc_weights
    inverse = np.pad(np.linalg.inv(laplacian[1:, 1:]), (1, 0))
    marginals = tree_marginals(np.float32(scores[None]), projective=False)[0]
    np.testing.assert_allclose(marginals, arc_weights * (np.diag(inverse) - inverse.T), atol=1e-5)


@every_tree
def test_one_token_and_none(projective, single_root):
    np.testing.assert_array_equal(tree_marginals(normal(1, 2, 2), None, projective, single_root), [[[0, 1], [0, 0]]])
    np.testing.assert_array_equal(tree_marginals(normal(1, 1, 1), None, projective, single_root), [[[0]]])


@pytest.mark.parametrize("pairwise", [normal(2, 2, seed=2), [[50, -50], [-50, 50]], [[0, 1], [0.5, -np.inf]]])
def test_padded_chains_equal_enumeration(pairwise):
    unary = at_four_scales(8, 11)
    lengths = np.tile(CHAIN_LENGTHS, 4)
    pairwise = np.float32(pairwise)
    padding = np.arange(11) >= lengths[:, None]
    padded_with_nan = np.where(padding, np.float32("nan"), unary)
    marginals, *gradients = with_gradients(
        partial(chain_marginals, lengths=lengths), normal(32, 11), padded_with_nan, pairwise
    )
    np.testing.assert_allclose(marginals, enumeration.padded_chains(unary, pairwise, lengths), atol=2e-5)
    assert all(np.isfinite(gradient).all() for gradient in gradients)
    assert not marginals.numpy()[padding].any() and not gradients[0].numpy()[padding].any()


def test_chain_gradients_equal_numerical_ones():
    unary = normal(3, 7)
    pairwise = normal(2, 2, seed=1)
    direction = normal(3, 7, seed=2)
    lengths = [7, 4, 1]
    unary[0, 2] = 0  # Where a maximum with zero has a kink.

    def objective(unary, pairwise):
        return np.sum(enumeration.padded_chains(unary, pairwise, lengths) * direction)

    _, by_unary, by_pairwise = with_gradients(partial(chain_marginals, lengths=lengths), direction, unary, pairwise)
    expected = enumeration.numerical_gradient(partial(objective, pairwise=pairwise), unary)
    np.testing.assert_allclose(by_unary, expected, atol=1e-5)
    expected = enumeration.numerical_gradient(partial(objective, unary), pairwise)
    np.testing.assert_allclose(by_pairwise, expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("steps", [1, 5000])
def test_a_chain_without_pairwise_scores_is_a_sigmoid(steps):
    unary = at_four_scales(1, steps)
    np.testing.assert_allclose(chain_marginals(unary, np.zeros((2, 2))), expit(unary), atol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: chain_marginals(normal(3), normal(2, 2)), r"unary scores \(batch, n\).*\(3,\)"),
        (lambda: chain_marginals(normal(1, 3), normal(3, 3)), r"pairwise scores of shape \(2, 2\).*\(3, 3\)"),
        (lambda: chain_marginals(normal(2, 3), normal(2, 2), [3]), "one length for each of 2 rows"),
        (lambda: chain_marginals(normal(1, 3), normal(2, 2), tf.constant([-1])), "from 0 to 3.*received -1"),
        (lambda: chain_marginals(normal(1, 3), normal(2, 2), [1.5]), "received 1.5"),
        (lambda: chain_marginals(normal(1, 3), normal(2, 2), [[True, True, False]]), "received bool"),
        (lambda: tree_marginals(normal(1, 3, 4)), r"\(batch, n \+ 1, n \+ 1\).*\(1, 3, 4\)"),
        (lambda: tree_marginals(keras.Input((4, 4))), "inside a layer"),
        (lambda: tree_marginals(normal(1, 4, 4), [4]), "from 0 to 3.*received 4"),
        (lambda: tree_marginals(normal(1, 4, 4), projective="no"), "true or false for projective"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
