"""StructuredSelfAttention against the paper's equations."""

import keras
import numpy as np
import pytest

import samv_keras as samv


def reference(z, present, w_s1, w_s2):
    """The paper's equations, a sample at a time in float64, with absent views taken out of Z."""
    weights = np.zeros((len(z), len(w_s2), z.shape[1]))
    fused = []
    penalties = []
    for index, (rows, kept) in enumerate(zip(z.astype("float64"), present, strict=True)):
        scores = np.exp(w_s2 @ np.tanh(w_s1 @ rows[kept].T))
        a = scores / scores.sum(axis=1, keepdims=True)
        weights[index][:, kept] = a
        fused.append(a @ rows[kept])
        penalties.append(np.linalg.norm(a @ a.T - np.eye(len(a)), "fro") ** 2)
    return weights, np.array(fused), np.mean(penalties)


@pytest.mark.parametrize("seed", range(8))
def test_weights_rows_and_penalty_equal_numpy(seed):
    random = np.random.default_rng(seed)
    views, width, units, hops = (int(size) for size in random.integers(1, 7, size=4))
    z = random.normal(size=(5, views, width)).astype("float32")
    present = random.random((5, views)) < (0.6 if seed % 2 else 1)
    present[:, 0] |= ~present.any(axis=1)
    z[~present] = np.nan
    layer = samv.StructuredSelfAttention(units, hops, 0.7)
    fused, weights = layer(z, mask=present if seed % 2 else None, return_attention_scores=True)
    expected_weights, expected_fused, penalty = reference(z, present, layer.w_s1.numpy().T, layer.w_s2.numpy().T)
    np.testing.assert_allclose(weights, expected_weights, atol=1e-5)
    np.testing.assert_allclose(fused, expected_fused, atol=1e-5)
    np.testing.assert_allclose(layer.losses, [0.7 * penalty], atol=1e-5)


@pytest.mark.parametrize(("hops", "views"), [(2, 2), (3, 2), (2, 5)])
def test_penalty_of_uniform_attention_has_its_closed_form(hops, views):
    layer = samv.StructuredSelfAttention(3, hops, 1.0)
    layer(np.ones((2, views, 4), "float32"))
    assert float(layer.losses[0]) == pytest.approx(hops - 2 * hops / views + (hops / views) ** 2)


def test_hops_default_to_the_number_of_views():
    assert samv.StructuredSelfAttention(3)(keras.Input((5, 4))).shape == (None, 5, 4)


def test_an_empty_batch_has_no_penalty():
    layer = samv.StructuredSelfAttention(3, 2, 1.0)
    layer(np.ones((0, 2, 4), "float32"))
    assert float(layer.losses[0]) == 0


@pytest.mark.parametrize("arguments", [(0,), (3, 0), (3, 2, -1), (3, 2, float("nan")), (2.5,)])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(samv.InputError, match="received"):
        samv.StructuredSelfAttention(*arguments)
