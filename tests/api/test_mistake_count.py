from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import dualgap as dg
from dualgap.api import mistake_count
from dualgap.core.report import Step
from dualgap.solvers.budget import Budget
from dualgap.solvers.exact import Unbounded, pivot
from dualgap.verifier.hulls import margin_cost, squared_distances

X6, Y6 = [[0], [3], [4], [6], [7], [10]], [-1, -1, 1, -1, 1, 1]


def brute_force(X, y, costs, kernel):
    """Every subset, each by exact pivoting: at a hard margin's optimum ½‖w‖² = ½Σα."""
    best = min(costs[y > 0].sum(), costs[y < 0].sum())
    for kept in map(np.array, product([True, False], repeat=len(y))):
        if costs[~kept].sum() < best and len(set(y[kept])) == 2:
            found = pivot(dg.hard_svm(X[kept], y[kept], kernel=kernel), None, Budget())
            if not isinstance(found, Unbounded):
                best = min(best, float(np.abs(found.beta).sum() / 2) + costs[~kept].sum())
    return best


def instance(seed):
    random = np.random.default_rng(seed)
    X = random.integers(-2, 3, (8, 2)) * 1.0 if seed % 2 else random.normal(size=(8, 2))
    X = X * [[1, 1], [1e4, 1e-2], [1, 1], [1e7, 1], [1e-3, 1e-3]][seed % 5] + [0, 0, 1e6, 0, 0][seed % 5]
    kernel = [None, dg.Gaussian(0.5), None, dg.Polynomial(2, 1, 1)][seed % 4] if seed % 5 == 0 else None
    C = random.choice([0.3, 2, 50, 1e5]) * (1e6 if seed % 5 == 4 else 1)
    return X, random.permutation([-1, 1] * 4), C, random.choice([1, 1, 0.5, 3], 8), kernel


@pytest.mark.parametrize("seed", range(16))
def test_agrees_with_brute_force(seed):
    X, y, C, weights, kernel = instance(seed)
    report = dg.solve(dg.mistake_count(X, y, C, sample_weight=weights, kernel=kernel))
    expected = brute_force(X, y, C * weights, kernel)
    assert report.verdict is None and report.proved and report.hard_margin.verdict == "optimal"
    assert report.objective == pytest.approx(expected, rel=1e-9)
    assert report.lower_bound <= expected * (1 + 1e-15)
    assert (np.delete(y * report.decision_function(X), report.given_up) > 1 - 1e-6).all()


@pytest.mark.parametrize("seed", [0, 5, 10, 15])
def test_the_big_m_cuts_off_no_optimum(seed):
    X, y, _, weights, kernel = instance(seed)
    problem = dg.mistake_count(X, y, 5, sample_weight=weights, kernel=kernel)
    value = dg.primal(problem).cvxpy.solve("SCIP")
    assert value == pytest.approx(brute_force(X, y, 5 * weights, kernel), rel=1e-4)


def test_a_far_outlier_can_be_given_up():
    report = dg.verify(dg.mistake_count([[-1], [-2], [1], [2], [-1e9]], [-1, -1, 1, 1, 1], C=10))
    assert report.given_up == (4,) and report.objective == pytest.approx(10.5) and report.proved


def test_a_wrong_proposal_is_bettered(monkeypatch):
    def propose(problem, search):
        search.offer(np.array([True, False, False, False, False, True]))
        return Step("a poor solver", "optimal")

    monkeypatch.setattr(mistake_count, "_propose", propose)
    assert dg.solve(dg.mistake_count(X6, Y6, C=10)).objective == pytest.approx(12)


@pytest.mark.parametrize(("C", "objective", "given_up"), [(1, Fraction(17, 8), 2), (10, 12, 1)])
def test_the_lectures_two_lines_exactly(C, objective, given_up):
    report = dg.verify(dg.mistake_count(X6, Y6, C), exact=True)
    assert report.exact.objective == objective and len(report.given_up) == report.mistakes == given_up
    assert "no dual" in str(report) and report.to_dict()["verdict"] is None


def test_with_a_small_cost_one_class_is_given_up():
    report = dg.solve(dg.mistake_count(X6, list("nnynyy"), 0.01, sample_weight=[1, 1, 1, 0, 1, 1]))
    assert report.given_up == (0, 1) and report.objective == pytest.approx(0.02)
    assert set(report.predict(X6)) == {"y"}


def test_a_search_that_is_cut_short_says_so():
    report = dg.solve(dg.mistake_count(X6, Y6, C=10), max_time=0)
    assert not report.proved and "time limit" in report.reason and report.stopped_by == "max_time"
    assert report.lower_bound <= 12 <= report.objective


def test_the_hull_bound_is_tight_only_at_the_nearest_points():
    distances = squared_distances(dg.hard_svm([[0], [3], [7], [10]], [-1, -1, 1, 1]))
    assert 1 / 8 - 1e-13 < margin_cost(distances, np.array([0, 0, 5, 0]), np.array([0, 2, 0, 0])) <= 1 / 8
    assert margin_cost(distances, np.array([0, 0, 1, 1]), np.array([1, 1, 0, 0])) == pytest.approx(2 / 49)
    assert margin_cost(distances, np.array([0, 0, 2, -1]), np.array([0, 1, 0, 0])) == 0


def test_refusals():
    with pytest.raises(dg.LimitError, match="limit of 40 rows"):
        dg.mistake_count(np.arange(41)[:, None], np.arange(41) % 2)
    with pytest.raises(dg.LimitError, match="24 with a kernel"):
        dg.mistake_count(np.arange(25)[:, None], np.arange(25) % 2, kernel="rbf")
    with pytest.raises(dg.InputError, match="mixed-integer solver SCIP"):
        dg.verify(dg.mistake_count(X6, Y6), solver="OSQP")
