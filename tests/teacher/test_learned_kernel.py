"""The teacher's Laplace kernel in a learned metric."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import rankdata
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import r2_score

import samv_keras as samv
from samv_keras.model.rows import labelled_rows
from samv_keras.teacher import learned_kernel
from samv_keras.teacher.learned_kernel import LaplaceRidge, LearnedKernelRidge
from samv_keras.teacher.members import Labels
from samv_keras.teacher.projected_rows import ProjectedRows
from samv_keras.training.projection import fit_projections
from tests.helpers import tiny_model


def rows_of(cells):
    return ProjectedRows([], [], np.ones((len(cells), 1), bool), [cells.astype("float32")], [])


def fit_member(x, y, loss="squared_error", groups=None):
    labels = Labels([y], [loss], np.ones(len(x)), np.arange(len(x)) if groups is None else groups)
    return LearnedKernelRidge(rows_of(x), labels, lambda rows: rows.cells, np.random.default_rng(0))


def test_the_regression_and_its_gradients_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    x, new, y, signs = (rng.normal(size=shape).astype("float32") for shape in ((150, 4), (7, 4), (150, 2), (150, 2)))
    weights, bandwidth = rng.uniform(0.5, 1.5, 150), np.sqrt(cdist(x, x, "sqeuclidean").mean())
    reference = KernelRidge(alpha=learned_kernel.RIDGE, kernel="precomputed")
    reference.fit(np.exp(-cdist(x, x) / bandwidth), y, weights)

    def expected(points):
        return reference.predict(np.exp(-cdist(points, x) / bandwidth))

    model = LaplaceRidge(x, y, weights)
    np.testing.assert_allclose(model.predict(new), expected(new), atol=1e-3)
    # A row's own term is symmetric about it, and so drops out of a central difference.
    slopes = [((expected(x + step) - expected(x - step)) * signs).sum(axis=1) / 2e-5 for step in 1e-5 * np.eye(4)]
    np.testing.assert_allclose(model.gradients(signs), np.transpose(slopes), atol=0.02)


def test_it_finds_the_few_directions_that_matter(monkeypatch):
    x = np.random.default_rng(0).normal(size=(900, 20))
    y = np.sin(x[:, [0]] + x[:, [1]]) + x[:, [2]] ** 2 / 2

    def r2():
        member = fit_member(x[:600], y[:600])
        return r2_score(y[600:], member.scores(rows_of(x[600:]))[..., 0] + y[:600].mean())

    learned = r2()
    monkeypatch.setattr(learned_kernel, "STRETCH", 0)
    assert learned > r2() + 0.15


@pytest.mark.parametrize("max_rows", [300, 200])
def test_a_folds_labels_have_no_part_in_its_own_scores(monkeypatch, max_rows):
    monkeypatch.setattr(learned_kernel, "MAX_ROWS", max_rows)
    rng = np.random.default_rng(0)
    x, y, groups = rng.normal(size=(300, 30)), rng.normal(size=(300, 1)), np.arange(300) // 3
    in_fold, shuffled = groups % 4 == 0, y.copy()
    shuffled[in_fold] = rng.permutation(y[in_fold])
    first, second = (fit_member(x, labels, groups=groups).left_out_scores for labels in (y, shuffled))
    np.testing.assert_allclose(first[in_fold], second[in_fold], atol=1e-4)
    assert np.abs(first - second)[~in_fold].mean() > 0.05


def test_classes_get_logits_and_a_row_without_a_usual_view_gets_nothing():
    rng = np.random.default_rng(0)
    classes = rng.choice(3, 400, p=[0.6, 0.3, 0.1])
    x = 6 * np.eye(3)[classes] + rng.normal(size=(400, 3))
    new = rows_of(np.r_[6 * np.eye(3), np.zeros((1, 3))])
    new.present[3] = False
    scores = fit_member(x, np.eye(3)[classes] - 1 / 3, "cross_entropy").scores(new)[..., 0]
    assert (np.diag(softmax(scores[:3], axis=1)) > 0.85).all() and np.isnan(scores[3]).all()


@pytest.mark.parametrize("x", [np.ones((40, 3)), np.repeat(np.eye(2), 20, axis=0)], ids=["constant", "repeated"])
def test_rows_that_are_alike_give_finite_scores(x):
    member = fit_member(x, np.random.default_rng(0).normal(size=(40, 1)))
    assert np.isfinite(member.left_out_scores).all() and np.isfinite(member.scores(rows_of(x + 1))).all()


@pytest.mark.parametrize(
    ("groups", "expected"), [(np.arange(50_000), True), (np.arange(50_001), False), (np.arange(6000) // 5000, False)]
)
def test_it_needs_a_tenth_of_the_rows_and_two_folds_among_them(groups, expected):
    assert LearnedKernelRidge.can_learn(Labels([], [], np.ones(len(groups)), groups)) is expected


def test_ranks_follow_the_quantiles_of_a_skewed_column():
    x = np.random.default_rng(0).lognormal(sigma=2, size=(600, 2)).astype("float32")
    data = samv.MultiViewData({"x": x}, np.arange(600) % 2)
    model = tiny_model(data, bins=6)
    projection = fit_projections(model, labelled_rows(model.schema, data), ["x"])["x"]
    ranks, expected = projection.ranks(x), rankdata(x, axis=0) / 600 - 0.5
    assert np.abs(ranks - expected).max() < 0.15 and np.abs(ranks - expected).mean() < 0.03
    assert not projection.ranks(np.full((1, 2), np.nan, "float32")).any()


def test_whitening_drops_repeated_columns_and_keeps_every_independent_one():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 100)).astype("float32")
    near_copy = x + rng.normal(scale=0.05, size=x.shape).astype("float32")
    assert learned_kernel.whitening_matrix([x]).shape == (100, 100)
    assert learned_kernel.whitening_matrix([x, near_copy]).shape == (200, 100)
