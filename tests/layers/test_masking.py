"""The one masked softmax, which the fusions and the attention layers share."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

import samv_keras as samv
from samv_keras.masking import masked_softmax
from tests.helpers import call_eagerly, lean_model, make_data

SCORES = np.float32([[0, 1, 2], [3, -1, 0], [1, 2, 0], [2, 0, 1]])
MASK = np.array([[1, 1, 1], [1, 0, 1], [0, 1, 0], [0, 0, 0]], bool)
DIRECTION = np.random.default_rng(0).normal(size=SCORES.shape).astype("float32")


def reference(scores, mask):
    """SciPy's softmax of each row's unmasked scores, in float64."""
    weights = np.zeros(scores.shape)
    for row in np.flatnonzero(mask.any(axis=1)):
        weights[row, mask[row]] = softmax(np.float64(scores[row, mask[row]]))
    return weights


def weights_and_gradient(scores, mask):
    scores = tf.convert_to_tensor(scores)
    with tf.GradientTape() as tape:
        tape.watch(scores)
        weights = masked_softmax(scores, mask)
    gradient = tape.gradient(weights, scores, DIRECTION[:, : scores.shape[1]])
    return weights.numpy(), tf.cast(gradient, "float32").numpy()


@pytest.mark.parametrize("shift", [0, -3e4, -1e6, -1e25, -3e38, 3e38])
@pytest.mark.parametrize("masked_value", [0, np.nan, np.inf])
def test_weights_and_gradients_are_the_softmaxs_for_any_finite_scores(shift, masked_value):
    scores = np.where(MASK, SCORES + np.float32(shift), np.float32(masked_value))
    weights, gradient = weights_and_gradient(scores, MASK)
    expected = reference(scores, MASK)
    expected_gradient = expected * (DIRECTION - np.sum(expected * DIRECTION, axis=1, keepdims=True))
    np.testing.assert_allclose(weights, expected, atol=1e-6)
    np.testing.assert_allclose(gradient, expected_gradient, atol=1e-6)
    assert not weights[~MASK].any() and not gradient[~MASK].any()


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_lone_view_has_the_weight_one_or_zero_and_no_warning():
    weights, gradient = weights_and_gradient(SCORES[:, :1] - 1e6, MASK[:, :1])
    np.testing.assert_array_equal(weights, MASK[:, :1])
    np.testing.assert_array_equal(gradient, 0)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("shift", [0, -6e4])
def test_half_precision_scores_give_float32_weights(dtype, shift):
    scores = tf.cast(SCORES + shift, dtype)
    weights, gradient = weights_and_gradient(scores, MASK)
    assert weights.dtype == "float32"
    np.testing.assert_allclose(weights, reference(tf.cast(scores, "float32").numpy(), MASK), atol=1e-6)
    assert np.isfinite(gradient).all()


def test_it_gives_the_same_under_xla():
    scores = SCORES - np.float32(1e6)
    weights = tf.function(masked_softmax, jit_compile=True, autograph=False)(tf.constant(scores), tf.constant(MASK))
    np.testing.assert_allclose(weights, reference(scores, MASK), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("quantize", "tolerance"), [(None, 1e-5), ("float16", 2e-3), ("dynamic", 2e-2)])
def test_very_low_scores_and_absent_views_give_the_same_in_tflite(quantize, tolerance, tmp_path):
    data = make_data(absent=0.3)
    model = lean_model(data, fusion="weighted_sum")
    fusion = model.get_layer("fusion")
    fusion.set_weights([SCORES[0]])
    expected = call_eagerly(model, data)

    fusion.set_weights([SCORES[0] - 1e6])  # A shift of all scores changes no softmax.
    np.testing.assert_allclose(call_eagerly(model, data), expected, atol=1e-6)
    export = samv.export_tflite(model, tmp_path / "model.tflite", data, quantize=quantize)
    assert export.largest_difference < tolerance
