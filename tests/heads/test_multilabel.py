"""Several labels with unknown cells, against scikit-learn."""

import numpy as np
import pytest
from sklearn import metrics

import samv_keras as samv
from samv_keras.heads import head_for
from samv_keras.heads.base import LabelledPredictions
from tests.helpers import DISTILLED, estimator_options
from tests.outcomes import TAGS, flags_of, make_study, views_of


def test_the_metrics_are_those_of_scikit_learn_on_the_known_cells():
    rng = np.random.default_rng(0)
    predictions = rng.uniform(0.05, 0.95, (200, 4)).round(1)  # With ties.
    y = np.where(rng.random((200, 4)) < 0.3, np.nan, rng.random((200, 4)) < predictions * [1, 1, 0.2, 0.5])
    data, thresholds = samv.MultiViewData([np.ones(200)], y), [0.55, 0.35, 0.75, 0.45]
    scored = LabelledPredictions.of(head_for(data.task.first), data.y, predictions, {"threshold": thresholds})
    known, decisions = ~np.isnan(y), predictions > thresholds

    def by_label(metric, values):
        return [metric(y[rows, label], values[rows, label]) for label, rows in enumerate(known.T)]

    assert scored.metrics() == pytest.approx(
        {
            "auroc": np.mean(by_label(metrics.roc_auc_score, predictions)),
            "auprc": np.mean(by_label(metrics.average_precision_score, predictions)),
            "macro_f1": np.mean(by_label(metrics.f1_score, decisions)),
            "micro_f1": metrics.f1_score(y[known], decisions[known]),
            "log_loss": np.mean(by_label(metrics.log_loss, predictions)),
        }
    )
    rows = scored.head.detailed_scores(scored)["by_label"].values()
    assert [row["recall"] for row in rows] == pytest.approx(by_label(metrics.recall_score, decisions))
    assert [row["precision"] for row in rows] == pytest.approx(by_label(metrics.precision_score, decisions))


@pytest.mark.filterwarnings("ignore:.*no label")
def test_the_classifier_learns_each_label_with_its_own_threshold():
    train, test = make_study(), make_study(seed=1).dropna()
    y = flags_of(train).mask(np.random.default_rng(0).random((120, 3)) < 0.2)
    model = samv.SAMVClassifier(**estimator_options(DISTILLED), metric="macro_f1", refit=False)
    model.fit(views_of(train[:90]), y[:90], validation_data=(views_of(train[90:]), y[90:]))
    probabilities, thresholds = model.predict_proba(views_of(test)), model.model_.calibration["threshold"]
    assert model.classes_.tolist() == TAGS.tolist() and len(set(thresholds)) == 3
    assert metrics.roc_auc_score(flags_of(test), probabilities, average=None).min() > 0.85
    np.testing.assert_array_equal(model.predict(views_of(test)), probabilities > thresholds)
