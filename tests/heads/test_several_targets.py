"""One backbone, with a head for each of a class and a number."""

import keras
import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
from ai_edge_litert.interpreter import Interpreter

import samv_keras as samv
from tests.helpers import DISTILLED, make_views, tiny_model

TASK = {"subtype": "classification", "dose": "regression"}


def make_study(rows=96, seed=0):
    views, y = make_views(rows=rows, seed=seed)
    labels = pd.DataFrame({"subtype": np.array(["cat", "dog", "eel"])[y], "dose": 500 + 100.0 * views["z"][:, 0]})
    return samv.MultiViewData(views, labels, task=TASK)


TRAIN, TEST = make_study(), make_study(seed=1)


def assert_has_learned_both(model):
    predictions = model.predict_on_batch(TEST)
    assert np.mean(predictions["subtype"].argmax(axis=1) == TEST.y["subtype"]) > 0.9
    assert sklearn.metrics.r2_score(TEST.y["dose"], predictions["dose"]) > 0.8


@pytest.fixture(scope="module")
def model():
    model = tiny_model(TRAIN, learning_rate=0.02, dropout=0)
    model.fit(TRAIN, validation_split=0.25, epochs=40, verbose=0)
    return model


def test_fit_learns_both_and_logs_each_under_its_name(model):
    assert_has_learned_both(model)
    logs, predictions = model.test_on_batch(TEST, return_dict=True), model.predict_on_batch(TEST)
    errors = predictions["dose"][:, 0] - TEST.y["dose"]
    loss = (
        sklearn.metrics.log_loss(TEST.y["subtype"], predictions["subtype"]) + np.mean(errors**2) / TRAIN.y["dose"].var()
    )
    assert logs["loss"] == pytest.approx(loss + logs["penalty"], rel=1e-4)
    assert logs["dose_mae"] == pytest.approx(np.abs(errors).mean(), rel=1e-4)
    assert "val_subtype_accuracy" in model.history.history


def test_labels_are_matched_by_name(model):
    labels = pd.DataFrame({"dose": TEST.y["dose"], "subtype": TEST.classes[TEST.y["subtype"]]})
    reordered = samv.MultiViewData(TEST.views, labels, task=dict(reversed(TASK.items())))
    assert model.test_on_batch(reordered) == model.test_on_batch(TEST.views, labels) == model.test_on_batch(TEST)
    with pytest.raises(samv.InputError, match="several targets"):
        model.test_on_batch(samv.MultiViewData(TEST.views, labels["subtype"]))


def test_the_teacher_teaches_both_and_the_class_is_calibrated():
    model = tiny_model(TRAIN, **DISTILLED)
    history = samv.distill(model, TRAIN, TEST[:30], epochs=12).history
    assert history["val_accuracy"][-1] > 0.9 and samv.calibrate(model, TEST[:30]) != 1
    assert_has_learned_both(model)


def test_it_is_saved_and_exported_with_named_outputs(model, tmp_path):
    model.save(tmp_path / "model.keras")
    loaded, expected = keras.models.load_model(tmp_path / "model.keras"), model.predict_on_batch(TEST)
    export = samv.export_tflite(loaded, tmp_path / "model.tflite", TEST)
    outputs = Interpreter(str(export.path)).get_signature_runner("serving_default")(**TEST.views)
    assert set(outputs) == {"subtype_probabilities", "subtype_class_id", "dose_predictions", "attention", "trust"}
    np.testing.assert_allclose(outputs["subtype_probabilities"], expected["subtype"], atol=1e-5)
    np.testing.assert_allclose(outputs["dose_predictions"], expected["dose"], atol=1e-2)


@pytest.mark.parametrize(
    ("task", "message"),
    [({"a": "regression"}, "Give each its task"), ({"a": "regression", "b c": "regression"}, "Rename its column")],
)
def test_a_task_that_does_not_name_the_columns_is_refused(task, message):
    with pytest.raises(samv.InputError, match=message):
        samv.MultiViewData([np.ones(3)], {"a": [1, 2, 3], "b c": [4, 5, 6]}, task=task)
