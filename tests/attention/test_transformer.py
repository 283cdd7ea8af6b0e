"""The Transformer's parts against NumPy and Keras's quadratic attention."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from samv_keras.attention import RestrictedSelfAttention, SinusoidalPositions, TransformerDecoder, TransformerEncoder


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def shaken(layer, *inputs):
    layer(*inputs)
    layer.set_weights([0.5 * normal(*weight.shape, seed=at) for at, weight in enumerate(layer.weights)])
    return layer


def test_positions_follow_the_formula():
    x, expected = normal(1, 300, 5), np.empty((300, 5))
    for column in range(5):
        expected[:, column] = (np.cos if column % 2 else np.sin)(np.arange(300) / 10_000 ** ((column - column % 2) / 5))
    np.testing.assert_allclose(SinusoidalPositions()(x), x + expected, atol=1e-5)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("steps", "radius"), [(70, 1), (64, 32), (100, 33), (5, 40)])
def test_restricted_attention_equals_kerass_sliding_window(steps, radius, causal):
    x, mask = normal(2, steps, 6), normal(2, steps, seed=1) > -1
    ours = shaken(RestrictedSelfAttention(2, radius, causal), x)
    stock = shaken(keras.layers.MultiHeadAttention(2, 3, sliding_window=radius + 1), x, x)
    expected = stock(x, x, value_mask=mask, use_causal_mask=causal) * mask[..., None]
    np.testing.assert_allclose(ours(x, mask=mask), expected, atol=1e-5)
    specs = [tf.TensorSpec((None, None, 6)), tf.TensorSpec((None, None), "bool")]
    any_length = tf.function(lambda x, mask: ours(x, mask=mask), input_signature=specs, autograph=False)
    np.testing.assert_allclose(any_length(x, mask), expected, atol=1e-5)


def test_a_restricted_block_makes_no_tensor_that_grows_faster_than_the_length():
    def largest(block, steps):
        specs = tf.TensorSpec((1, steps, 4)), tf.TensorSpec((1, steps), "bool")
        graph = tf.function(lambda x, mask: block(x, mask=mask), autograph=False).get_concrete_function(*specs).graph
        return max(tensor.shape.num_elements() or 0 for step in graph.get_operations() for tensor in step.outputs)

    blocks = [shaken(TransformerEncoder(2, radius=radius), normal(1, 2, 4)) for radius in (8, None)]
    assert [largest(block, 4096) / largest(block, 1024) for block in blocks] == [4, 16]


def attend(weights, x, memory, allowed):
    def heads(rows):
        return np.einsum("sw,whu->hsu", rows, next(weights)) + next(weights)[:, None]

    query, key, value = heads(x), heads(memory), heads(memory)
    scores = np.where(allowed, query @ key.swapaxes(1, 2) / np.sqrt(key.shape[-1]), -np.inf)
    return np.einsum("hsu,huw->sw", softmax(scores, -1) @ value, next(weights)) + next(weights)


@pytest.mark.parametrize("norm_first", [False, True])
@pytest.mark.parametrize("radius", [None, 2])
@pytest.mark.parametrize("kind", [TransformerEncoder, TransformerDecoder])
def test_blocks_equal_numpy(kind, radius, norm_first):
    def residual(x, part, norm):
        def normalised(x):
            scale, shift = norm.get_weights()
            return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * scale + shift

        return x + part(normalised(x)) if norm_first else normalised(x + part(x))

    def feed(x):
        first, first_bias, second, second_bias = *block.hidden.get_weights(), *block.back.get_weights()
        return np.maximum(x @ first + first_bias, 0) @ second + second_bias

    decodes, memory = kind is TransformerDecoder, normal(3, 5, seed=1)
    inputs = [normal(1, 7, 4), memory[None]][: 1 + decodes]
    block = shaken(kind(2, radius=radius, norm_first=norm_first), *inputs)
    behind = np.arange(7)[:, None] - np.arange(7)
    allowed = (abs(behind) <= (radius or 7)) & ((behind >= 0) | (not decodes))
    x = residual(
        inputs[0][0], lambda x: attend(iter(block.self_attention.get_weights()), x, x, allowed), block.self_norm
    )
    if decodes:
        x = residual(
            x, lambda x: attend(iter(block.memory_attention.get_weights()), x, memory, True), block.memory_norm
        )
    np.testing.assert_allclose(block(*inputs)[0], residual(x, feed, block.feed_norm), atol=1e-4)
    assert not np.allclose(block(*inputs, training=True), block(*inputs), atol=1e-3)
