"""The factorisations as scikit-learn estimators."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

import samv_keras as samv
from samv_keras.baselines import MVCC, MVNMF, AfterDICS, MultiNMF, graphs, mvcc
from tests.baselines.planted import planted

QUICK_ESTIMATORS = [
    MultiNMF(rounds=2, max_iter=10, random_state=0),
    MVNMF(rounds=2, max_iter=10, random_state=0),
    MVCC(n_init=1, max_iter=10, random_state=0),
    AfterDICS(max_iter=10, random_state=0),
]


def name_of(method):
    return type(method).__name__


@pytest.fixture(params=QUICK_ESTIMATORS, ids=name_of)
def method(request, monkeypatch):
    monkeypatch.setattr(mvcc, "KMEANS_RESTARTS", 1)
    return clone(request.param)


def test_the_public_names():
    assert sorted(samv.baselines.__all__) == ["AfterDICS", "MVCC", "MVNMF", "MultiNMF"]


def test_scikit_learns_checks(method):
    check_estimator(method, on_skip=None)


@pytest.mark.parametrize("method", [MultiNMF(), MVNMF(), MVCC(n_init=1), AfterDICS((3, 0, 0, 0))], ids=name_of)
def test_planted_factors_are_recovered(method):
    views, y, codes, bases = planted(noise=0.05)
    new, new_y, new_codes, _ = planted(seed=1, noise=0.05)
    method.set_params(random_state=0).fit(views, y)
    order = cdist(codes.T, method.embedding_.T, "correlation").argmin(axis=1)
    for name, true_bases in bases.items():  # One order for all, so a component means the same in every view.
        assert cdist(true_bases, method.components_[name][order], "correlation").diagonal().max() < 0.02
    assert cdist(codes.T, method.embedding_.T[order], "correlation").diagonal().max() < 0.05
    assert cdist(new_codes.T, method.transform(new).T[order], "correlation").diagonal().max() < 0.05
    assert method.score(new, new_y) == 1


def test_mvcc_gives_a_view_of_noise_the_least_weight():
    views, y, *_ = planted()
    views["a"] = np.random.default_rng(0).random(views["a"].shape)
    weights = MVCC(n_init=1, random_state=0).fit(views, y).view_weights_
    assert weights["a"] < min(weights["z"], weights["m"])
    assert sum(weights.values()) == pytest.approx(1)


def test_after_dics_finds_a_faint_class_beneath_a_loud_factor():
    random = np.random.default_rng(0)
    y = np.arange(120) % 2
    codes = np.c_[0.15 * np.eye(2)[y], random.random((120, 3))]
    views = [codes @ np.eye(5)[:, np.arange(width) % 5] for width in (20, 30)]
    train, test = samv.MultiViewData(views, y).split((0.5, 0.5))
    supervised, unsupervised = (
        AfterDICS((2, 3, 0, 0), 0, 0, weight, 200, random_state=0).fit(train).score(test, test.y) for weight in (1, 0)
    )
    assert supervised > 0.95 > 0.8 > unsupervised


def test_it_predicts_the_class_of_the_nearest_training_sample(method):
    views, *_ = planted(noise=3)
    new, *_ = planted(seed=1, noise=3)
    labels = np.random.default_rng(0).choice(["eel", "cat", "dog"], 60)
    nearest = cdist(method.fit_transform(views, labels), method.transform(new)).argmin(axis=0)
    np.testing.assert_array_equal(method.predict(new), labels[nearest])


def test_no_test_label_is_read_and_no_other_test_row(method):
    train, test = samv.MultiViewData(*planted(noise=1)[:2]).split((0.7, 0.3))
    representation = method.fit(train).transform(test)
    np.testing.assert_array_equal(method.transform(samv.MultiViewData(test.views, test.y[::-1])), representation)
    np.testing.assert_array_equal(method.transform(test.views), representation)
    np.testing.assert_allclose(method.transform(test[[4]]), representation[[4]], atol=1e-9)


@pytest.mark.parametrize("method", QUICK_ESTIMATORS[:3], ids=name_of)
def test_the_unsupervised_ones_factorise_all_rows_alike_whatever_their_labels(method):
    views, y, *_ = planted(noise=1)
    unlabelled = clone(method).set_params(n_components=3).fit(views)
    partly_labelled = clone(method).fit(views, np.where(np.arange(60) < 3, y, None))
    np.testing.assert_array_equal(partly_labelled.embedding_, unlabelled.embedding_)
    assert set(partly_labelled.predict(views)) == {0, 1, 2}
    with pytest.raises(samv.InputError, match="fitted with no labels"):
        unlabelled.predict(views)


def test_sparse_and_dense_arithmetic_agree(method, monkeypatch):
    views, y, *_ = planted(noise=1)
    expected = method.fit_transform(views, y)
    monkeypatch.setattr("samv_keras.baselines.matrices.SPARSE_BELOW", 2)
    sparse = {name: scipy.sparse.coo_matrix(x) for name, x in views.items()}
    np.testing.assert_allclose(method.fit_transform(sparse, y), expected, atol=1e-4)


def test_memory_grows_with_neither_the_pairs_of_samples_nor_the_zeros(method, monkeypatch):
    monkeypatch.setattr(graphs, "BLOCK_MIB", 1)
    view = scipy.sparse.random_array((2000, 5000), density=0.001, rng=0, format="csr")
    tracemalloc.start()
    method.fit([view], np.arange(2000) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 2000**2 / 2  # Half of a float32 matrix of all pairs.


def test_views_and_columns_are_matched_by_name(method):
    views, y, *_ = planted(noise=1)
    frames = {name: pd.DataFrame(x).add_prefix(name) for name, x in views.items()}
    expected = method.fit_transform(frames, y)
    np.testing.assert_allclose(method.transform({name: frames[name].iloc[:, ::-1] for name in "amz"}), expected)
    method.set_params(views={name: f"{name}*" for name in views})
    np.testing.assert_allclose(method.fit_transform(pd.concat(frames.values(), axis=1), y), expected)


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
@pytest.mark.parametrize("kind", ["empty rows", "equal rows", "two rows", "one column", "huge", "tiny"])
def test_odd_views_give_finite_results(method, kind):
    views, y, *_ = planted(rows=2 if kind == "two rows" else 12)
    x = views["a"]
    odd_views = {
        "empty rows": x * (y == 0)[:, None],
        "equal rows": np.ones_like(x),
        "two rows": x,
        "one column": x[:, :1],
        "huge": x * 1e30,
        "tiny": x * 1e-30,
    }
    views["a"] = odd_views[kind]
    representation = method.fit_transform(views, y)
    assert all(np.isfinite(item).all() for item in (representation, method.embedding_, method.objective_))
    assert representation.min() >= 0 < representation.max()


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("value", "message"), [(-0.5, "Negative.*view 'a'"), (np.nan, "View 'a' holds NaN")])
def test_a_bad_value_is_refused_by_view_row_and_column(method, form, value, message):
    views, y, *_ = planted(rows=12)
    bad = views["a"].copy()
    bad[:3] = 0
    bad[3, 6] = value
    for call in (method.fit(views, y).transform, lambda x: method.fit(x, y)):
        with pytest.raises(samv.InputError, match=f"{message}.* row 4, column 7"):
            call(views | {"a": form(bad)})
    with pytest.raises(NotFittedError):
        method.transform(views)


@pytest.mark.parametrize(
    ("method", "change", "labels", "message"),
    [
        (MultiNMF(), {"a": np.zeros((60, 2))}, "all", "View 'a' holds only zeros"),
        (MultiNMF(), {"a": pd.DataFrame({"sex": ["f", "m"] * 30})}, "all", "'sex' of view 'a' holds categories"),
        (MultiNMF(), {"a": np.ones((60, 2, 2))}, "all", "View 'a' has shape"),
        (MultiNMF(), {}, "none", "Pass n_components"),
        (MultiNMF(), {}, "numbers", "continuous"),
        (MultiNMF(61), {}, "all", "at most the 60 samples"),
        (MultiNMF(consensus_weight=0), {}, "all", "above 0 for consensus_weight"),
        (MultiNMF(random_state=-1), {}, "all", "random_state"),
        (MVNMF(n_neighbors=0), {}, "all", "n_neighbors"),
        (MVCC(evenness=-1), {}, "all", "evenness"),
        (AfterDICS(), {}, "none", "requires y"),
        (AfterDICS(), {}, "some", "sample 6 .* has none"),
        (AfterDICS((1, 2)), {}, "all", "four sizes"),
        (AfterDICS((0, 2, 0, 2)), {}, "all", "both are empty"),
        (AfterDICS((1, 1, 10**9, 1)), {}, "all", "2,000 components"),
    ],
)
def test_a_bad_fit_is_refused(method, change, labels, message):
    views, y, *_ = planted()
    y = {"all": y, "none": None, "numbers": y + np.linspace(0, 1, 60), "some": np.where(np.arange(60) == 5, None, y)}
    with pytest.raises(samv.InputError, match=message):
        method.fit(views | change, y[labels])


def test_new_samples_need_the_views_of_the_fit():
    views, y, *_ = planted()
    method = clone(QUICK_ESTIMATORS[0]).fit(views, y)
    with pytest.raises(samv.InputError, match="view 'm' was not given"):
        method.transform({name: views[name] for name in "za"})
    with pytest.raises(samv.InputError, match="View 'a' must have 18 columns"):
        method.transform(views | {"a": views["m"]})


@pytest.mark.parametrize("method", [MVNMF(2), MVCC(2)], ids=name_of)
def test_too_many_samples_for_a_graph_are_refused(method):
    with pytest.raises(samv.InputError, match="at most 50,000, not 50,001"):
        method.fit([np.ones((50_001, 1))])
