"""The one contract, for every entry in the table."""

import inspect

import numpy as np
import pytest
import tensorflow as tf

from samv_keras.layers.fusions import FUSIONS

Z = np.random.default_rng(0).normal(size=(4, 3, 5)).astype("float32")
PRESENT = np.array([[1, 1, 1], [0, 1, 1], [0, 0, 1], [0, 0, 0]], bool)
every_fusion = pytest.mark.parametrize("fusion", FUSIONS.values(), ids=list(FUSIONS))


@every_fusion
@pytest.mark.parametrize("junk", [np.nan, 1e30])
def test_an_absent_view_reaches_neither_rows_nor_gradients(fusion, junk):
    layer, spoiled = fusion(), tf.constant(np.where(PRESENT[..., None], Z, np.float32(junk)))
    with tf.GradientTape() as tape:
        tape.watch(spoiled)
        fused = layer(spoiled, mask=PRESENT)
        loss = tf.reduce_sum(fused**2) + sum(layer.losses)
    gradients = tape.gradient(loss, [spoiled, *layer.trainable_weights])
    np.testing.assert_array_equal(fused, layer(Z, mask=PRESENT))
    assert fused.shape[::2] == (4, 5)
    assert not fused.numpy()[3].any()
    assert all(np.isfinite(gradient).all() for gradient in gradients)
    assert not gradients[0].numpy()[~PRESENT].any()


@every_fusion
def test_weights_sum_to_one_over_present_views_and_give_the_rows(fusion):
    if "return_attention_scores" not in inspect.signature(fusion.call).parameters:
        assert fusion in (FUSIONS["max"], FUSIONS["concat"])
        return
    fused, weights = fusion()(Z, mask=PRESENT, return_attention_scores=True)
    assert not (weights.numpy() * ~PRESENT[:, None]).any()
    np.testing.assert_allclose(weights.numpy().sum(axis=2).T, [[1, 1, 1, 0]] * weights.shape[1], atol=1e-6)
    np.testing.assert_allclose(fused, weights.numpy() @ Z, atol=1e-6)


@every_fusion
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_config_and_mixed_precision(fusion, policy):
    exact = fusion()
    expected = exact(Z, mask=PRESENT)
    mixed = fusion.from_config({**exact.get_config(), "dtype": policy})
    mixed(Z)
    mixed.set_weights(exact.get_weights())
    fused = mixed(Z, mask=PRESENT)
    assert fused.dtype == policy.removeprefix("mixed_")
    np.testing.assert_allclose(tf.cast(fused, "float32"), expected, atol=0.05)


def test_poolings_equal_numpy():
    masked = np.ma.masked_array(Z, np.broadcast_to(~PRESENT[..., None], Z.shape))
    np.testing.assert_allclose(FUSIONS["max"]()(Z, mask=PRESENT)[:, 0], masked.max(axis=1).filled(0))
    np.testing.assert_allclose(FUSIONS["mean"]()(Z, mask=PRESENT)[:, 0], masked.mean(axis=1).filled(0), atol=1e-6)
    np.testing.assert_allclose(FUSIONS["concat"]()(Z, mask=PRESENT), masked.filled(0))
    weighted = FUSIONS["weighted_sum"]()
    weighted.build(Z.shape)
    weighted.set_weights([np.log([1, 2, 5])])
    expected = np.ma.average(masked, axis=1, weights=[1, 2, 5]).filled(0)
    np.testing.assert_allclose(weighted(Z, mask=PRESENT)[:, 0], expected, atol=1e-6)
