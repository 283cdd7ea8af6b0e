"""The teacher on censored times, on unknown labels and on related outputs."""

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.special

import samv_keras as samv
from samv_data.survival import PartialLikelihood
from samv_keras.model.rows import input_rows, labelled_rows
from samv_keras.teacher import cox, related_outputs
from samv_keras.training.projection import project_rows
from samv_keras.training.teaching import fit_teacher
from tests.helpers import EXTENDED, tiny_model


def simulated_cohort(rows, seed, longest_follow_up):
    """Weibull times under proportional hazards. Also returns the true hazard ratios."""
    rng = np.random.default_rng(seed)
    clinic, factors = rng.normal(size=(2, rows, 4))
    genes = factors @ np.random.default_rng(0).normal(size=(4, 60)) + 2 * rng.normal(size=(rows, 60))
    ratios = np.exp(0.8 * clinic[:, 0] - 0.5 * clinic[:, 1] + 0.6 * factors[:, 0])
    time, end = 30 * (rng.exponential(size=rows) / ratios) ** (2 / 3), rng.uniform(0, longest_follow_up, rows)
    outcome = pd.DataFrame({"time": np.minimum(time, end), "event": time <= end})
    return {"clinic": clinic, "genes": genes}, outcome, ratios


def teacher_scores(data, new_views):
    model = tiny_model(data, trust=False)
    fitted = fit_teacher(model, labelled_rows(model.schema, data), None, None, np.random.default_rng(0))
    return fitted.teacher.scores(project_rows(fitted.projections, input_rows(model.schema, new_views)))


def negative_log_partial_likelihood(risks, y):
    return sum(
        scipy.special.logsumexp(risks[y[:, 0] >= time]) - risk
        for (time, event), risk in zip(y, risks, strict=True)
        if event
    )


def test_the_partial_likelihood_and_its_gradient_follow_the_definition():
    rng = np.random.default_rng(0)
    y, risks = np.column_stack([rng.integers(8, size=30), rng.random(30) < 0.6]).astype(float), rng.normal(size=30)
    likelihood = PartialLikelihood(y, np.ones(30))
    loss, expected = likelihood(risks)
    assert loss == pytest.approx(negative_log_partial_likelihood(risks, y))
    gradient = scipy.optimize.approx_fprime(risks, negative_log_partial_likelihood, 1e-6, y)
    np.testing.assert_allclose(expected - likelihood.events, gradient, atol=1e-5)


def test_newton_steps_reach_the_ridge_cox_model():
    views, outcome, _ = simulated_cohort(80, 0, 60)
    x, y = views["clinic"], outcome.to_numpy(float)

    def penalised(coefficients):
        return negative_log_partial_likelihood(x @ coefficients, y) + cox.RIDGE * coefficients @ coefficients / 2

    dual, _ = cox.fit_kernel_cox(x @ x.T, y, np.ones(80), np.arange(80), n_steps=30)
    np.testing.assert_allclose(x.T @ dual, scipy.optimize.minimize(penalised, np.zeros(4)).x, atol=1e-3)


@pytest.mark.parametrize(("longest_follow_up", "censored"), [(28, 0.7), pytest.param(200, 0.17, marks=EXTENDED)])
def test_predicted_curves_are_calibrated(longest_follow_up, censored):
    views, outcome, ratios = simulated_cohort(1500, 1, longest_follow_up)
    assert 1 - outcome["event"].mean() == pytest.approx(censored, abs=0.03)
    model = samv.SAMVSurvival(encoder_units=16, head_units=16, distill_epochs=10, random_state=0).fit(views, outcome)
    new_views, _, new_ratios = simulated_cohort(2000, 2, longest_follow_up)
    times = np.array([5.0, 12.0, 20.0])
    # Breslow's baseline beside the true ratios is all that this cohort can tell, since it has chance errors of its own.
    event_times = outcome["time"][outcome["event"]].to_numpy()
    baseline = (event_times <= times[:, None]) @ (1 / ((outcome["time"].to_numpy() >= event_times[:, None]) @ ratios))
    errors = model.predict_survival_function(new_views, times) - np.exp(-new_ratios[:, None] * baseline)
    fifths_by_risk = np.argsort(model.predict(new_views)).reshape(5, -1)
    assert np.abs(errors[fifths_by_risk].mean(axis=1)).max() < 0.05


def test_an_unknown_cell_costs_only_that_cell():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 6))
    y = np.column_stack([x[:, 0] + x[:, 1], x[:, 2] - x[:, 3], x[:, 4]]) + 0.1 * rng.normal(size=(500, 3))
    with_gaps = np.where(np.arange(300)[:, None] % 3 == np.arange(3), y[:300], np.nan)  # No row is complete.
    scores = teacher_scores(samv.MultiViewData([x[:300]], with_gaps), [x[300:]])
    predicted = scores * np.nanstd(with_gaps, axis=0) + np.nanmean(with_gaps, axis=0)
    assert (np.square(predicted - y[300:]).mean(axis=0) / y.var(axis=0) < 0.03).all()


def test_related_outputs_lose_the_noise_that_each_has_alone():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(600, 1)) * np.ones(20)
    scores = truth + rng.normal(size=truth.shape)
    residuals = truth + rng.normal(size=truth.shape) - scores / 2  # Half is the best multiple of a score alone.
    corrections = related_outputs.fit_corrections(scores[:300] / 2, residuals[:300], np.ones(300))
    corrected = scores[300:] / 2 @ (np.eye(20) + corrections)
    assert np.square(corrected - truth[300:]).mean() < np.square(scores[300:] / 2 - truth[300:]).mean() / 2
