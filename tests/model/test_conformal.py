import keras
import numpy as np
import pytest
from mapie.classification import SplitConformalClassifier
from mapie.regression import SplitConformalRegressor

import samv_keras as samv
from samv_keras.export.signatures import Signatures
from samv_keras.model.conformal import calibration_rows, strata_of
from tests.helpers import DISTILLED, estimator_options, make_data, tiny_model

COLUMNS = {"z": slice(0, 4), "a": slice(4, 8), "m": slice(8, 12)}
X = np.random.default_rng(0).normal(size=(2400, 12))
NUMBERS = 3 * X[:, 0] + X[:, 4] + np.random.default_rng(1).normal(size=len(X))
CLASSES = np.digitize(NUMBERS, [-1, 1])
TRAIN, VALIDATION, TEST = slice(200), slice(200, 600), slice(600, None)
WITHOUT_Z = np.where(np.arange(12) < 4, np.nan, X[TEST])


def fitted(estimator, y, validates=True):
    estimator = estimator(views=COLUMNS, **estimator_options(DISTILLED))
    return estimator.fit(X[TRAIN], y[TRAIN], validation_data=(X[VALIDATION], y[VALIDATION]) if validates else None)


@pytest.fixture(scope="module")
def classifier():
    return fitted(samv.SAMVClassifier, CLASSES)


@pytest.fixture(scope="module")
def regressor():
    return fitted(samv.SAMVRegressor, NUMBERS)


def test_sets_are_mapies_with_the_decision_added(classifier):
    oracle = SplitConformalClassifier(classifier, confidence_level=0.9).conformalize(X[VALIDATION], CLASSES[VALIDATION])
    expected = oracle.predict_set(X[TEST])[1][..., 0] | np.eye(3, dtype=bool)[classifier.predict(X[TEST])]
    sets = classifier.predict_set(X[TEST], coverage=0.9)
    assert sets.dtype == bool and sets.sum(axis=1).max() > 1
    # MAPIE's quantile is the next score up.
    assert not (sets & ~expected).any() and np.mean(sets != expected) < 0.005


def test_intervals_are_mapies(regressor):
    oracle = SplitConformalRegressor(regressor, confidence_level=0.8).conformalize(X[VALIDATION], NUMBERS[VALIDATION])
    expected = oracle.predict_interval(X[TEST])[1][..., 0]
    np.testing.assert_allclose(np.transpose(regressor.predict_interval(X[TEST], coverage=0.8)), expected, atol=1e-4)


def test_a_sample_that_lacks_a_view_gets_as_much_more_as_it_needs(classifier, regressor):
    sets = classifier.predict_set(WITHOUT_Z)
    assert sets.sum() > 1.3 * classifier.predict_set(X[TEST]).sum()
    assert 0.87 < sets[np.arange(len(sets)), CLASSES[TEST]].mean() < 0.94
    lower, upper = regressor.predict_interval(WITHOUT_Z)
    assert 0.87 < np.mean((lower <= NUMBERS[TEST]) & (NUMBERS[TEST] <= upper)) < 0.94


def test_without_validation_rows_the_teacher_calibrates():
    lower, upper = fitted(samv.SAMVRegressor, NUMBERS, validates=False).predict_interval(X[TEST])
    assert 0.85 < np.mean((lower <= NUMBERS[TEST]) & (NUMBERS[TEST] <= upper)) < 0.95


@pytest.mark.parametrize("n_views", [1, 3, 6, 40])
def test_each_stratum_is_calibrated_by_rows_of_its_own_kind(n_views):
    present = np.ones((300, n_views), bool)
    present[:120, 1:] = False
    for stratum, (rows, kept) in enumerate(calibration_rows(present, np.random.default_rng(0))):
        assert (strata_of(kept) == stratum).all() and not (kept & ~present[rows]).any()
        assert stratum or n_views == 1 or rows.tolist() == list(range(120))


def test_the_thresholds_are_saved_and_exported_and_end_with_further_training(classifier, tmp_path):
    classifier.model_.save(tmp_path / "model.keras")
    model = keras.models.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(model.conformal.thresholds, classifier.model_.conformal.thresholds)

    exported = Signatures(model, with_text=False).description["conformal"]
    (threshold,) = exported["thresholds"][-1][exported["coverages"].index(0.9)]
    admitted = 1 - classifier.predict_proba(X[TEST]) <= threshold
    assert (admitted == classifier.predict_set(X[TEST]))[admitted.any(axis=1)].all()
    with pytest.warns(UserWarning, match="clears"):
        model.clear_calibration()
    with pytest.raises(samv.InputError, match=r"samv\.calibrate"):
        model.prediction_region(np.ones((1, 3)), np.ones((1, 3), bool), 0.9)


def test_too_few_rows_rule_nothing_out_and_a_bad_coverage_is_refused():
    model, predictions, present = tiny_model(make_data()), np.eye(3, dtype="float32"), np.ones((3, 3), bool)
    samv.calibrate(model, make_data()[:18])
    with pytest.warns(UserWarning, match="needs 19 calibration rows"):
        assert model.prediction_region(predictions, present, 0.95).all()
    for coverage in (90, 1, 0.2, "0.9", np.nan):
        with pytest.raises(samv.InputError, match="coverage from"):
            model.prediction_region(predictions, present, coverage)
