"""The tests behind `q`, the comparison with chance and the bootstrap. None of them needs a trained model."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import samv_keras as samv
from samv_keras.evaluation.bootstrap import bootstrap_intervals
from samv_keras.evaluation.chance import compare_with_chance
from samv_keras.evaluation.importance import measure_importance
from samv_keras.evaluation.markers import find_markers
from samv_keras.heads import head_for
from samv_keras.heads.base import LabelledPredictions
from tests.helpers import tiny_model


@pytest.fixture
def random():
    return np.random.default_rng(0)


def markers_of(x, y, **arguments):
    """Those of the last class or target, by feature."""
    data = samv.MultiViewData({"rna": pd.DataFrame(x).rename(columns=str)}, y, **arguments)
    model = tiny_model(data, fusion="mean")
    markers = find_markers(model, data, [measure_importance(model, data[:8], with_markers=True)])
    return markers[markers["class"] == markers["class"].iloc[-1]].set_index("feature")


def called(markers):
    return set(markers.index[markers["q"] < 0.1])


@pytest.mark.parametrize("kind", ["classes", "numbers"])
def test_correlations_and_q_are_scipys(kind, random):
    y = np.arange(80) % 2 if kind == "classes" else random.normal(size=80)
    x = np.exp(random.normal(size=(80, 60)) + np.outer(y / y.std(), np.r_[np.linspace(-0.5, 0.5, 20), np.zeros(40)]))
    markers = markers_of(x, y).loc[[str(column) for column in range(60)]]
    correlations, p = np.transpose([scipy.stats.spearmanr(column, y) for column in x.T])
    np.testing.assert_allclose(markers["correlation"], correlations, atol=1e-5)
    np.testing.assert_allclose(markers["q"], scipy.stats.false_discovery_control(p), atol=0.01)
    assert markers["direction"].tolist() == np.where(correlations > 0, "up", "down").tolist()


def test_repeated_samples_of_a_patient_are_no_further_evidence(random):
    patients = np.repeat(np.arange(20), random.integers(4, 12, 20))
    x = random.normal(size=(20, 100))[patients] + 0.3 * random.normal(size=(len(patients), 100))
    x[:, 0] += 5 * (patients % 2)
    assert len(called(markers_of(x, patients % 2))) > 20
    assert called(markers_of(x, patients % 2, groups=patients)) == {"0"}


def test_pairs_are_compared_within_their_patient(random):
    patients, y = np.divmod(np.arange(60), 2)
    x = 5 * random.normal(size=(30, 40))[patients] + 0.3 * random.normal(size=(60, 40))
    x[:, 0] += y
    assert not called(markers_of(x, y)) and called(markers_of(x, y, groups=patients)) == {"0"}


def test_a_batch_effect_is_no_marker(random):
    batches = np.arange(200) % 2
    y, x = np.where(random.random(200) < 0.8, batches, 1 - batches), random.normal(size=(200, 10))
    x[:, :2] += np.c_[y, 3 * batches]
    assert called(markers_of(x, y)) >= {"0", "1"} and called(markers_of(x, y, batches=batches)) == {"0"}


def test_rare_words_in_a_rare_class_are_no_markers(random):
    x, y = (random.random((200, 1000)) < 0.01).astype(float), np.arange(200) < 4
    by_normal_approximation = scipy.stats.mannwhitneyu(x[y], x[~y], method="asymptotic").pvalue
    assert np.sum(scipy.stats.false_discovery_control(np.nan_to_num(by_normal_approximation, nan=1)) < 0.1) > 20
    assert not called(markers_of(x, y))


def test_each_category_has_its_own_direction(random):
    y = np.arange(120) % 2
    table = pd.DataFrame({"stage": np.where(random.random(120) < 0.2 + 0.6 * y, "late", "early"), "age": y[::-1] + 0.5})
    directions = markers_of(table.assign(age=random.normal(size=120) - y), y)["direction"].to_dict()
    assert directions == {"stage=late": "up", "stage=early": "down", "age": "down"}


def scored(y, scores):
    head = head_for(samv.MultiViewData([np.ones((len(y), 1))], y).task.first)
    return LabelledPredictions.of(head, y, scipy.special.softmax(np.c_[0 * scores, scores], axis=1))


def test_the_comparison_with_chance_is_mann_and_whitneys_test(random):
    y = np.arange(100) % 2
    scores = random.normal(size=100) + 0.1 * y
    expected = scipy.stats.mannwhitneyu(scores[y == 1], scores[y == 0], alternative="greater").pvalue
    split, folds = (compare_with_chance(scored(y, scores), np.arange(100), None, each) for each in (False, True))
    assert split["p"] == pytest.approx(expected, abs=0.03) and not split["better"]
    assert folds["p"] == pytest.approx(scipy.stats.norm.sf(scipy.stats.norm.isf(expected) / 2**0.5), abs=0.03)


def test_neither_repeats_nor_a_patients_samples_make_luck_significant():
    y, scores, patients = np.arange(6) % 2, np.arange(6) % 2 + np.arange(6) / 10, np.tile(np.arange(6), 20)
    predictions, rows = scored(y[patients], scores[patients]), np.arange(120)
    assert compare_with_chance(predictions, rows, None, False)["better"]
    for arguments in ((patients, None), (rows, patients)):
        assert compare_with_chance(predictions, *arguments, False)["p"] == pytest.approx(1 / 20, abs=0.02)


@pytest.mark.parametrize(("n_samples", "copies"), [(200, 1), (200, 5), (12_000, 1)])
def test_a_bootstrap_interval_is_the_binomial_one_of_the_independent_samples(n_samples, copies, random):
    y, rows = np.arange(n_samples) % 2, np.tile(np.arange(n_samples), copies)
    predictions = scored(y, random.normal(size=n_samples) + 2 * y - 1).take(rows)
    expected = scipy.stats.binomtest(round(predictions.metric("accuracy") * n_samples), n_samples).proportion_ci()
    interval = bootstrap_intervals(predictions, rows if copies > 1 else None)["accuracy"]
    np.testing.assert_allclose(interval, expected, atol=0.12 * (expected.high - expected.low))
