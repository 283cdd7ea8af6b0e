import numpy as np
import pytest

import samv_keras as samv
from samv_data.folds import draw_split
from samv_keras.baselines import MVCC, MVNMF, AfterDICS, MultiNMF
from samv_keras.baselines.grids import GRIDS, candidates
from samv_keras.evaluation.fold_methods import SharedOptions
from samv_keras.evaluation.methods import parse_methods
from samv_keras.model.config import Config
from tests.baselines.planted import planted

VIEWS, Y, *_ = planted(noise=0.05)


@pytest.fixture
def brief(monkeypatch):
    steps = {"rounds": [2], "max_iter": [30]}
    monkeypatch.setitem(GRIDS, "mvnmf", (MVNMF, steps))
    monkeypatch.setitem(GRIDS, "multinmf", (MultiNMF, steps))
    monkeypatch.setitem(GRIDS, "mvcc", (MVCC, {"n_init": [1], "max_iter": [10]}))
    # The first and the last empty the representation, so only a choice on validation rows scores well.
    monkeypatch.setitem(GRIDS, "after_dics", (AfterDICS, {"sparsity_weight": [50, 0.001, 100], "max_iter": [10]}))


def test_they_are_methods_of_compare_but_not_by_default(brief, tmp_path):
    accuracy = samv.compare(samv.MultiViewData(VIEWS, Y), tmp_path, "factorisations", cv=2).summary["accuracy"]
    assert accuracy.index.tolist() == ["mvnmf", "multinmf", "mvcc", "after_dics"]
    assert accuracy.min() > 0.9
    assert not parse_methods(None, samv.MultiViewData(VIEWS, Y)).keys() & set(accuracy.index)


def test_the_grids_are_as_large_as_the_papers():
    assert {name: len({repr(one) for one in candidates(name, 0)}) for name in GRIDS} == {
        "mvnmf": 1,
        "multinmf": 4,
        "mvcc": 25,
        "after_dics": 16,
    }


def test_test_labels_change_no_prediction(brief):
    data = samv.MultiViewData(planted(noise=4)[0], Y)
    fold = draw_split(data, seed=0)
    relabelled = samv.MultiViewData(data.views, np.where(np.isin(np.arange(len(Y)), fold.test), (Y + 1) % 3, Y))
    for method in parse_methods("factorisations", data).values():
        first, second = (method.run(rows, fold, SharedOptions(Config(), {})) for rows in (data, relabelled))
        np.testing.assert_array_equal(first.predictions, second.predictions)


def test_compare_says_what_they_cannot_take_before_it_fits_anything(tmp_path):
    negative = VIEWS["m"].copy()
    negative[6, 1] = -1
    with pytest.raises(samv.InputError, match=r"Negative.*view 'm'.*row 7, column 2"):
        samv.compare(samv.MultiViewData(VIEWS | {"m": negative}, Y), tmp_path / "a", ["guess", "mvcc"], cv=2)
    with pytest.raises(samv.InputError, match="only classify"):
        samv.compare(samv.MultiViewData(VIEWS, Y, task="regression"), tmp_path / "b", "multinmf", cv=2)
    assert not any(tmp_path.iterdir())
