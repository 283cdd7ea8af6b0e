import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

import samv_keras as samv
from samv_data.folds import draw_folds
from samv_keras.evaluation.intervals import Resampling
from tests.helpers import DISTILLED, without_report

PATIENTS = np.arange(120) // 3


def only_the_patient(**given):
    """Three samples a patient look alike, and share a label that nothing else tells."""
    random = np.random.default_rng(0)
    views = {name: random.normal(size=(40, 30))[PATIENTS] + 0.1 * random.normal(size=(120, 30)) for name in "ab"}
    return samv.MultiViewData(views, random.permutation(np.arange(40) % 2)[PATIENTS], **given)


@without_report()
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


@without_report()
def test_shuffled_labels_are_at_chance_even_with_selection(tmp_path):
    """Ten of these columns, chosen on all rows, would give about 80%."""
    random = np.random.default_rng(0)
    data = samv.MultiViewData([random.normal(size=(100, 2000))], np.arange(100) % 2)
    scores = samv.train(data, tmp_path, cv=4, select_features=10, **DISTILLED).metrics["cv"]
    assert scores["accuracy"] < 0.62 and scores["auroc"] < 0.65


def test_the_interval_is_nadeau_and_bengios():
    scores, error = [0.1, 0.2, 0.3, 0.4, 0.5], (0.025 * (1 / 5 + 1 / 4)) ** 0.5
    resampling = Resampling(test_ratio=1 / 4, test_sets=np.arange(5))
    assert resampling.interval(0.3, scores) == pytest.approx([0.3 - 2.7764 * error, 0.3 + 2.7764 * error], abs=1e-4)
    assert resampling.p_value(2.7764 * error, scores) == pytest.approx(0.05, abs=1e-4)


def test_a_test_set_that_is_drawn_again_counts_once():
    """Five groups of a class can be put in five folds in only one way, so repeats bring nothing new."""
    data = samv.MultiViewData([np.ones(30)], np.arange(30) / 7, groups=np.arange(30) % 5)
    score_of_group = np.array([0.1, 0.2, 0.3, 0.4, 0.5])
    results = []
    for repeats in (1, 10):
        folds = draw_folds(data, 5, repeats, seed=0)
        scores, resampling = [score_of_group[fold.test[0] % 5] for fold in folds], Resampling.of(folds)
        results.append([*resampling.interval(0.3, scores), resampling.p_value(0.3, scores)])
    assert results[1] == pytest.approx(results[0])


def test_fits_that_share_a_given_test_part_each_count():
    data = only_the_patient(parts=np.where(PATIENTS < 30, "train", "test"))
    assert Resampling.of(draw_folds(data, 1, 4, seed=0)).test_sets.tolist() == [0, 1, 2, 3]
