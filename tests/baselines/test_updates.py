"""Each solver against its objective, which is written out here with samples as columns and every matrix dense."""

import itertools

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.decomposition import non_negative_factorization
from sklearn.preprocessing import normalize

from samv_keras.baselines import MVNMF, AfterDICS, MultiNMF, after_dics, mvcc
from samv_keras.baselines.graphs import binary_graph, heat_graph
from samv_keras.baselines.nmf_steps import Pull, ViewFactors
from samv_keras.baselines.projection import Projection
from tests.baselines.planted import scattered

SEEDS = range(5)


def squares(x):
    return np.sum(x**2)


def laplacian(graph):
    links = graph.links.toarray()
    return np.diag(links.sum(axis=1)) - links


def least(objective, shape, lowest=0):
    size, options = np.prod(shape), {"ftol": 1e-15, "gtol": 1e-9, "maxfun": 10**6}
    found = scipy.optimize.minimize(
        lambda flat: objective(flat.reshape(shape)), np.ones(size), bounds=[(lowest, None)] * size, options=options
    )
    return found.x.reshape(shape)


def assert_falls(values, slack=1e-12):
    assert np.diff(values).max() <= slack * values[0]
    assert values[-1] < 0.999 * values[0]


def assert_stationary(objective, point, tolerance):
    """At a minimum over values of at least 0, each value is 0 with a slope of at least 0, or has no slope."""
    slopes = scipy.optimize.approx_fprime(point.ravel(), lambda flat: objective(flat.reshape(point.shape)), 1e-7)
    assert np.abs(np.minimum(point.ravel(), slopes)).max() < tolerance


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_the_graphs_are_those_of_all_distances(form):
    x = scattered(0)[0]
    distances = cdist(x, x)
    linked = distances.argsort(axis=1).argsort(axis=1) <= 5
    linked = (linked | linked.T) & ~np.eye(len(x), dtype=bool)
    np.testing.assert_array_equal(binary_graph(form(x), 5).links.toarray(), linked)
    heat = linked * np.exp(-(distances**2) / (2 * distances.mean() ** 2))
    expected = heat / np.sqrt(np.outer(heat.sum(axis=1), heat.sum(axis=1)))
    np.testing.assert_allclose(heat_graph(form(x), 5).links.toarray(), expected, atol=1e-8)


def nmf_view(seed, weight, smoothing, rows=30):
    x, random = scattered(seed, rows)[0], np.random.default_rng(seed)
    view = ViewFactors(x, binary_graph(x, 5) if smoothing else None, "float64")
    view.start(random.random((3, x.shape[1])), random.random((3, rows)))
    pull = Pull(random.random((3, rows)), weight, smoothing)

    def objective(u, v):
        scaled = v * u.sum(axis=0)
        rough = np.trace(scaled.T @ laplacian(view.graph) @ scaled) if smoothing else 0
        return squares(x.T - u @ v.T) + weight * squares(scaled - pull.consensus.T) + smoothing * rough

    return view, pull, objective


def test_the_starts_step_is_scikit_learns():
    view, pull, _ = nmf_view(0, 0, 0)
    start = {"W": view.codes.T.copy(), "H": view.bases.copy()}
    w, h, _ = non_negative_factorization(view.x, **start, init="custom", solver="mu", max_iter=20, tol=0)
    assert view.descend(pull, 20, 0) == 20
    np.testing.assert_allclose(view.codes.T @ view.bases, w @ h, atol=1e-8)


@pytest.mark.parametrize(("weight", "smoothing"), [(0.01, 0), (1, 0), (0.01, 0.1), (0.1, 10)])
def test_no_step_of_an_nmf_view_raises_its_objective(weight, smoothing):
    for seed in SEEDS:
        (view, pull, objective), values = nmf_view(seed, weight, smoothing), []
        for _ in range(60):
            values.append(objective(view.bases.T, view.codes.T))
            assert view.objective(pull) == pytest.approx(values[-1])
            view.step(pull)
        assert_falls(values)


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_an_nmf_view_ends_where_its_objective_has_no_slope(smoothing):
    view, pull, objective = nmf_view(0, 0.5, smoothing, rows=12)
    view.descend(pull, 2000, 0)
    assert_stationary(lambda u: objective(u, view.codes.T), view.bases.T, 1e-3)
    assert_stationary(lambda v: objective(view.bases.T, v), view.codes.T, 1e-3)


@pytest.mark.parametrize(
    "method", [MultiNMF(rounds=10, max_iter=3), MVNMF(rounds=10, max_iter=3), AfterDICS(max_iter=10)], ids=repr
)
def test_a_fits_objective_never_rises(method):
    for seed in SEEDS:
        assert_falls(method.set_params(random_state=seed).fit(scattered(seed), np.arange(30) % 3).objective_, 1e-7)


def concepts(seed, terms):
    random, views = np.random.default_rng(seed), [normalize(x) for x in scattered(seed)]
    members = [np.eye(3)[:, random.integers(3, size=30)] for _ in views]
    return mvcc.Concepts(
        [mvcc.ViewConcepts(x, heat_graph(x, 5), e) for x, e in zip(views, members, strict=True)], terms
    )


def concept_objective(view, w, v, consensus, pull, smoothing):
    rough = np.trace(v.T @ laplacian(view.graph) @ v)
    return squares(view.x.T - view.x.T @ w @ v.T) + smoothing * rough + pull * squares(v - consensus.T)


def test_no_step_of_mvcc_raises_its_objective_but_for_the_rescaling():
    for seed, terms in itertools.product(SEEDS, [(0.3, 0.1), (30, 100)]):
        start, values = concepts(seed, mvcc.Terms(1, 1, 1)), []
        view = start.views[0]
        for _ in range(40):
            values.append(concept_objective(view, view.mixing.T, view.codes.T, start.consensus, *terms))
            view.step(start.consensus, *terms)
        assert_falls(values)
        fitted = view.codes.T @ view.mixing @ view.x
        view.rescale()
        np.testing.assert_allclose(np.linalg.norm(view.codes, axis=1), 1)
        np.testing.assert_allclose(view.codes.T @ view.bases, fitted)


def test_a_step_of_mvcc_is_the_one_on_the_gram_matrix():
    start = concepts(0, mvcc.Terms(1, 1, 1))
    view, c = start.views[0], start.consensus.T
    g, s, w, v = view.x @ view.x.T, view.graph.links.toarray(), view.mixing.T, view.codes.T
    w = w * (g @ v) / (g @ w @ v.T @ v)
    v = v * (g @ w + 0.5 * s @ v + 2 * c) / (v @ w.T @ g @ w + 0.5 * np.diag(s.sum(axis=1)) @ v + 2 * v)
    view.step(start.consensus, 2, 0.5)
    np.testing.assert_allclose([view.mixing.T, view.codes.T], [w, v])


@pytest.mark.parametrize("evenness", [0.01, 3])
def test_mvcc_reports_its_objective_and_takes_the_best_weights(evenness):
    found = concepts(1, mvcc.Terms(2, 5, evenness))

    def objective(weights):
        return evenness * squares(weights) + sum(
            concept_objective(view, view.mixing.T, view.codes.T, found.consensus, 5 * weight, 2)
            for view, weight in zip(found.views, weights, strict=True)
        )

    assert found.descend(1, 0)[-1] == pytest.approx(objective(found.weights))
    simplex = {"bounds": [(0, 1)] * 3, "constraints": scipy.optimize.LinearConstraint(np.ones(3), 1, 1)}
    best = scipy.optimize.minimize(objective, np.full(3, 1 / 3), tol=1e-12, **simplex).x
    np.testing.assert_allclose(found.weights, best, atol=1e-4)


def test_mvcc_numbers_every_views_clusters_as_the_firsts():
    first, second = mvcc.aligned([np.array([0, 0, 1, 1, 2, 2]), np.array([1, 1, 2, 2, 0, 2])], 3)
    assert (first.argmax(axis=0).tolist(), second.argmax(axis=0).tolist()) == ([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 2, 1])


def dics(seed, terms):
    views, labels = [normalize(x) for x in scattered(seed, 15)], np.eye(3)[:, np.arange(15) % 3]
    parts = after_dics.Parts(views, labels, [2, 1, 1, 2], after_dics.Terms(*terms), np.random.RandomState(seed))
    a, (alpha, beta, gamma) = np.array([1, 1, 0, 1, 0, 0]), terms

    def objective(bases, codes, votes, gamma=gamma):
        total = 0
        for at, x in enumerate(views):
            rows = [0, 1, 2, *range(3 + 3 * at, 6 + 3 * at)]
            w, h, b = bases[at].T, codes[rows].T, votes[rows].T * a
            total += squares(x.T - w @ h.T) + alpha * squares(w @ a) + beta * np.sum(h @ a)
            total += gamma * (squares(labels - b @ h.T) + 1e-3 * squares(b))
        return total

    return parts, objective


@pytest.mark.parametrize("terms", [(0.01, 0.001, 1), (1, 0.1, 0.3), (0, 0, 0)])
def test_no_step_after_dics_raises_its_objective(terms):
    for seed in SEEDS:
        (parts, objective), values = dics(seed, terms), []
        for _ in range(20):
            values.append(objective(parts.bases, parts.codes, parts.votes))
            assert parts.objective() == pytest.approx(values[-1])
            parts.step()
        assert_falls(values)


def test_a_step_after_dics_takes_each_component_to_its_minimum():
    parts, objective = dics(0, (0.3, 0.05, 0.5))
    parts.step()
    bases, codes, votes = [own.copy() for own in parts.bases], parts.codes.copy(), parts.votes.copy()

    def settle(row, lowest=0):
        def moved(values):
            row[:] = values
            return objective(bases, codes, votes)

        row[:] = least(moved, row.shape, lowest)

    for row in itertools.chain(*bases):
        settle(row)
    for rows in (votes[:2], votes[3], votes[6], votes[9]):
        settle(rows, None)
    for row in codes:
        settle(row)
    parts.step()
    for found, expected in zip([*parts.bases, parts.votes, parts.codes], [*bases, votes, codes], strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_new_sample_gets_the_consensus_that_minimises_the_objective():
    random, views, pulls = np.random.default_rng(0), scattered(0, 3), np.array([0.2, 3, 0])
    bases = [random.random((3, x.shape[1])) for x in views]

    def objective(unknowns):
        *codes, consensus = unknowns
        own = zip(views, bases, codes, pulls, strict=True)
        return sum(squares(x - v @ u) + pull * squares(v - consensus) for x, u, v, pull in own)

    np.testing.assert_allclose(Projection.of_consensus(bases, pulls)(views), least(objective, (4, 3, 3))[-1], atol=1e-4)


def test_after_dics_a_new_sample_minimises_the_objective_with_no_labels():
    parts, objective = dics(0, (0.01, 0.05, 1))
    for _ in range(5):
        parts.step()
    codes = least(lambda h: objective(parts.bases, np.c_[h, parts.codes[:, 1:]], parts.votes, 0), (12, 1))
    np.testing.assert_allclose(parts.projection()(parts.views)[0], codes[[0, 1, 3, 6, 9], 0], atol=1e-4)
