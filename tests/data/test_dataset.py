import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from samv_data import InputError, MultiViewData

X = np.arange(12.0).reshape(6, 2)


@pytest.mark.parametrize(
    ("labels", "classes", "codes"),
    [
        (["b", "a", "b", None, "a", "a"], ["a", "b"], [1, 0, 1, -1, 0, 0]),
        (["b", "a", "b", np.nan, "a", "a"], ["a", "b"], [1, 0, 1, -1, 0, 0]),
        (np.array([[10.0], [2], [10], [np.nan], [2], [2]]), [2, 10], [1, 0, 1, -1, 0, 0]),
        ([True, False] * 3, [False, True], [1, 0] * 3),
        (np.array([b"x", b"y"] * 3), ["x", "y"], [0, 1] * 3),
        (pd.Categorical(["y", "x"] * 3), ["x", "y"], [1, 0] * 3),
        ([1, "a"] * 3, ["1", "a"], [0, 1] * 3),
        ([(1, 2), (0, 1)] * 3, ["(0, 1)", "(1, 2)"], [1, 0] * 3),
        (np.array([0.1, 0.5] * 3, "float32"), [0.1, 0.5], [0, 1] * 3),
    ],
)
def test_labels_of_any_type(labels, classes, codes):
    data = MultiViewData([X], labels, task="classification")
    assert (data.classes.tolist(), data.y.tolist(), list(data.views)) == (classes, codes, ["view1"])


def test_labels_that_differ_in_case_or_spaces_get_a_warning():
    with pytest.warns(UserWarning, match="'Ill', 'ill' differ only"):
        MultiViewData([X], ["Ill", "ill", "well"] * 2)


def test_absence_survives_views_and_subsets_and_a_sparse_view_stays_sparse():
    dense = X.copy()
    dense[1], dense[2, 0] = np.nan, np.nan
    data = MultiViewData({"d": dense, "s": scipy.sparse.coo_matrix(dense), "zeros": scipy.sparse.csr_array((6, 9))})
    again = MultiViewData(data[[2, 1]].views)
    assert again.present.tolist() == [[True, True, True], [False, False, True]]
    assert scipy.sparse.issparse(again.views["s"])


def test_frames_are_joined_by_their_index():
    a = pd.DataFrame({"x": [1.0, 2, 3]}, index=["p", "q", "r"])
    b = pd.DataFrame({"y": [40.0, 30, 10], "kind": ["u", "v", None]}, index=["s", "r", "p"])
    data = MultiViewData({"a": a, "b": b}, pd.Series({"r": "R", "q": "Q", "p": "P"}))
    assert data.ids.tolist() == ["p", "q", "r", "s"]
    assert data.y.tolist() == [0, 1, 2, -1]
    np.testing.assert_array_equal(data.views["b"]["y"], [10, np.nan, 30, 40])
    assert data.views["b"]["kind"].tolist()[2:] == ["v", "u"]
    assert b["kind"].tolist()[:2] == ["u", "v"]


def test_a_shuffled_frame_is_put_back_in_order():
    frame = pd.DataFrame(X)
    data = MultiViewData({"a": frame, "b": frame.sample(frac=1, random_state=0)})
    np.testing.assert_array_equal(data.views["b"], X)


def test_given_ids_set_the_order_of_frames():
    frame = pd.DataFrame(X, index=list("abcdef"))
    data = MultiViewData({"frame": frame, "array": X[::-1]}, ids=list("fedcba"))
    np.testing.assert_array_equal(data.views["frame"], data.views["array"])


@pytest.mark.parametrize(
    ("views", "options", "message"),
    [
        ({"a": X, "b": X[:5]}, {}, "view 'a' has 6, view 'b' has 5"),
        ({"a": pd.DataFrame(X), "b": pd.DataFrame(X[:5])}, {}, "view 'b' has 5"),
        ({"a": X}, {"y": [0, 1]}, "y has 2"),
        ({"a": X}, {"y": np.eye(6)}, "6 columns. For one-hot"),
        ({"a": np.where(X == 5, np.inf, X)}, {}, "infinite value.*row 3, column 2"),
        ({"a": scipy.sparse.csr_array(np.where(X == 5, -np.inf, X))}, {}, "infinite value.*row 3, column 2"),
        ({"a": pd.DataFrame({"big": [1e39]})}, {}, "too large for float32.*'big'"),
        ({"a": X[:0]}, {}, "empty"),
        ({"a": X * 1j}, {}, "complex"),
        ({"a": np.array([["x"]])}, {}, "not a table of numbers"),
        ({"a": pd.DataFrame(X, columns=["c", "c"])}, {}, "several columns named 'c'"),
        ({"a": pd.DataFrame({"c": ["1", "2", "x"]})}, {}, "mostly numbers, but also holds 'x'"),
        ({}, {}, "no view"),
        (X, {}, "dict or a list"),
        ({"a": X}, {"ids": list("abcdea")}, "more than once: 'a'"),
        ({"a": pd.DataFrame(X, list("abcdef")), "b": pd.DataFrame(X, list("ABCDEF"))}, {}, "0 of 6 are shared"),
        ({"a": X}, {"groups": [1, 1, 2, 2, 3, 3], "parts": ["train"] * 3 + ["test"] * 3}, "Group '2' is in more"),
    ],
)
def test_bad_data_is_named(views, options, message):
    with pytest.raises(InputError, match=message):
        MultiViewData(views, **options)


@pytest.mark.parametrize("seed", range(10))
def test_a_split_is_complete_stratified_and_repeatable(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(3, 60, size=random.integers(2, 12))
    data = MultiViewData([np.ones(sizes.sum())], random.permutation(np.repeat(np.arange(len(sizes)), sizes)))
    parts = data.split(seed=seed)
    assert sorted(np.concatenate([part.ids for part in parts])) == list(range(len(data)))
    for part, share in zip(parts, (0.6, 0.2, 0.2), strict=True):
        assert np.abs(np.bincount(part.y, minlength=len(sizes)) - share * sizes).max() <= 1
        assert abs(len(part) - share * len(data)) <= 1.5
    assert parts[2].ids.tolist() == data.split(seed=seed)[2].ids.tolist() != data.split(seed=seed + 1)[2].ids.tolist()


@pytest.mark.parametrize("seed", range(10))
def test_a_split_keeps_groups_together(seed):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(90), random.integers(1, 6, size=90))
    y = random.integers(3, size=len(groups)) if seed % 2 else groups % 3
    parts = MultiViewData([np.ones(len(y))], y, groups=[f"p{group}" for group in groups]).split(seed=seed)
    assert sum(len(set(part.groups)) for part in parts) == 90
    for part, share in zip(parts, (0.6, 0.2, 0.2), strict=True):
        np.testing.assert_allclose(np.bincount(part.y) / np.bincount(y), share, atol=0.06)


@pytest.mark.parametrize(("rare_rows", "groups"), [(2, None), (6, [*range(30), *[99] * 6])])
def test_a_rare_class_stays_in_training(rare_rows, groups):
    data = MultiViewData([np.ones(30 + rare_rows)], ["a", "b"] * 15 + ["rare"] * rare_rows, groups=groups)
    with pytest.warns(UserWarning, match="kept in training: class 'rare'"):
        train, _, test = data.split()
    assert (train.y == 2).sum() == rare_rows
    assert test.classes.tolist() == ["a", "b", "rare"]


def test_three_groups_a_class_reach_every_part():
    groups = np.repeat(np.arange(6), 4)
    parts = MultiViewData([np.ones(24)], groups % 2, groups=groups).split()
    assert [sorted(set(part.y)) for part in parts] == [[0, 1]] * 3


@pytest.mark.parametrize("fractions", [(0.5, 0.2), (60, 20, 20), (1.0, 0.0), (1,)])
def test_bad_fractions_are_refused(fractions):
    with pytest.raises(InputError, match="sum to 1"):
        MultiViewData([X]).split(fractions)
