import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import samv_keras as samv
from samv_keras.training import estimators, refit
from tests.helpers import DISTILLED, LEAN, assert_same_weights, estimator_options, make_views, record_calls

QUICK = estimator_options(DISTILLED)
(VIEWS, Y), (NEW, NEW_Y) = make_views(), make_views(rows=30, seed=1)
LABELS = np.array(["cat", "dog", "eel"])


def as_table(views):
    return pd.concat([pd.DataFrame(view).add_prefix(f"{name}_") for name, view in views.items()], axis=1)


@pytest.fixture(scope="module")
def fitted():
    return samv.SAMVClassifier(**QUICK).fit(VIEWS, LABELS[Y])


def test_it_predicts_in_the_users_labels_and_pickles(fitted):
    assert fitted.score(NEW, LABELS[NEW_Y]) > 0.9
    np.testing.assert_allclose(fitted.predict_proba(NEW), fitted.model_.predict_on_batch(NEW), atol=1e-6)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(NEW), fitted.predict_proba(NEW))
    assert fitted.transform(NEW).shape == (30, 3 * 8) == (30, len(fitted.get_feature_names_out()))


def test_one_table_with_a_map_gives_the_model_that_views_give(fitted):
    by_name = {"z": "z_*", "a": ["a_0", "a_1", "a_2", "a_3"], "m": slice(8, None)}
    table = as_table(VIEWS).set_axis([7] * 60)
    from_table = clone(fitted).set_params(views=by_name).fit(table, pd.Series(LABELS[Y]))
    assert_same_weights(from_table.model_, fitted.model_)
    np.testing.assert_array_equal(from_table.predict_proba(as_table(NEW).iloc[:, ::-1]), fitted.predict_proba(NEW))
    with pytest.raises(samv.InputError, match="lacks the column 'z_0'"):
        from_table.predict(table.iloc[:, 1:])
    for views, message in (({"z": "q_*"}, "Unknown column of view 'z'"), ({"z": [12]}, "positions 0 to 11")):
        with pytest.raises(samv.InputError, match=message):
            clone(fitted).set_params(views=views).fit(table, Y)


def test_a_grid_search_over_a_pipeline_sets_any_option():
    estimator = samv.SAMVClassifier(views={"z": range(4), "a": range(4, 8), "m": range(8, 12)}, **QUICK)
    grid = {"samvclassifier__learning_rate": [1e-9, 0.01]}
    search = GridSearchCV(make_pipeline(SimpleImputer(), estimator), grid, cv=2).fit(as_table(VIEWS), Y)
    assert search.best_estimator_[-1].model_.config.learning_rate == 0.01
    assert search.score(as_table(NEW), NEW_Y) > 0.9


def test_rows_are_held_out_by_group_only_where_needed_and_a_refit_takes_all(monkeypatch):
    fits, refits = (record_calls(monkeypatch, module, "fit_recipe") for module in (estimators, refit))
    samv.SAMVClassifier(**QUICK, refit=True).fit(list(VIEWS.values()), Y, validation_data=(list(NEW.values()), NEW_Y))
    samv.SAMVClassifier(**QUICK | {"distill_epochs": 0}, epochs=2).fit(VIEWS, Y, groups=np.arange(60) // 3)
    assert [(len(train), len(validation)) for train, validation, _ in fits] == [(60, 30), (48, 12)]
    assert [(len(train), validation) for train, validation, _ in refits] == [(90, None)]
    assert not set(fits[1][0].groups) & set(fits[1][1].groups)


def test_sample_weights_move_the_boundary():
    x = np.linspace(0, 1, 80)[:, None]
    y = (x[:, 0] + np.random.default_rng(0).normal(0, 0.3, 80) > 0.5).astype(int)
    shares = [samv.SAMVClassifier(**QUICK).fit(x, y, np.where(y, w, 1)).predict(x).mean() for w in (0.1, 10)]
    assert shares[0] < 0.35 and shares[1] > 0.65


RANDOM = "Repeating a row changes the random draws, so the two fits agree only roughly."


def with_scikit_learns_checks(estimator_class):
    estimator = estimator_class(**QUICK | LEAN | {"distill_epochs": 2, "learning_rate": 0.03})
    failures = {f"check_sample_weight_equivalence_on_{kind}_data": RANDOM for kind in ("dense", "sparse")}
    return parametrize_with_checks([estimator], expected_failed_checks=lambda _: failures)


@pytest.mark.slow
@with_scikit_learns_checks(samv.SAMVClassifier)
def test_the_classifier_passes_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.extended
@with_scikit_learns_checks(samv.SAMVRegressor)
def test_the_regressor_passes_scikit_learns_own_checks(estimator, check):
    check(estimator)
