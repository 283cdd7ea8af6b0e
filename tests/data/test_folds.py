import numpy as np
import pytest
from sklearn.model_selection import StratifiedGroupKFold

from samv_data import InputError, MultiViewData
from samv_data.folds import Fold, draw_folds, parse_cv
from samv_data.kfold import kfold_rows

PATIENTS = np.arange(120) // 3


def unequal_groups(seed, n_groups):
    """Each row's class and group. No two groups have one size."""
    groups = np.repeat(np.arange(n_groups), 4 + 3 * np.random.default_rng(seed).permutation(n_groups))
    return groups % 2, groups


@pytest.mark.parametrize("n_folds", [1, 4])
@pytest.mark.parametrize("given", [(), ("test",), ("validation", "test")])
def test_folds_keep_groups_and_a_given_split(given, n_folds):
    parts = np.array([*given, *["train"] * (5 - len(given))])[PATIENTS % 5]
    data = MultiViewData([np.ones(120)], PATIENTS % 2, groups=PATIENTS, parts=parts)
    for fold in draw_folds(data, n_folds, 2, seed=0):
        sides = [set(PATIENTS[rows]) for rows in (fold.train, fold.validation, fold.test)]
        assert sum(map(len, sides)) == len(set.union(*sides))
        assert set(parts[fold.train]) == {"train"}
        assert set(parts[fold.validation]) == {"validation" if "validation" in given else "train"}
        assert set(parts[fold.test]) == {"test" if given and n_folds == 1 else "train"}


def test_repeats_differ_and_each_is_stratified():
    data = MultiViewData([np.ones(60)], np.arange(60) % 3)
    folds = draw_folds(data, 5, 2, seed=0)
    assert {tuple(np.bincount(data.y[fold.test])) for fold in folds} == {(4, 4, 4)}
    assert len({tuple(fold.test) for fold in folds}) == 10


@pytest.mark.parametrize("seed", range(5))
def test_repeats_of_groups_of_unequal_size_differ_and_stay_balanced(seed):
    y, groups = unequal_groups(seed, 40)
    folds = draw_folds(MultiViewData([np.ones(len(y))], y, groups=groups), 5, 10, seed)
    assert len({tuple(fold.test) for fold in folds}) == 50
    shares = np.array([np.bincount(y[fold.test]) / np.bincount(y) for fold in folds])
    assert np.abs(shares - 1 / 5).mean() < 0.02 and 0.1 < shares.min() < shares.max() < 0.3


def test_classes_of_few_groups_are_spread_over_all_folds():
    groups = np.repeat(np.arange(25), 2)
    y = np.where(groups < 5, 0, 1 + (groups - 5) // 2)  # One class has five groups, and ten have two.
    for kept, held_out in kfold_rows(y, groups, 5, seed=0):
        assert set(y[kept]) == set(y) and 6 <= len(held_out) <= 14


def test_legacy_folds_are_scikit_learns():
    y, groups = unequal_groups(0, 12)
    expected = StratifiedGroupKFold(3, shuffle=True, random_state=7).split(y, y, groups)
    assert [list(rows) for _, rows in kfold_rows(y, groups, 3, 7, legacy=True)] == [list(rows) for _, rows in expected]


@pytest.mark.parametrize("seed", range(6))
def test_folds_hold_each_row_out_once_and_keep_groups_whole(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(40, size=150) if seed % 2 else None
    y = rng.integers(3, size=150) if groups is None else groups % 3
    y[np.arange(150) == 7 if groups is None else groups == groups[7]] = 3
    folds = kfold_rows(y, groups, 5, seed)
    assert sorted(np.concatenate([held_out for _, held_out in folds])) == list(np.flatnonzero(y != 3))
    for kept, held_out in folds:
        assert sorted([*kept, *held_out]) == list(range(150))
        assert set(y[held_out]) == {0, 1, 2}
        assert groups is None or not set(groups[kept]) & set(groups[held_out])
    with pytest.raises(InputError, match="Ask for fewer folds"):
        kfold_rows(y, groups, 99, seed)


def test_a_fold_is_stored_as_one_digit_a_row():
    stored = Fold(np.array([0, 4]), np.array([3]), np.array([1]), seed=5, repeat=2).to_dict(5)
    assert stored == {"repeat": 2, "seed": 5, "parts": "13021"}
    parts = Fold.from_dict(stored, 5).part_of_row(np.arange(5) != 2)
    assert parts.tolist() == ["train", "test", "unlabelled", "validation", "train"]


@pytest.mark.parametrize("cv", ["1x5", "5x0", "five", "5x", 2.5, "1000x1000", True])
def test_what_is_no_cross_validation_is_refused(cv):
    with pytest.raises(InputError, match="FOLDSxREPEATS"):
        parse_cv(cv)
