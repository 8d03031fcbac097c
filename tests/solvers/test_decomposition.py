"""The decomposition solver alone, with no other rung behind it, on problems that reach each of its parts."""

import gc
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.core.problem import make_problem
from dualgap.solvers import decomposition
from dualgap.solvers.budget import Budget
from dualgap.solvers.decomposition import low_rank, solver, working_sets
from dualgap.solvers.qp import DualQP
from dualgap.verifier import certify

GAUSSIAN, QUADRATIC = dg.Gaussian(0.3), dg.Polynomial(2, 1, 1)


def curved(N, d=4, noise=0.5):
    """Rows and real targets; their signs are the labels."""
    rng = np.random.default_rng(N)
    X = rng.normal(size=(N, d))
    return X, X[:, 0] * X[:, 1] + X[:, -1] + noise * rng.normal(size=N)


def problem_on(model, X, targets, **settings):
    return make_problem(model, X, targets if model in ("svr", "quantile") else targets > 0, **settings)


def reports(problem, budget=None, **keywords):
    for _, candidate in decomposition.candidates(problem, 1e-9, budget or Budget(), **keywords):
        yield certify(problem, candidate, own=True)


def calls_to(monkeypatch, module, name):
    """The list that gains the arguments of each call of a function."""
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(arguments) or function(*arguments))
    return calls


@pytest.mark.parametrize("model", ["soft-svm", "svr", "squared-hinge", "one-class"])
@pytest.mark.parametrize("kernel", [GAUSSIAN, QUADRATIC, dg.Linear(), "precomputed"], ids=str)
def test_the_first_point_is_optimal_with_a_cost_for_each_row(model, kernel):
    X, targets = curved(700)
    X = GAUSSIAN(X, X) if kernel == "precomputed" else X
    problem = problem_on(model, X, targets, kernel=kernel, sample_weight=0.1 + np.arange(700) % 3)
    assert next(reports(problem)).verdict == "optimal"


def awkward():
    X, targets = curved(900, 3)
    twice = np.arange(900) % 300
    yield "repeated rows", problem_on("soft-svm", X[twice], targets[twice], kernel=GAUSSIAN, C=10)
    yield "repeated rows, other targets", problem_on("svr", np.round(X), targets, kernel=GAUSSIAN)
    yield "unscaled", problem_on("soft-svm", X * [1, 30, 1e6] + 1e8, targets, kernel=GAUSSIAN)
    yield "far targets", problem_on("svr", X, targets + 1e4, kernel=GAUSSIAN, epsilon=0)
    yield "w is 0", dg.soft_svm(X, np.arange(900) % 50 == 0, C=0.01, kernel=dg.Linear())
    yield "no free row", dg.soft_svm(X, np.arange(900) % 2, C=1e-6, kernel=GAUSSIAN)
    yield "all rows equal", dg.soft_svm(0 * X, targets > 0, kernel=dg.Polynomial(2, 1, 0))
    X, targets = curved(900, 3, noise=0)
    yield "hard margin", problem_on("hard-svm", X, targets, kernel=dg.Gaussian(1))
    yield "separable, huge C", problem_on("soft-svm", X, targets, kernel=dg.Gaussian(1), C=1e12)
    words = sparse.random_array((900, 30_000), density=5e-4, rng=0)
    yield "sparse", problem_on("soft-svm", words, targets, kernel=dg.Gaussian(0.1))
    yield "cached rows", problem_on("soft-svm", *curved(1100, 140), kernel=dg.Gaussian())


@pytest.mark.parametrize("problem", [pytest.param(problem, id=name) for name, problem in awkward()])
def test_awkward_problems(problem):
    assert next(reports(problem)).verdict == "optimal"


def test_the_cache_is_freed_without_the_garbage_collector():
    problem = problem_on("soft-svm", *curved(1100, 140), kernel=dg.Gaussian())
    dg.solve(problem)
    gc.disable()
    tracemalloc.start()
    try:
        dg.solve(problem)
        left, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert left < 2**20 < 4 * 1100**2 < peak


def test_shrinking_ends_with_beta_exactly_on_its_bounds(monkeypatch):
    shrunk = calls_to(monkeypatch, working_sets, "_rejoin")
    report = next(reports(problem_on("svr", *curved(3000), kernel=GAUSSIAN, C=0.7, epsilon=0.5)))
    assert shrunk
    assert report.verdict == "optimal"
    distance = np.abs(report.problem.y - report.scores) - 0.5
    assert (report.beta[distance < -1e-9] == 0).all()
    assert (np.abs(report.beta[distance > 1e-9]) == 0.7).all()


def test_free_rows_that_do_not_fit_in_memory_are_refined_without_a_block(monkeypatch):
    blocks = calls_to(monkeypatch, solver, "solve_block")
    report = next(reports(problem_on("soft-svm", *curved(1600, 12), kernel=GAUSSIAN, C=5), Budget(memory=1)))
    assert report.verdict == "optimal"
    assert report.support.free > 1024
    assert not blocks


def test_a_large_cost_on_a_kernel_of_low_rank_starts_from_its_factor(monkeypatch):
    factors = calls_to(monkeypatch, low_rank, "factor")
    assert next(reports(problem_on("soft-svm", *curved(1200), kernel=QUADRATIC, C=300))).verdict == "optimal"
    assert factors


def test_the_factor_has_the_kernels_rank_and_a_high_rank_is_refused():
    problem = problem_on("soft-svm", *curved(500), kernel=QUADRATIC)
    G = low_rank.factor(problem, 0, 100, Budget())
    assert G.shape == (500, 15)  # the monomials of degree 2 or less in 4 variables
    np.testing.assert_allclose(G @ G.T, problem.gram(), atol=1e-9)
    assert (
        low_rank.factor(problem_on("soft-svm", *curved(500, 30), kernel=GAUSSIAN), 0, 100, Budget()) is None
    )


def test_the_second_point_keeps_a_large_cost_from_multiplying_the_tubes_rounding():
    X, targets = curved(450)
    first, second = reports(dg.svr(X, targets, C=1e9, kernel=dg.Gaussian(3)))
    assert (first.verdict, second.verdict) == ("undecided", "optimal")


@pytest.mark.parametrize(("model", "settings"), [("hard-svm", {}), ("soft-svm", {"C": 1e300})])
def test_it_ends_on_inseparable_data_whatever_the_cost(model, settings):
    problem = problem_on(model, *curved(600, 2), kernel=QUADRATIC, **settings)
    for _, candidate in decomposition.candidates(problem, 1e-9, Budget()):
        assert np.isfinite(candidate.beta).all()
        assert np.abs(candidate.beta).max() > 1e6


@pytest.mark.parametrize("spoil", [np.sqrt, np.negative, lambda K: K * np.nan, np.zeros_like])
def test_a_wrong_gram_matrix_spoils_only_the_first_point(spoil):
    problem = problem_on("soft-svm", *curved(450), kernel=GAUSSIAN)
    first, second = reports(problem, gram=spoil(problem.gram()))
    assert (first.verdict, second.verdict) == ("undecided", "optimal")


def test_a_ready_gram_matrix_saves_computing_the_kernel(monkeypatch):
    problem, forms = (
        problem_on("soft-svm", *curved(600), kernel=GAUSSIAN),
        calls_to(monkeypatch, solver, "kernel_form"),
    )
    assert next(reports(problem, gram=problem.gram())).verdict == "optimal"
    assert not forms


@pytest.mark.parametrize("size", [1.0, 1e30, np.nan])
def test_any_start_will_do(size):
    problem = problem_on("svr", *curved(500), kernel=GAUSSIAN)
    assert next(reports(problem, start=Candidate(size * (np.cos(np.arange(500)) + 0.3)))).verdict == "optimal"


def test_a_start_is_balanced_at_the_cost_of_its_free_rows_first():
    qp = DualQP.of(dg.soft_svm(np.eye(6), [1, 1, 1, 1, -1, -1]))
    beta = qp.feasible_in_few_moves(np.array([3, 0.5, 0.25, -2, -1, -0.125]))
    assert beta.tolist() == [1, 0, 0.125, 0, -1, -0.125]


def test_warm_starts_take_fewer_working_sets(monkeypatch):
    problem = problem_on("soft-svm", *curved(2500), kernel=GAUSSIAN)
    earlier, rounds, counts = dg.solve(problem), calls_to(monkeypatch, working_sets, "run_smo"), []
    for C, start in ((1, earlier), (1.1, earlier), (1.1, None)):
        rounds.clear()
        assert dg.solve(problem.with_parameters(C=C), warm_start=start).verdict == "optimal"
        counts.append(len(rounds))
    assert 0 == counts[0] < counts[1] < counts[2]
