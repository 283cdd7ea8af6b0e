"""Survival, against scikit-survival."""

import numpy as np
import pytest
from sksurv import metrics
from sksurv.compare import compare_survival
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

import samv_keras as samv
from samv_data import survival
from samv_data.folds import prepare_for_splitting
from samv_keras.baselines.cox import RidgeCox, as_structured
from samv_keras.evaluation.chance import compare_with_chance
from samv_keras.heads import head_for
from samv_keras.heads.base import LabelledPredictions
from samv_keras.model.fitting.fingerprint import fingerprint
from tests.helpers import DISTILLED, estimator_options, tiny_model
from tests.outcomes import make_study, outcome_of, views_of


def simulate(rows=150, seed=0, decimals=0, follow_up=40):
    """True risks and their exponential curves. Rounding ties both the times and the risks."""
    rng = np.random.default_rng(seed)
    risks = rng.normal(size=rows).round(decimals + 1)
    death, last_visit = 20 * rng.exponential(np.exp(-risks)), rng.uniform(1, follow_up, rows)
    outcome = {"time": np.minimum(death, last_visit).round(decimals), "event": death < last_visit}
    data = samv.MultiViewData([risks], outcome)
    target = data.task.fit(data.y).first
    return LabelledPredictions.of(head_for(target), data.y, np.column_stack([risks, curves(risks, target.times)]))


def curves(risks, times):
    return np.exp(-np.outer(np.exp(risks), times) / 20)


def structured(y):
    return Surv.from_arrays(y[:, 1] > 0, y[:, 0])


def observed(y, time):
    steps, shares = kaplan_meier_estimator(y[:, 1] > 0, y[:, 0])
    return np.r_[1, shares][np.sum(steps <= time)]


@pytest.mark.parametrize("decimals", [0, 5])
def test_the_metrics_are_those_of_scikit_survival(decimals):
    scored = simulate(decimals=decimals)
    y, risks = structured(scored.y), scored.decisions
    first, last = np.quantile(y["time"], [0.1, 0.9])
    times = np.linspace(first, last, 25)
    expected = {
        "harrell_c": metrics.concordance_index_censored(y["event"], y["time"], risks)[0],
        "uno_c": metrics.concordance_index_ipcw(y, y, risks, tau=last)[0],
        "integrated_brier": metrics.integrated_brier_score(y, y, curves(risks, times), times),
    }
    assert scored.metrics() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("decimals", [0, 5])
def test_calibration_at_chosen_times_and_the_risk_groups_are_too(decimals):
    scored = simulate(decimals=decimals)
    head, y, risks = head_for(scored.head.target.with_horizons([7, 13])), scored.y, scored.decisions
    scores = head.detailed_scores(LabelledPredictions.of(head, y, scored.predictions))
    for time in (7, 13):
        predicted = curves(risks, [time])[:, 0]
        fifths = np.sum(predicted[:, None] > np.quantile(predicted, [0.2, 0.4, 0.6, 0.8]), axis=1)
        errors = [abs(predicted[fifths == fifth].mean() - observed(y[fifths == fifth], time)) for fifth in fifths]
        expected = {
            "at risk": np.sum(y[:, 0] >= time),
            "predicted survival": predicted.mean(),
            "observed survival": observed(y, time),
            "calibration error": np.mean(errors),
            "Brier score": metrics.brier_score(structured(y), structured(y), predicted, time)[1][0],
        }
        assert scores["by_time"][str(time)] == pytest.approx(expected)
    thirds = np.sum(risks[:, None] > np.quantile(risks, [1 / 3, 2 / 3]), axis=1)
    assert tuple(scores["log_rank"].values()) == pytest.approx(compare_survival(structured(y), thirds), rel=1e-6, abs=0)
    steps, shares = kaplan_meier_estimator(y[thirds == 2, 1] > 0, y[thirds == 2, 0])
    assert scores["by_risk"]["high"]["median survival"] == steps[shares <= 0.5][0]
    np.testing.assert_allclose(survival.kaplan_meier(y[thirds == 2], steps), shares)


def test_the_plot_has_each_groups_curve_and_numbers_at_risk():
    from matplotlib.figure import Figure

    scored = simulate(decimals=5)
    ax = samv.plots.kaplan_meier(scored, ax=Figure().subplots())
    high = scored.y[np.argsort(scored.decisions)[100:]]
    (line,) = [line for line in ax.lines if line.get_label() == "high risk"]
    np.testing.assert_allclose(line.get_ydata()[1:], kaplan_meier_estimator(high[:, 1] > 0, high[:, 0])[1])
    texts = [text.get_text() for text in ax.texts]
    assert texts[texts.index("high") + 1 :] == [str(np.sum(high[:, 0] >= tick)) for tick in ax.get_xticks()]
    assert ax.get_legend().get_title().get_text() == "log-rank p < 0.001"


def test_a_true_risk_is_told_from_chance_under_heavy_censoring_and_a_shuffled_one_is_not():
    scored = simulate(rows=120, decimals=5, follow_up=10)
    shuffled = LabelledPredictions.of(scored.head, scored.y, np.random.default_rng(0).permutation(scored.predictions))
    assert [compare_with_chance(each, np.arange(120), None, False)["better"] for each in (scored, shuffled)] == [1, 0]


def test_the_ridge_cox_model_is_that_of_scikit_survival():
    scored = simulate()
    x = np.column_stack([scored.decisions, np.random.default_rng(1).normal(size=(150, 4))])
    ours, theirs = RidgeCox(3).fit(x, as_structured(scored.y)), CoxPHSurvivalAnalysis(3).fit(x, structured(scored.y))
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    expected = [curve([5, 20]) for curve in theirs.predict_survival_function(x)]
    np.testing.assert_allclose(ours.predict_survival(x, [5, 20]), expected, atol=1e-4)


def test_compare_has_cox_models_and_takes_an_estimator_of_scikit_survival(tmp_path):
    study = make_study().dropna(subset=["OS_MONTHS", "OS_STATUS"])
    data = samv.MultiViewData(views_of(study), outcome_of(study), groups=study["patient"])
    scores = samv.compare(data, tmp_path, ["baselines", CoxPHSurvivalAnalysis(0.1)], cv=2).summary
    assert list(scores.index) == ["cox", "cox:rna", "cox:lab", "guess", "CoxPHSurvivalAnalysis"]
    reads_rna = scores.loc[["cox", "cox:rna", "CoxPHSurvivalAnalysis"]]
    assert reads_rna["harrell_c"].min() > 0.7 > 0.6 > scores.loc["cox:lab", "harrell_c"]
    assert reads_rna["integrated_brier"].max() < scores.loc["guess", "integrated_brier"]


def test_the_estimator_takes_a_structured_array_and_gives_risks_and_curves():
    train, test = (make_study(seed=seed).dropna(subset=["OS_MONTHS", "OS_STATUS"]) for seed in (0, 1))
    y, test_y = (structured(outcome_of(table).to_numpy()) for table in (train, test))
    model = samv.SAMVSurvival(**estimator_options(DISTILLED)).fit(views_of(train), y)
    risks, shares = model.predict(views_of(test)), model.predict_survival_function(views_of(test), [0, 12, 36])
    concordance = metrics.concordance_index_censored(test_y["event"], test_y["time"], risks)[0]
    assert model.score(views_of(test), outcome_of(test)) == pytest.approx(concordance) and concordance > 0.7
    assert (
        (shares[:, 0] == 1).all() and (np.diff(shares) < 0).all() and np.diff(shares[np.argsort(risks), 1]).max() < 1e-6
    )
    assert shares[:, 1].mean() == pytest.approx(observed(outcome_of(test).to_numpy(), 12), abs=0.1)
    with pytest.raises(samv.InputError, match="A coverage is for classes and numbers"):
        model.model_.prediction_region(shares, np.ones((len(test), 2), bool), 0.9)


def test_the_models_of_two_folds_share_a_compiled_step():
    data = prepare_for_splitting(samv.MultiViewData(views_of(study := make_study().dropna()), outcome_of(study)))
    models = [tiny_model(rows, trust=False) for rows in (data[:30], data[30:])]
    for model in models:
        model.optimizer.build(model.trainable_variables)
    assert fingerprint(models[0]) == fingerprint(models[1]) is not None
