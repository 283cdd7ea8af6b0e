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

BRIEF = [
    MultiNMF(rounds=2, max_iter=10, random_state=0),
    MVNMF(rounds=2, max_iter=10, random_state=0),
    MVCC(n_init=1, max_iter=10, random_state=0),
    AfterDICS(max_iter=10, random_state=0),
]


def name_of(method):
    return type(method).__name__


@pytest.fixture(params=BRIEF, ids=name_of)
def method(request, monkeypatch):
    monkeypatch.setattr(mvcc, "KMEANS_RESTARTS", 1)
    return clone(request.param)


def test_the_public_names():
    assert sorted(samv.baselines.__all__) == ["AfterDICS", "MVCC", "MVNMF", "MultiNMF"]


def test_scikit_learns_checks(method):
    check_estimator(method, on_skip=None)


@pytest.mark.parametrize("method", [MultiNMF(), MVNMF(), MVCC(n_init=1), AfterDICS((3, 0, 0, 0))], ids=name_of)
def test_planted_factors_are_recovered(method):
    (views, y, codes, bases), (new, new_y, new_codes, _) = planted(noise=0.05), planted(seed=1, noise=0.05)
    method.set_params(random_state=0).fit(views, y)
    order = cdist(codes.T, method.embedding_.T, "correlation").argmin(axis=1)
    for name, own in bases.items():  # One order for all, so a component means the same in every view.
        assert cdist(own, method.components_[name][order], "correlation").diagonal().max() < 0.02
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
    random, y = np.random.default_rng(0), np.arange(120) % 2
    codes = np.c_[0.15 * np.eye(2)[y], random.random((120, 3))]
    views = [codes @ np.eye(5)[:, np.arange(width) % 5] for width in (20, 30)]
    train, test = samv.MultiViewData(views, y).split((0.5, 0.5))
    taught, untaught = (
        AfterDICS((2, 3, 0, 0), 0, 0, weight, 200, random_state=0).fit(train).score(test, test.y) for weight in (1, 0)
    )
    assert taught > 0.95 > 0.8 > untaught


def test_it_predicts_the_class_of_the_nearest_training_sample(method):
    (views, *_), (new, *_) = planted(noise=3), planted(seed=1, noise=3)
    labels = np.random.default_rng(0).choice(["eel", "cat", "dog"], 60)
    nearest = cdist(method.fit_transform(views, labels), method.transform(new)).argmin(axis=0)
    np.testing.assert_array_equal(method.predict(new), labels[nearest])


def test_no_test_label_is_read_and_no_other_test_row(method):
    train, test = samv.MultiViewData(*planted(noise=1)[:2]).split((0.7, 0.3))
    found = method.fit(train).transform(test)
    np.testing.assert_array_equal(method.transform(samv.MultiViewData(test.views, test.y[::-1])), found)
    np.testing.assert_array_equal(method.transform(test.views), found)
    np.testing.assert_allclose(method.transform(test[[4]]), found[[4]], atol=1e-9)


@pytest.mark.parametrize("method", BRIEF[:3], ids=name_of)
def test_the_unsupervised_ones_factorise_all_rows_alike_whatever_their_labels(method):
    views, y, *_ = planted(noise=1)
    bare = clone(method).set_params(n_components=3).fit(views)
    partly = clone(method).fit(views, np.where(np.arange(60) < 3, y, None))
    np.testing.assert_array_equal(partly.embedding_, bare.embedding_)
    assert set(partly.predict(views)) == {0, 1, 2}
    with pytest.raises(samv.InputError, match="fitted with no labels"):
        bare.predict(views)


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
def test_odd_views_give_finite_answers(method, kind):
    views, y, *_ = planted(rows=2 if kind == "two rows" else 12)
    x = views["a"]
    odd = {"empty rows": x * (y == 0)[:, None], "equal rows": x * 0 + 1, "one column": x[:, :1]}
    views["a"] = (odd | {"huge": x * 1e30, "tiny": x * 1e-30, "two rows": x})[kind]
    found = method.fit_transform(views, y)
    assert all(np.isfinite(item).all() for item in (found, method.embedding_, method.objective_))
    assert found.min() >= 0 < found.max()


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("value", "words"), [(-0.5, "Negative.*view 'a'"), (np.nan, "View 'a' holds NaN")])
def test_a_bad_value_is_refused_by_view_row_and_column(method, form, value, words):
    views, y, *_ = planted(rows=12)
    bad = views["a"].copy()
    bad[:3], bad[3, 6] = 0, value
    for call in (method.fit(views, y).transform, lambda x: method.fit(x, y)):
        with pytest.raises(samv.InputError, match=f"{words}.* row 4, column 7"):
            call(views | {"a": form(bad)})
    with pytest.raises(NotFittedError):
        method.transform(views)


@pytest.mark.parametrize(
    ("method", "change", "labels", "words"),
    [
        (MultiNMF(), {"a": np.zeros((60, 2))}, "whole", "View 'a' holds only zeros"),
        (MultiNMF(), {"a": pd.DataFrame({"sex": ["f", "m"] * 30})}, "whole", "'sex' of view 'a' holds categories"),
        (MultiNMF(), {"a": np.ones((60, 2, 2))}, "whole", "View 'a' has shape"),
        (MultiNMF(), {}, "none", "Pass n_components"),
        (MultiNMF(), {}, "numbers", "continuous"),
        (MultiNMF(61), {}, "whole", "at most the 60 samples"),
        (MultiNMF(consensus_weight=0), {}, "whole", "above 0 for consensus_weight"),
        (MultiNMF(random_state=-1), {}, "whole", "random_state"),
        (MVNMF(n_neighbors=0), {}, "whole", "n_neighbors"),
        (MVCC(evenness=-1), {}, "whole", "evenness"),
        (AfterDICS(), {}, "none", "requires y"),
        (AfterDICS(), {}, "some", "sample 6 .* has none"),
        (AfterDICS((1, 2)), {}, "whole", "four sizes"),
        (AfterDICS((0, 2, 0, 2)), {}, "whole", "both are empty"),
        (AfterDICS((1, 1, 10**9, 1)), {}, "whole", "2,000 components"),
    ],
)
def test_a_bad_fit_is_refused(method, change, labels, words):
    views, y, *_ = planted()
    y = {"whole": y, "none": None, "numbers": y + np.linspace(0, 1, 60), "some": np.where(np.arange(60) == 5, None, y)}
    with pytest.raises(samv.InputError, match=words):
        method.fit(views | change, y[labels])


def test_new_samples_need_the_views_of_the_fit():
    views, y, *_ = planted()
    method = clone(BRIEF[0]).fit(views, y)
    with pytest.raises(samv.InputError, match="view 'm' was not given"):
        method.transform({name: views[name] for name in "za"})
    with pytest.raises(samv.InputError, match="View 'a' must have 18 columns"):
        method.transform(views | {"a": views["m"]})


@pytest.mark.parametrize("method", [MVNMF(2), MVCC(2)], ids=name_of)
def test_too_many_samples_for_a_graph_are_refused(method):
    with pytest.raises(samv.InputError, match="at most 50,000, not 50,001"):
        method.fit([np.ones((50_001, 1))])
