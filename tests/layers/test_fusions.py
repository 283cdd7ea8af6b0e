"""The one contract, for every entry in the table."""

import inspect

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit

import samv_keras as samv
from samv_keras.layers.fusions import FUSIONS
from samv_keras.model.fitting.fingerprint import fingerprint
from tests.attention import enumeration
from tests.helpers import call_eagerly, make_data, tiny_model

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
def test_weights_are_shares_of_present_views_and_give_the_rows(fusion):
    if "return_attention_scores" not in inspect.signature(fusion.call).parameters:
        assert fusion in (FUSIONS["max"], FUSIONS["concat"], FUSIONS["transformer"])
        return
    fused, weights = fusion()(Z, mask=PRESENT, return_attention_scores=True)
    assert not (weights.numpy() * ~PRESENT[:, None]).any()
    assert ((weights >= 0) & (weights <= 1 + 1e-6)).numpy().all()
    by_view = fusion is FUSIONS["tree"]  # Its rows are the views, each with its parent added.
    if fusion is not FUSIONS["sigmoid"]:
        totals = PRESENT.T if by_view else [[1, 1, 1, 0]] * weights.shape[1]
        np.testing.assert_allclose(weights.numpy().sum(axis=2).T, totals, atol=1e-6)
    np.testing.assert_allclose(fused, weights.numpy() @ Z + (Z * PRESENT[..., None] if by_view else 0), atol=1e-6)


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


def shaken(name, **options):
    """The fusion with random weights, and those by name."""
    layer, random = FUSIONS[name](**options), np.random.default_rng(1)
    layer.build(Z.shape)
    layer.set_weights([random.normal(size=weight.shape) for weight in layer.weights])
    return layer, {weight.name: weight.numpy() for weight in layer.weights}


@pytest.mark.parametrize("name", ["sigmoid", "hard", "chain"])
def test_hops_follow_their_distribution_over_the_present_views(name):
    layer, own = shaken(name, attention_units=4, hops=2)
    present = np.array([[1, 1, 1], [1, 0, 1], [0, 1, 1], [0, 1, 0]], bool)
    _, weights = layer(Z, mask=present, return_attention_scores=True)
    scores = np.tanh(Z @ own["w_s1"]) @ own["w_s2"] + own["view_scores"]
    for row, hop in np.ndindex(4, 2):
        kept = scores[row, present[row], hop]
        expected = {"sigmoid": expit(kept), "hard": kept == kept.max()}.get(name)
        if name == "chain":
            expected = enumeration.chain(kept, own["pairwise"]) / enumeration.chain(kept, own["pairwise"]).sum()
        np.testing.assert_allclose(weights.numpy()[row, hop, present[row]], expected, atol=1e-5)


def test_the_hard_fusion_draws_present_views_in_training():
    rows = np.ones((200, 1, 1), "float32") * Z[:1]
    _, weights = FUSIONS["hard"]()(rows, mask=PRESENT[[1] * 200], return_attention_scores=True, training=True)
    assert set(map(tuple, weights.numpy()[:, 0])) == {(0, 1, 0), (0, 0, 1)}


def test_the_tree_fusions_weights_are_those_of_parents():
    layer, own = shaken("tree", attention_units=4)
    _, weights = layer(Z, mask=PRESENT, return_attention_scores=True)
    for row in range(3):
        nodes = np.vstack([own["root"], Z[row, PRESENT[row]]])
        hidden = (nodes @ own["key_kernel"])[:, None] + nodes @ own["query_kernel"] + own["bias"]
        arcs = enumeration.tree(np.tanh(hidden) @ own["vector"][:, 0], projective=False, single_root=False)
        found = weights.numpy()[row][np.ix_(PRESENT[row], PRESENT[row])]
        np.testing.assert_allclose(found, arcs[1:, 1:].T + np.diag(arcs[0, 1:]), atol=1e-5)


def test_in_the_transformer_fusion_views_read_each_other_and_know_their_names():
    layer, _ = shaken("transformer")
    fused = layer(Z).numpy()
    assert not np.allclose(layer(Z * np.float32([[1], [1], [-1]]))[:, 0], fused[:, 0], atol=1e-2)
    assert not np.allclose(layer(Z[:, ::-1])[:, ::-1], fused, atol=1e-2)


class SideBySide(keras.layers.Layer):
    """Several fusions as one, since each export takes seconds."""

    def build(self, shape):
        self.fusions = [FUSIONS[name]() for name in ("sigmoid", "hard", "transformer", "tree", "chain")]
        for fusion in self.fusions:
            fusion.build(shape)

    def call(self, z, mask=None):
        return keras.ops.concatenate([fusion(z, mask=mask) for fusion in self.fusions], axis=1)


def test_the_attention_familys_fusions_are_saved_and_fit_in_tflite(tmp_path):
    data = make_data(absent=0.3)
    model = tiny_model(data, fusion=SideBySide)
    fusion, random = model.get_layer("fusion"), np.random.default_rng(0)
    fusion.set_weights([random.normal(0, 0.3, weight.shape) for weight in fusion.weights])
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(call_eagerly(loaded, data), call_eagerly(model, data))
    assert samv.export_tflite(loaded, tmp_path / "model.tflite", data).largest_difference < 1e-5


@pytest.mark.parametrize("name", FUSIONS)
def test_models_with_the_fusion_can_share_a_compiled_step(name):
    assert fingerprint(tiny_model(make_data(names="za"), fusion=name)) is not None
