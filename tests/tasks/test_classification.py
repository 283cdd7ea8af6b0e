import keras
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import samv_keras as samv
from samv_keras.tasks import METRICS
from samv_keras.tasks.class_fitting import best_threshold
from samv_keras.training.predictions import Predictions
from tests.helpers import DISTILLED, call_eagerly, make_data, tiny_model


def rare_class(rows, seed):
    """One in ten is ill, and lies 1.5 deviations away."""
    random, ill = np.random.default_rng(seed), np.arange(rows) % 10 == 0
    views = {name: random.normal(size=(rows, 2)) + 0.75 * ill[:, None] for name in "ab"}
    return samv.MultiViewData(views, np.where(ill, "sick", "fine"))


def test_scores_equal_those_worked_out_by_hand():
    decided = np.array([0, 0, 1, 1])
    scores = Predictions(make_data().task, np.array([0, 0, 0, 1]), np.eye(3)[decided] * 0.7 + 0.1, decided).scores()
    expected = {"accuracy": 3 / 4, "balanced_accuracy": 5 / 6, "macro_f1": (4 / 5 + 2 / 3) / 2, "auroc": 5 / 6}
    expected |= {"auprc": (2 / 3 + 1 / 4 + 1 / 2) / 2, "log_loss": -np.log(0.8**3 * 0.1) / 4, "majority": 3 / 4}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert {name: own["recall"] for name, own in scores["by_class"].items()} == pytest.approx({"cat": 2 / 3, "dog": 1})
    assert scores["confusion"]["counts"] == [[2, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert [scores["baseline"][name] for name in ("accuracy", "balanced_accuracy", "auroc")] == [0.75, 0.5, 0.5]


def test_auprc_is_the_rare_classes_whatever_its_name():
    y, second = np.array([0, 0, 0, 0, 1]), np.array([0.1, 0.2, 0.3, 0.9, 0.6])
    assert METRICS["auprc"].compute(y, np.c_[1 - second, second], None) == 0.5
    assert METRICS["auprc"].compute(1 - y, np.c_[second, 1 - second], None) == 0.5


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", ["balanced_accuracy", "macro_f1"])
def test_no_other_threshold_is_better(name, seed):
    random, y = np.random.default_rng(seed), (np.arange(30) % 5 == 0).astype(int)
    second = 1 / (1 + np.exp(2 - 2 * y - random.normal(size=30)))
    found = best_threshold(np.c_[1 - second, second], y, METRICS[name])
    scores = [METRICS[name].compute(y, None, (second > place).astype(int)) for place in (found, *second)]
    assert scores[0] == pytest.approx(max(scores))


def test_weights_and_a_threshold_each_find_a_rare_class(tmp_path):
    train, validation, test = rare_class(300, 0), rare_class(300, 1), rare_class(1000, 2)
    recalls = []
    for options in ({}, {"class_weight": "balanced"}, {"metric": "balanced_accuracy"}):
        options |= {name: value for name, value in DISTILLED.items() if name != "seed"}
        fitted = samv.SAMVClassifier(random_state=0, **options).fit(train, validation_data=validation)
        recalls.append(np.mean(fitted.predict(test)[test.y == 1] == "sick"))
    assert recalls[0] < 0.45 and min(recalls[1:]) > 0.6

    fitted.model_.save(tmp_path / "m.keras")
    model = keras.models.load_model(tmp_path / "m.keras")
    assert model.calibration == fitted.model_.calibration and model.calibration["threshold"] < 0.3
    run = Interpreter(str(samv.export_tflite(model, tmp_path / "m.tflite").path)).get_signature_runner(
        "serving_default"
    )
    np.testing.assert_array_equal(
        run(**test.views)["class_id"], call_eagerly(model, test)[:, 1] > model.calibration["threshold"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 0.3}, "for two classes"),
        ({"metric": "rmse"}, "metric for classification"),
        ({"class_weight": {"cow": 2}}, "'cow'"),
    ],
)
def test_options_that_do_not_fit_the_classes_are_refused(options, message):
    with pytest.raises(samv.InputError, match=message):
        tiny_model(make_data(), **options)
