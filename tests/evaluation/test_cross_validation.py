import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

import samv_keras as samv
from samv_keras.evaluation.folds import draw_folds, read_cv
from samv_keras.evaluation.intervals import interval, p_value
from tests.helpers import DISTILLED, make_views

PATIENTS = np.arange(120) // 3


def only_the_patient(**given):
    """Three samples a patient look alike, and share a label that nothing else tells."""
    random = np.random.default_rng(0)
    views = {name: random.normal(size=(40, 30))[PATIENTS] + 0.1 * random.normal(size=(120, 30)) for name in "ab"}
    return samv.MultiViewData(views, random.permutation(np.arange(40) % 2)[PATIENTS], **given)


def test_with_groups_the_patient_cannot_be_learned(tmp_path):
    leaky = samv.train(only_the_patient(), tmp_path / "leaky", **DISTILLED)
    run = samv.train(only_the_patient(groups=PATIENTS), tmp_path / "run", cv="3x2", **DISTILLED)
    scores, rows = run.metrics["cv"], pd.read_csv(run.path / "out_of_fold.csv")
    assert leaky.metrics["test"]["accuracy"] > 0.8
    assert scores["accuracy"] < 0.65 and scores["interval"]["accuracy"][0] < 0.5
    assert "test" not in run.metrics and run.metrics["train"]["samples"] == 120
    assert sorted(rows["id"]) == sorted([*range(120)] * 2)
    assert rows.groupby(["repeat", "group"])["fold"].nunique().max() == 1
    assert scores["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(rows["label"], rows["prediction"]))

    methods = ["attention", "linear", "svm"]
    compared = samv.compare(only_the_patient(groups=PATIENTS), tmp_path / "c", methods, cv=3, **DISTILLED)
    assert compared.summary["accuracy"].max() < 0.68


def test_shuffled_labels_are_at_chance_even_with_selection(tmp_path):
    """Ten of these columns, chosen on all rows, would give about 80%."""
    random = np.random.default_rng(0)
    data = samv.MultiViewData([random.normal(size=(100, 2000))], np.arange(100) % 2)
    scores = samv.train(data, tmp_path, cv=4, select_features=10, **DISTILLED).metrics["cv"]
    assert scores["accuracy"] < 0.62 and scores["auroc"] < 0.65


@pytest.mark.parametrize("folds", [1, 4])
@pytest.mark.parametrize("given", [(), ("test",), ("validation", "test")])
def test_folds_keep_groups_and_a_given_split(given, folds):
    parts = np.array([*given, *["train"] * (5 - len(given))])[PATIENTS % 5]
    data = only_the_patient(groups=PATIENTS, parts=parts)
    for fold in draw_folds(data, folds, 2, seed=0):
        sides = [set(PATIENTS[rows]) for rows in (fold.train, fold.validation, fold.test)]
        assert sum(map(len, sides)) == len(set.union(*sides))
        assert set(parts[fold.train]) == {"train"}
        assert set(parts[fold.validation]) == {"validation" if "validation" in given else "train"}
        assert set(parts[fold.test]) == {"test" if given and folds == 1 else "train"}


def test_repeats_differ_and_each_is_stratified():
    data = samv.MultiViewData(*make_views())
    folds = draw_folds(data, 5, 2, seed=0)
    assert {tuple(np.bincount(data.y[fold.test])) for fold in folds} == {(4, 4, 4)}
    assert len({tuple(fold.test) for fold in folds}) == 10


def test_the_interval_is_nadeau_and_bengios():
    scores, error = [0.1, 0.2, 0.3, 0.4, 0.5], (0.025 * (1 / 5 + 1 / 4)) ** 0.5
    assert interval(0.3, scores, 1 / 4) == pytest.approx([0.3 - 2.7764 * error, 0.3 + 2.7764 * error], abs=1e-4)
    assert p_value(2.7764 * error, scores, 1 / 4) == pytest.approx(0.05, abs=1e-4)


@pytest.mark.parametrize("cv", ["1x5", "5x0", "five", "5x", 2.5, "1000x1000", True])
def test_what_is_no_cross_validation_is_refused(cv):
    with pytest.raises(samv.InputError, match="FOLDSxREPEATS"):
        read_cv(cv)
