"""Views, columns, categories and classes are matched by name."""

import keras
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import samv_keras as samv
from tests.helpers import call_eagerly, make_views, tiny_model

ARRAYS, Y = make_views(absent=0.2)
LABELS = np.array(["cat", "dog", "eel"])[Y]
FRAMES = {name: pd.DataFrame(view, columns=list("pqrs")) for name, view in ARRAYS.items()}


@pytest.fixture(scope="module")
def model():
    return tiny_model(samv.MultiViewData(FRAMES, LABELS))


@pytest.mark.parametrize(
    "given",
    [
        dict(sorted(ARRAYS.items())),
        list(ARRAYS.values()),
        {name: frame[list("srqp")] for name, frame in FRAMES.items()},
        {name: pd.DataFrame(view) for name, view in ARRAYS.items()},
        {**FRAMES, "m": FRAMES["m"].iloc[::-1]},
        {name: scipy.sparse.csc_matrix(view) for name, view in ARRAYS.items()},
        samv.MultiViewData({name: frame[list("qpsr")] for name, frame in FRAMES.items()}).views,
        samv.MultiViewData(FRAMES, ["unheard of"] * 60),
    ],
)
def test_every_form_of_the_same_rows_gets_the_same_prediction(model, given):
    for predict in (lambda x: model.predict(x, verbose=0), model.predict_on_batch):
        np.testing.assert_allclose(predict(given), call_eagerly(model, ARRAYS), atol=1e-6)


def test_calling_the_model_on_frames_matches_columns_too(model):
    turned = {name: frame[list("srqp")] for name, frame in FRAMES.items()}
    np.testing.assert_array_equal(call_eagerly(model, turned), call_eagerly(model, ARRAYS))


def test_a_test_set_that_lacks_a_class_is_scored_rightly(model):
    rows = Y > 0
    lacking = samv.MultiViewData({name: view[rows] for name, view in ARRAYS.items()}, LABELS[rows])
    probabilities = call_eagerly(model, ARRAYS)[rows]
    logs = model.evaluate(lacking, verbose=0, return_dict=True)
    assert logs["accuracy"] == pytest.approx(np.mean(probabilities.argmax(axis=1) == Y[rows]))
    assert logs["penalty"] > 0
    entropy = -np.log(probabilities[np.arange(40), Y[rows]]).mean()
    assert logs["loss"] == pytest.approx(entropy + logs["penalty"], abs=1e-6)
    assert model.evaluate(lacking, verbose=0) == [logs["loss"], logs["accuracy"]]


def test_a_view_that_is_not_given_is_absent(model):
    with pytest.warns(UserWarning, match="no view at all"), pytest.warns(UserWarning, match="'a' was not given"):
        predictions = model.predict({"z": ARRAYS["z"], "m": ARRAYS["m"]}, verbose=0)
    np.testing.assert_allclose(predictions, call_eagerly(model, {**ARRAYS, "a": np.full((60, 4), np.nan)}), atol=1e-6)


def test_categories_are_matched_by_name_and_only_training_ones_are_known():
    frame = pd.DataFrame({"site": pd.Categorical(["x", "y"] * 30, ["never", "y", "x"]), "age": np.arange(60.0)})
    model = tiny_model(samv.MultiViewData({"clinic": frame}, Y))
    assert model.schema.views[0].categories == {"site": ("x", "y")}
    new = pd.DataFrame({"age": [3.0, 3, 3], "site": ["y", "new", None]})
    expected = call_eagerly(model, {"clinic": np.array([[1, 3], [-1, 3], [np.nan, 3], [0, 3]], "float32")})
    np.testing.assert_allclose(call_eagerly(model, {"clinic": new}), expected[:3], atol=1e-6)
    assert len(np.unique(expected.round(5), axis=0)) == 3


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ({**ARRAYS, "zz": ARRAYS["z"]}, Y, "Unknown view 'zz'. Did you mean 'z'"),
        ({**ARRAYS, "a": ARRAYS["a"][:, :3]}, Y, "View 'a' must have 4 columns, as in training, but has 3"),
        ({**FRAMES, "a": FRAMES["a"].rename(columns={"q": "Q"})}, Y, "View 'a' lacks the column 'q'"),
        ({**FRAMES, "a": FRAMES["a"].assign(q="text")}, Y, "held numbers in training"),
        ({**ARRAYS, "a": np.full((60, 4), np.inf)}, Y, "infinite"),
        (list(ARRAYS.values())[:2], Y, "received 2"),
        (ARRAYS, Y + 1, "codes from 0 to 2 into model.schema.classes, but it holds '3'"),
        (ARRAYS, LABELS, "MultiViewData"),
        (ARRAYS, np.eye(3)[Y], "one class code a sample"),
        (ARRAYS, Y[:9], "y has 9"),
        (ARRAYS, None, "no labels"),
        (samv.MultiViewData(ARRAYS, Y), None, "does not know the class '0', '1', '2'"),
        (samv.MultiViewData(ARRAYS, LABELS), Y, "its own labels"),
    ],
)
def test_fit_and_evaluate_name_what_does_not_match(model, x, y, message):
    for method in (model.fit, model.evaluate):
        with pytest.raises(samv.InputError, match=message):
            method(x, y, verbose=0)


def test_validation_split_keeps_groups_whole(model, monkeypatch):
    given = []
    monkeypatch.setattr("samv_keras.model.model.fit_model", lambda _, *parts, **__: given.extend(parts))
    groups = np.arange(60) % 15
    views = {name: np.repeat(groups[:, None], 4, axis=1) for name in "zam"}
    model.fit(
        samv.MultiViewData(views, np.array(["cat", "dog", "eel"])[groups % 3], groups=groups), validation_split=0.2
    )
    train, validation = (set(part.views["z"].values[:, 0]) for part in given)
    assert (len(train), len(validation), train & validation) == (12, 3, set())


def test_one_hot_targets_serve_a_users_own_loss():
    model = tiny_model(samv.MultiViewData(ARRAYS, Y))
    expected = model.test_on_batch(ARRAYS, Y)[0]
    model.compile("sgd", keras.losses.CategoricalCrossentropy(), metrics=["accuracy"])
    assert model.test_on_batch(ARRAYS, np.eye(3)[Y])[0] == pytest.approx(expected)
