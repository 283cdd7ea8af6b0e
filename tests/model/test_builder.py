import keras
import numpy as np
import pytest

import samv_keras as samv
from samv_keras.model.config import Config
from tests.helpers import (
    EXTENDED,
    FUSIONS,
    assert_same_weights,
    call_eagerly,
    lean_model,
    make_data,
    make_views,
    tiny_model,
)
from tests.own_layers import GatedSum, LinearHead, SoftmaxHead

DATA = make_data()


def test_the_paper_preset_is_the_published_network():
    model = samv.build_model(DATA, preset="paper")
    encoder = 5 * 1024 + 1025 * 512 + 513 * 128
    published = 3 * encoder + 128 * 300 + 300 * 3 + (3 * 128 + 1) * 512 + 513 * 3
    assert sum(np.prod(weight.shape) for weight in model.trainable_weights) == published
    assert (model.get_layer("fusion").penalty, model.get_layer("head").dropout) == (1e-4, 0.5)
    assert {name: tensor.name for name, tensor in model.input.items()} == {"z": "z", "a": "a", "m": "m"}


@pytest.mark.parametrize(
    ("preset", "row"),
    [
        ("leaves", ((64, 32, 16), 3, 4)),
        ("reuters", ((2048, 1024, 512), 2, 16)),
        ("yaleface", ((1024, 512, 512), 2, 32)),
        ("bbc", ((1024, 512, 512), 4, 32)),
        *((name, ((1024, 512, 128), 2, 16)) for name in ("cornell", "texas", "washington", "wisconsin")),
    ],
)
def test_presets_are_table_2(preset, row):
    config = Config.of(preset)
    assert (config.encoder_units, config.hops, config.batch_size) == row
    assert (config.attention_units, config.head_units, config.dropout, config.penalty) == (300, 512, 0.5, 1e-4)


@pytest.mark.parametrize("fusion", ["attention", *(pytest.param(name, marks=EXTENDED) for name in FUSIONS[1:])])
def test_every_fusion_learns_with_absent_views(fusion):
    train, test = make_data(rows=96, absent=0.4), make_data(absent=0.4, seed=1)
    build = tiny_model if fusion == "attention" else lean_model
    model = build(train, fusion=fusion, learning_rate=0.02, dropout=0)
    model.fit(train, epochs=25, verbose=0)
    assert np.mean(call_eagerly(model, test).argmax(axis=1) == test.y) > 0.9
    with pytest.warns(UserWarning, match="1 of 1 samples have no view at all"):
        nothing = call_eagerly(model, samv.MultiViewData({name: np.full((1, 4), np.nan) for name in "zam"}))
    assert nothing.sum() == pytest.approx(1)


@pytest.mark.parametrize(("options", "rate"), [({}, 0.2), ({"drop_counts": False}, 0), ({"preset": "paper"}, 0)])
def test_only_counts_lose_single_cells(options, rate):
    model = lean_model(DATA, scaling={"a": "counts"}, dropout=0.2, **options)
    assert [model.encoder_of(name).input_dropout for name in "zam"] == [0, rate, 0]
    assert not Config.from_stored({}).drop_counts


def test_per_view_options_go_by_name():
    views, y = make_views()
    views["words"] = np.random.default_rng(0).poisson(0.1, (60, 80))
    model = tiny_model(samv.MultiViewData(views, y), encoder_units={"a": (5, 8), "*": 8}, scaling={"m": "none"})
    assert model.config.scaling == {"z": "standard", "a": "standard", "m": "none", "words": "counts"}
    assert [tuple(model.get_layer(f"{name}_encoder").units) for name in "za"] == [(8,), (5, 8)]


def test_a_seed_gives_the_weights_and_so_does_keras():
    layers = {"fusion": GatedSum, "head": LinearHead}
    assert_same_weights(tiny_model(DATA, seed=4, **layers), tiny_model(DATA, seed=4, **layers))
    unseeded = []
    for seed in (1, 1, 2):
        keras.utils.set_random_seed(seed)
        unseeded.append(call_eagerly(tiny_model(DATA, seed=None), DATA))
    assert np.array_equal(unseeded[0], unseeded[1])
    assert not np.allclose(unseeded[0], unseeded[2])


def test_a_head_may_return_scores_or_probabilities():
    scores, probabilities = (call_eagerly(tiny_model(DATA, head=head), DATA) for head in (LinearHead, SoftmaxHead))
    np.testing.assert_allclose(scores, probabilities, atol=1e-6)


class NoMask(keras.layers.Layer):
    def call(self, z):
        return z


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"atention_units": 3}, "Unknown option 'atention_units'. Did you mean 'attention_units'"),
        ({"preset": "cornel"}, "Did you mean 'cornell'"),
        ({"fusion": "maximum"}, "Did you mean 'max'"),
        ({"schedule": "cosin"}, "Did you mean 'cosine'"),
        ({"encoder_units": {"q": (4,)}}, "Unknown view in encoder_units 'q'"),
        ({"encoder_units": {"z": (4,)}}, "same width"),
        ({"encoder_units": ()}, "at least one width"),
        ({"hops": 0}, "at least 1 for hops"),
        ({"dropout": 1}, "below 1 for dropout"),
        ({"learning_rate": "fast"}, "learning_rate"),
        ({"fusion": len}, "layer class"),
        ({"fusion": NoMask}, "needs a `mask` argument"),
        ({"head": NoMask()}, r"must return \(batch, 3\)"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(samv.InputError, match=message):
        tiny_model(DATA, **options)


@pytest.mark.parametrize(
    ("train", "message"),
    [
        (DATA[DATA.y == 1], "only one class, 'dog'"),
        (samv.MultiViewData(DATA.views), "no labels"),
        (DATA.views, "Expected samv.MultiViewData"),
        (samv.MultiViewData({**DATA.views, "q": np.full(60, np.nan)}, DATA.y), "'q' is absent from every"),
    ],
)
def test_rows_that_cannot_be_learned_from_are_named(train, message):
    with pytest.raises(samv.InputError, match=message):
        tiny_model(train)
