"""The Transformer's parts against NumPy and Keras's quadratic attention."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from samv_keras.attention import RestrictedSelfAttention, SinusoidalPositions, TransformerDecoder, TransformerEncoder


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def with_random_weights(layer, *inputs):
    layer(*inputs)
    layer.set_weights([0.5 * normal(*weight.shape, seed=index) for index, weight in enumerate(layer.weights)])
    return layer


def test_positions_follow_the_formula():
    x = normal(1, 300, 5)
    expected = np.empty((300, 5))
    for column in range(5):
        angles = np.arange(300) / 10_000 ** ((column - column % 2) / 5)
        expected[:, column] = np.cos(angles) if column % 2 else np.sin(angles)
    np.testing.assert_allclose(SinusoidalPositions()(x), x + expected, atol=1e-5)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("steps", "radius"), [(70, 1), (64, 32), (100, 33), (5, 40)])
def test_restricted_attention_equals_kerass_sliding_window(steps, radius, causal):
    x = normal(2, steps, 6)
    mask = normal(2, steps, seed=1) > -1
    restricted = with_random_weights(RestrictedSelfAttention(2, radius, causal), x)
    sliding_window = with_random_weights(keras.layers.MultiHeadAttention(2, 3, sliding_window=radius + 1), x, x)
    expected = sliding_window(x, x, value_mask=mask, use_causal_mask=causal) * mask[..., None]
    np.testing.assert_allclose(restricted(x, mask=mask), expected, atol=1e-5)
    specs = [tf.TensorSpec((None, None, 6)), tf.TensorSpec((None, None), "bool")]
    any_length = tf.function(lambda x, mask: restricted(x, mask=mask), input_signature=specs, autograph=False)
    np.testing.assert_allclose(any_length(x, mask), expected, atol=1e-5)


def test_a_restricted_block_makes_no_tensor_that_grows_faster_than_the_length():
    def largest(block, steps):
        specs = tf.TensorSpec((1, steps, 4)), tf.TensorSpec((1, steps), "bool")
        graph = tf.function(lambda x, mask: block(x, mask=mask), autograph=False).get_concrete_function(*specs).graph
        return max(tensor.shape.num_elements() or 0 for step in graph.get_operations() for tensor in step.outputs)

    blocks = [with_random_weights(TransformerEncoder(2, radius=radius), normal(1, 2, 4)) for radius in (8, None)]
    assert [largest(block, 4096) / largest(block, 1024) for block in blocks] == [4, 16]


def attend(layer, x, memory, allowed):
    """Multi-head attention in NumPy, with the layer's kernels and biases in their order."""
    weights = iter(layer.get_weights())

    def heads(rows):
        return np.einsum("sw,whu->hsu", rows, next(weights)) + next(weights)[:, None]

    query, key, value = heads(x), heads(memory), heads(memory)
    scores = np.where(allowed, query @ key.swapaxes(1, 2) / np.sqrt(key.shape[-1]), -np.inf)
    return np.einsum("hsu,huw->sw", softmax(scores, -1) @ value, next(weights)) + next(weights)


@pytest.mark.parametrize("norm_first", [False, True])
@pytest.mark.parametrize("radius", [None, 2])
@pytest.mark.parametrize("kind", [TransformerEncoder, TransformerDecoder])
def test_blocks_equal_numpy(kind, radius, norm_first):
    def residual(x, sublayer, norm):
        def normalised(x):
            scale, shift = norm.get_weights()
            return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * scale + shift

        return x + sublayer(normalised(x)) if norm_first else normalised(x + sublayer(x))

    def feed_forward(x):
        first, first_bias = block.hidden.get_weights()
        second, second_bias = block.back.get_weights()
        return np.maximum(x @ first + first_bias, 0) @ second + second_bias

    is_decoder = kind is TransformerDecoder
    memory = normal(3, 5, seed=1)
    inputs = [normal(1, 7, 4), memory[None]] if is_decoder else [normal(1, 7, 4)]
    block = with_random_weights(kind(2, radius=radius, norm_first=norm_first), *inputs)
    steps_back = np.arange(7)[:, None] - np.arange(7)
    allowed = (abs(steps_back) <= (radius or 7)) & ((steps_back >= 0) | (not is_decoder))
    x = residual(inputs[0][0], lambda x: attend(block.self_attention, x, x, allowed), block.self_norm)
    if is_decoder:
        x = residual(x, lambda x: attend(block.memory_attention, x, memory, True), block.memory_norm)
    np.testing.assert_allclose(block(*inputs)[0], residual(x, feed_forward, block.feed_norm), atol=1e-4)
    assert not np.allclose(block(*inputs, training=True), block(*inputs), atol=1e-3)
