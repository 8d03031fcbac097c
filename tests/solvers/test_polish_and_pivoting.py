"""The two active-set methods, from rough starts on degenerate data."""

from fractions import Fraction

import numpy as np
import pytest

import dualgap as dg
from benchmarks.oracle import Oracle, exact
from dualgap.core.problem import make_problem
from dualgap.solvers import exact as pivoting
from dualgap.solvers.budget import Budget
from dualgap.solvers.polish import polish
from dualgap.verifier import certify
from tests.examples import SIX_X, SIX_Y, random_problem


def degenerate(model, seed):
    """Small integers: many ties, repeated rows and singular blocks."""
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, size=(14, 2))
    # Targets wider than the tube: an optimum of 0 is the closed form's job, and has no relative gap.
    y = rng.integers(-4, 5, 14) if model == "svr" else rng.permutation(np.resize([1, -1], 14))
    kernel = [dg.Linear(), dg.Polynomial(2, 1, 1)][seed % 2]
    settings = {"epsilon": seed % 3} if model == "svr" else {}
    return make_problem(model, X, y, C=Fraction(1 + seed, 7), kernel=kernel, **settings), rng.normal(size=14)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("model", ["soft-svm", "svr", "one-class", "squared-hinge"])
def test_both_reach_the_optimum_from_a_random_start(model, seed):
    problem, start = degenerate(model, seed)
    oracle, point = Oracle(problem), pivoting.pivot(problem, start, Budget())
    optimum, _ = oracle.primal(point)
    assert oracle.infeasibility(exact(point.beta)) == 0
    assert oracle.dual(exact(point.beta)) == optimum
    report = certify(problem, polish(problem, start), own=True)
    assert report.dual == pytest.approx(float(optimum), rel=1e-10, abs=0)
    assert report.primal == pytest.approx(float(optimum), rel=1e-10, abs=0)


def test_the_polish_keeps_the_digits_of_w_where_long_double_is_float64(monkeypatch):
    monkeypatch.setattr(np, "longdouble", np.float64)
    problem = dg.one_class(np.array([[2.0**54], [1], [-(2.0**54)]]))
    start = polish(problem, np.ones(3), Budget(seconds=0))
    assert (start.beta.tolist(), start.w.tolist()) == ([1, 1, 1], [1])


def test_an_unbounded_dual_ends_both():
    problem = dg.hard_svm(SIX_X, SIX_Y)
    assert polish(problem, np.zeros(6)) is None
    assert Oracle(problem).is_ray(pivoting.pivot(problem, None, Budget()).alpha)


def test_past_its_size_pivoting_gives_way_to_an_enclosure(monkeypatch):
    monkeypatch.setattr(pivoting, "MAX_FREE", 2)
    report = dg.verify(random_problem("ridge", 0), exact=True)
    assert report.verdict == "optimal"
    assert report.exact.objective is None
    assert report.exact.enclosure[1] - report.exact.enclosure[0] < 1e-20
    assert "enclosed" in report.notes[-1]


def test_rows_of_weight_zero_do_not_conflict():
    report = dg.verify(dg.hard_svm(SIX_X, SIX_Y, sample_weight=[1, 1, 0, 1, 1, 1]))
    assert (report.verdict, report.primal) == ("optimal", pytest.approx(2))
