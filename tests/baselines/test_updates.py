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
from samv_keras.baselines.nmf_steps import Penalties, ViewFactors
from samv_keras.baselines.projection import Projection
from tests.baselines.planted import scattered

SEEDS = range(5)


def sum_of_squares(x):
    return np.sum(x**2)


def laplacian(graph):
    adjacency = graph.adjacency.toarray()
    return np.diag(adjacency.sum(axis=1)) - adjacency


def minimiser(objective, shape, lowest=0):
    size = np.prod(shape)
    options = {"ftol": 1e-15, "gtol": 1e-9, "maxfun": 10**6}
    result = scipy.optimize.minimize(
        lambda flat: objective(flat.reshape(shape)), np.ones(size), bounds=[(lowest, None)] * size, options=options
    )
    return result.x.reshape(shape)


def assert_falls(values, slack=1e-12):
    assert np.diff(values).max() <= slack * values[0]
    assert values[-1] < 0.999 * values[0]


def assert_stationary(objective, point, tolerance):
    """At a minimum over values of at minimiser 0, each value is 0 with a slope of at minimiser 0, or has no slope."""
    slopes = scipy.optimize.approx_fprime(point.ravel(), lambda flat: objective(flat.reshape(point.shape)), 1e-7)
    assert np.abs(np.minimum(point.ravel(), slopes)).max() < tolerance


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_the_graphs_are_those_of_all_distances(form):
    x = scattered(0)[0]
    distances = cdist(x, x)
    linked = distances.argsort(axis=1).argsort(axis=1) <= 5
    linked = (linked | linked.T) & ~np.eye(len(x), dtype=bool)
    np.testing.assert_array_equal(binary_graph(form(x), 5).adjacency.toarray(), linked)
    heat = linked * np.exp(-(distances**2) / (2 * distances.mean() ** 2))
    expected = heat / np.sqrt(np.outer(heat.sum(axis=1), heat.sum(axis=1)))
    np.testing.assert_allclose(heat_graph(form(x), 5).adjacency.toarray(), expected, atol=1e-8)


def nmf_view(seed, weight, graph_weight, rows=30):
    x = scattered(seed, rows)[0]
    random = np.random.default_rng(seed)
    view = ViewFactors(x, binary_graph(x, 5) if graph_weight else None, "float64")
    view.initialise(random.random((3, x.shape[1])), random.random((3, rows)))
    penalties = Penalties(random.random((3, rows)), weight, graph_weight)

    def objective(u, v):
        scaled = v * u.sum(axis=0)
        roughness = np.trace(scaled.T @ laplacian(view.graph) @ scaled) if graph_weight else 0
        return (
            sum_of_squares(x.T - u @ v.T)
            + weight * sum_of_squares(scaled - penalties.consensus.T)
            + graph_weight * roughness
        )

    return view, penalties, objective


def test_the_step_with_no_penalties_is_scikit_learns():
    view, penalties, _ = nmf_view(0, 0, 0)
    start = {"W": view.codes.T.copy(), "H": view.bases.copy()}
    w, h, _ = non_negative_factorization(view.x, **start, init="custom", solver="mu", max_iter=20, tol=0)
    assert view.minimise(penalties, 20, 0) == 20
    np.testing.assert_allclose(view.codes.T @ view.bases, w @ h, atol=1e-8)


@pytest.mark.parametrize(("weight", "graph_weight"), [(0.01, 0), (1, 0), (0.01, 0.1), (0.1, 10)])
def test_no_step_of_an_nmf_view_raises_its_objective(weight, graph_weight):
    for seed in SEEDS:
        view, penalties, objective = nmf_view(seed, weight, graph_weight)
        values = []
        for _ in range(60):
            values.append(objective(view.bases.T, view.codes.T))
            assert view.objective(penalties) == pytest.approx(values[-1])
            view.step(penalties)
        assert_falls(values)


@pytest.mark.parametrize("graph_weight", [0, 0.1])
def test_an_nmf_view_ends_where_its_objective_has_no_slope(graph_weight):
    view, penalties, objective = nmf_view(0, 0.5, graph_weight, rows=12)
    view.minimise(penalties, 2000, 0)
    assert_stationary(lambda u: objective(u, view.codes.T), view.bases.T, 1e-3)
    assert_stationary(lambda v: objective(view.bases.T, v), view.codes.T, 1e-3)


@pytest.mark.parametrize(
    "method", [MultiNMF(rounds=10, max_iter=3), MVNMF(rounds=10, max_iter=3), AfterDICS(max_iter=10)], ids=repr
)
def test_a_fits_objective_never_rises(method):
    for seed in SEEDS:
        assert_falls(method.set_params(random_state=seed).fit(scattered(seed), np.arange(30) % 3).objective_, 1e-7)


def mvcc_solver(seed, penalty_weights):
    random = np.random.default_rng(seed)
    views = [normalize(x) for x in scattered(seed)]
    indicators = [np.eye(3)[:, random.integers(3, size=30)] for _ in views]
    return mvcc.Solver(
        [mvcc.ConceptFactors(x, heat_graph(x, 5), e) for x, e in zip(views, indicators, strict=True)], penalty_weights
    )


def concept_objective(view, w, v, consensus, consensus_weight, graph_weight):
    roughness = np.trace(v.T @ laplacian(view.graph) @ v)
    return (
        sum_of_squares(view.x.T - view.x.T @ w @ v.T)
        + graph_weight * roughness
        + consensus_weight * sum_of_squares(v - consensus.T)
    )


def test_no_step_of_mvcc_raises_its_objective_but_for_the_rescaling():
    for seed, penalty_weights in itertools.product(SEEDS, [(0.3, 0.1), (30, 100)]):
        solver = mvcc_solver(seed, mvcc.PenaltyWeights(1, 1, 1))
        values = []
        view = solver.views[0]
        for _ in range(40):
            values.append(concept_objective(view, view.mixing.T, view.codes.T, solver.consensus, *penalty_weights))
            view.step(solver.consensus, *penalty_weights)
        assert_falls(values)
        fitted = view.codes.T @ view.mixing @ view.x
        view.normalise_codes()
        np.testing.assert_allclose(np.linalg.norm(view.codes, axis=1), 1)
        np.testing.assert_allclose(view.codes.T @ view.bases, fitted)


def test_a_step_of_mvcc_is_the_one_on_the_gram_matrix():
    solver = mvcc_solver(0, mvcc.PenaltyWeights(1, 1, 1))
    view = solver.views[0]
    c = solver.consensus.T
    g = view.x @ view.x.T
    s = view.graph.adjacency.toarray()
    w = view.mixing.T
    v = view.codes.T
    w = w * (g @ v) / (g @ w @ v.T @ v)
    v = v * (g @ w + 0.5 * s @ v + 2 * c) / (v @ w.T @ g @ w + 0.5 * np.diag(s.sum(axis=1)) @ v + 2 * v)
    view.step(solver.consensus, 2, 0.5)
    np.testing.assert_allclose([view.mixing.T, view.codes.T], [w, v])


@pytest.mark.parametrize("evenness", [0.01, 3])
def test_mvcc_reports_its_objective_and_takes_the_best_weights(evenness):
    solver = mvcc_solver(1, mvcc.PenaltyWeights(2, 5, evenness))

    def objective(weights):
        return evenness * sum_of_squares(weights) + sum(
            concept_objective(view, view.mixing.T, view.codes.T, solver.consensus, 5 * weight, 2)
            for view, weight in zip(solver.views, weights, strict=True)
        )

    solver.minimise(max_iter=1, tol=0)
    assert solver.history[-1] == pytest.approx(objective(solver.view_weights))
    simplex = {"bounds": [(0, 1)] * 3, "constraints": scipy.optimize.LinearConstraint(np.ones(3), 1, 1)}
    best = scipy.optimize.minimize(objective, np.full(3, 1 / 3), tol=1e-12, **simplex).x
    np.testing.assert_allclose(solver.view_weights, best, atol=1e-4)


def test_mvcc_numbers_every_views_clusters_as_the_firsts():
    first, second = mvcc.match_clusters([np.array([0, 0, 1, 1, 2, 2]), np.array([1, 1, 2, 2, 0, 2])], 3)
    assert (first.argmax(axis=0).tolist(), second.argmax(axis=0).tolist()) == ([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 2, 1])


def dics_solver(seed, penalty_weights):
    views = [normalize(x) for x in scattered(seed, 15)]
    labels = np.eye(3)[:, np.arange(15) % 3]
    blocks = after_dics.Blocks(2, 1, 1, 2)
    solver = after_dics.Solver(
        views, labels, blocks, after_dics.PenaltyWeights(*penalty_weights), np.random.RandomState(seed)
    )
    a = np.array([1, 1, 0, 1, 0, 0])
    alpha, beta, gamma = penalty_weights

    def objective(bases, codes, coefficients, gamma=gamma):
        total = 0
        for index, x in enumerate(views):
            rows = [0, 1, 2, *range(3 + 3 * index, 6 + 3 * index)]
            w, h, b = bases[index].T, codes[rows].T, coefficients[rows].T * a
            total += sum_of_squares(x.T - w @ h.T) + alpha * sum_of_squares(w @ a) + beta * np.sum(h @ a)
            total += gamma * (sum_of_squares(labels - b @ h.T) + 1e-3 * sum_of_squares(b))
        return total

    return solver, objective


@pytest.mark.parametrize("penalty_weights", [(0.01, 0.001, 1), (1, 0.1, 0.3), (0, 0, 0)])
def test_no_step_after_dics_raises_its_objective(penalty_weights):
    for seed in SEEDS:
        solver, objective = dics_solver(seed, penalty_weights)
        values = []
        for _ in range(20):
            values.append(objective(solver.bases, solver.codes, solver.coefficients))
            assert solver.objective() == pytest.approx(values[-1])
            solver.step()
        assert_falls(values)


def test_a_step_after_dics_takes_each_component_to_its_minimum():
    solver, objective = dics_solver(0, (0.3, 0.05, 0.5))
    solver.step()
    bases = [view_bases.copy() for view_bases in solver.bases]
    codes = solver.codes.copy()
    coefficients = solver.coefficients.copy()

    def move_to_minimum(row, lowest=0):
        def moved(values):
            row[:] = values
            return objective(bases, codes, coefficients)

        row[:] = minimiser(moved, row.shape, lowest)

    for row in itertools.chain(*bases):
        move_to_minimum(row)
    for rows in (coefficients[:2], coefficients[3], coefficients[6], coefficients[9]):
        move_to_minimum(rows, None)
    for row in codes:
        move_to_minimum(row)
    solver.step()
    for actual, expected in zip(
        [*solver.bases, solver.coefficients, solver.codes], [*bases, coefficients, codes], strict=True
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_a_new_sample_gets_the_consensus_that_minimises_the_objective():
    random = np.random.default_rng(0)
    views = scattered(0, 3)
    consensus_weights = np.array([0.2, 3, 0])
    bases = [random.random((3, x.shape[1])) for x in views]

    def objective(unknowns):
        *codes, consensus = unknowns
        by_view = zip(views, bases, codes, consensus_weights, strict=True)
        return sum(sum_of_squares(x - v @ u) + weight * sum_of_squares(v - consensus) for x, u, v, weight in by_view)

    expected = minimiser(objective, (4, 3, 3))[-1]
    np.testing.assert_allclose(Projection.for_consensus(bases, consensus_weights)(views), expected, atol=1e-4)


def test_after_dics_a_new_sample_minimises_the_objective_with_no_labels():
    solver, objective = dics_solver(0, (0.01, 0.05, 1))
    for _ in range(5):
        solver.step()
    codes = minimiser(lambda h: objective(solver.bases, np.c_[h, solver.codes[:, 1:]], solver.coefficients, 0), (12, 1))
    np.testing.assert_allclose(solver.projection()(solver.views)[0], codes[[0, 1, 3, 6, 9], 0], atol=1e-4)
