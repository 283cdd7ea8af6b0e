"""`Attention` against its formulas, and its two ways of training hard choices."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit, softmax

from samv_keras import InputError
from samv_keras.attention import Attention, Reinforce
from tests.attention import enumeration

RANDOM = np.random.default_rng(0)
QUERY, VALUE, KEY = (RANDOM.normal(size=(5, 4, width)).astype("float32") for width in (3, 6, 2))


def call_with_random_weights(layer):
    """The context, the attention weights, and the layer's trainable variables by name."""
    layer.build(QUERY.shape, VALUE.shape, KEY.shape)
    random = np.random.default_rng(1)
    layer.set_weights([random.normal(size=weight.shape) for weight in layer.weights])
    context, weights = layer(QUERY, VALUE, KEY, return_attention_scores=True)
    return context, weights, {variable.name: variable.numpy() for variable in layer.weights}


def test_additive_scores():
    context, weights, parameters = call_with_random_weights(Attention(units=7, bounded=True))
    hidden = (
        (QUERY @ parameters["query_kernel"])[:, :, None]
        + (KEY @ parameters["key_kernel"])[:, None]
        + parameters["bias"]
    )
    assert hidden.shape[-1] == 7
    np.testing.assert_allclose(weights, softmax(np.tanh(np.tanh(hidden) @ parameters["vector"][:, 0]), -1), atol=1e-6)
    np.testing.assert_allclose(context, weights.numpy() @ VALUE, atol=1e-5)


@pytest.mark.parametrize("distribution", ["softmax", "sigmoid", "chain", "gumbel", "reinforce"])
def test_weights_from_multiplicative_scores(distribution):
    _, weights, parameters = call_with_random_weights(Attention(distribution, "multiplicative"))
    scores = QUERY @ parameters["kernel"] @ KEY.swapaxes(1, 2)
    if distribution == "chain":
        marginals = np.apply_along_axis(enumeration.chain, 2, scores, parameters["pairwise"])
        expected = 2 * marginals / marginals.sum(axis=2, keepdims=True)
    elif distribution == "softmax":
        expected = softmax(scores, -1)
    elif distribution == "sigmoid":
        expected = expit(scores)
    else:
        expected = np.eye(4)[scores.argmax(-1)]
    np.testing.assert_allclose(weights, expected, atol=1e-5)


def test_scaled_scores():
    _, weights, parameters = call_with_random_weights(Attention(score="multiplicative", scaled=True))
    np.testing.assert_allclose(
        weights, softmax(QUERY @ parameters["kernel"] @ KEY.swapaxes(1, 2) / 2**0.5, -1), atol=1e-5
    )


@pytest.mark.parametrize(("kind", "single_root"), [("projective", True), ("nonprojective", False)])
def test_a_tree_gives_each_step_its_soft_parent(kind, single_root):
    context, weights, parameters = call_with_random_weights(
        Attention(f"{kind}_tree", "multiplicative", single_root=single_root)
    )
    for row in range(len(QUERY)):
        scores = np.vstack([parameters["root_key"], KEY[row]]) @ (QUERY[row] @ parameters["kernel"]).T
        heads = enumeration.tree(np.pad(scores, ((0, 0), (1, 0))), kind == "projective", single_root)[:, 1:].T
        np.testing.assert_allclose(weights[row], heads[:, 1:], atol=1e-5)
        np.testing.assert_allclose(context[row], heads @ np.vstack([parameters["root_value"], VALUE[row]]), atol=1e-5)


def test_the_chains_penalty():
    layer = Attention("chain", pairwise_penalty=0.5)
    *_, parameters = call_with_random_weights(layer)
    assert float(sum(layer.losses)) == pytest.approx(0.5 * np.sum(parameters["pairwise"] ** 2))


SCORES = np.float32([0.5, -1, 1.2])
STEP_VALUES = np.float32([1, 4, -2])


def choosing_model(distribution, **options):
    """A model that returns the value of the step it takes, and whose only weights are the three scores."""
    one = keras.Input((1, 1))
    layer = Attention(distribution, "multiplicative", seed=0, **options)
    keys = one * np.eye(3, dtype="float32")
    model = keras.Model(one, layer(one, one * STEP_VALUES[:, None], keys)[:, 0])
    layer.set_weights([SCORES[None]])
    return model


def test_gumbel_draws_from_the_softmax_and_has_the_relaxed_gradient():
    model = choosing_model("gumbel", temperature=0.5)
    ones = np.ones((20_000, 1, 1), "float32")
    with tf.GradientTape() as tape:
        outputs = model(ones, training=True)
    np.testing.assert_allclose((outputs.numpy() == STEP_VALUES).mean(axis=0), softmax(SCORES), atol=0.01)
    assert (outputs.numpy() != model(ones, training=True)).numpy().any()
    soft = softmax((SCORES + np.random.default_rng(0).gumbel(size=(200_000, 3))) / 0.5, axis=1)
    expected = np.mean(soft * (STEP_VALUES - soft @ STEP_VALUES[:, None]) / 0.5, axis=0)
    np.testing.assert_allclose(tape.gradient(outputs, model.trainable_weights)[0][0] / len(ones), expected, atol=0.02)


@pytest.mark.parametrize("loss", ["mse", keras.losses.MeanSquaredError()])
def test_reinforce_is_unbiased_whatever_its_baseline(loss):
    def objective(scores):
        probabilities = softmax(scores)
        return 0.5 * probabilities @ (STEP_VALUES - 1) ** 2 + 2 * probabilities @ np.log(probabilities)

    rows = 100_000
    trainer = Reinforce(choosing_model("reinforce"), entropy_weight=2)
    trainer.compile(loss=loss)
    trainer.baseline.assign(3)
    with tf.GradientTape() as tape:
        outputs = trainer(np.ones((rows, 1, 1), "float32"), training=True)
        training_loss = trainer.compute_loss(None, np.ones(rows, "float32"), outputs, np.full(rows, 0.5, "float32"))
    (gradient,) = tape.gradient(training_loss, trainer.trainable_weights)
    np.testing.assert_allclose(gradient[0], enumeration.numerical_gradient(objective, SCORES), atol=0.02)
    assert float(training_loss) == pytest.approx(0.5 * np.mean((outputs.numpy() - 1) ** 2), rel=1e-4)
    assert trainer.baseline.numpy() == pytest.approx(0.9 * 3 + 0.1 * float(training_loss), rel=1e-4)


def test_reinforce_learns_in_fit_and_is_saved(tmp_path):
    model = choosing_model("reinforce")
    ones = np.ones((256, 1, 1), "float32")
    targets = np.full(256, 4.0)
    trainer = Reinforce(model, baseline_decay=0.5)
    trainer.compile(keras.optimizers.Adam(0.1), "mse", jit_compile=True)
    assert model(ones)[0] == -2
    trainer.fit(ones, targets, epochs=5, validation_data=(ones, targets), verbose=0)
    trainer.save(tmp_path / "trainer.keras")
    loaded = keras.models.load_model(tmp_path / "trainer.keras")
    assert model(ones)[0] == loaded.model(ones)[0] == 4
    assert (loaded.baseline.numpy(), loaded.baseline_decay) == (trainer.baseline.numpy(), 0.5)


def test_reinforce_and_its_layer_each_say_when_the_other_is_missing():
    ones = np.ones((2, 1, 1), "float32")
    with pytest.warns(UserWarning, match=r"learn only if you fit samv.attention.Reinforce"):
        choosing_model("reinforce")(ones, training=True)
    trainer = Reinforce(choosing_model("gumbel"))
    trainer.compile(loss="mse")
    with pytest.raises(InputError, match="has no Attention"):
        trainer.compute_loss(ones, ones[:, 0], trainer(ones, training=True))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Attention("softmx"), "Did you mean 'softmax'"),
        (lambda: Attention(score="dot"), "Unknown score 'dot'"),
        (lambda: Attention("chain", single_root=True), "single_root applies only to 'projective_tree'"),
        (lambda: Attention("gumbel", temperature=0), "above 0 for temperature"),
        (lambda: Attention()(QUERY[:, 0], VALUE), r"query as \(batch, steps, width\).*\(5, 3\)"),
        (lambda: Attention()(QUERY, VALUE, KEY[:, :3]), "one key for each of 4 values"),
        (lambda: Attention("projective_tree")(QUERY[:, :1], VALUE), "query has 1 steps and value has 4"),
        (lambda: Reinforce(Attention("reinforce")), "expected a Keras model"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
