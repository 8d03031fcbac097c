"""Answers that are right, at the edges where a careless verifier calls them wrong or misreports them."""

from fractions import Fraction as F

import numpy as np
import pytest

import dualgap as dg
from dualgap.api import checking
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.problem import make_problem
from dualgap.verifier import certify
from tests.examples import SIX_X, SIX_Y


@pytest.mark.parametrize("C", [1, 10**30])
def test_the_best_b_of_the_squared_hinge_is_exact(C):
    """Only the rows at 1 and 4 pay: w = 3α, and each has ξ = α/(2C) = 1 − 3w/2."""
    problem = make_problem("squared-hinge", [[1], [4], [9], [10], [12]], [-1, 1, 1, 1, 1], C=C)
    alpha = 1 / (F(9, 2) + F(1, 2 * C))
    exact = dg.check(problem, alpha=[alpha, alpha, 0, 0, 0]).exact
    assert (exact.objective, exact.b_range) == (alpha, (-15 * alpha / 2,) * 2)


@pytest.mark.parametrize("side", [1, -1])
def test_distant_rows_do_not_spoil_the_best_logistic_b(side):
    near, y = [[0.1], [1.3], [0.7], [2.9]], [-1, -1, 1, 1]
    optimum = dg.solve(make_problem("logistic", near, y))
    problem = make_problem("logistic", near + [[side * 1e14]] * 5, y + [side] * 5)
    report = certify(problem, Candidate(np.append(optimum.beta, [0] * 5), optimum.w))
    assert (report.verdict, report.b) == ("optimal", pytest.approx(optimum.b, abs=1e-6))


def test_b_alone_is_not_blamed_for_the_rounding_of_our_w(monkeypatch):
    problem = dg.soft_svm([[1000], [1003]], [-1, 1], C=1e12)  # w = 2/3
    b = F(-2003, 3)
    assert dg.check(problem, b=b + F(1, 10**7)).verdict == "not-optimal"
    far = dg.soft_svm([[1000], [1003], [1001], [1002]], [-1, 1, 1, -1], sample_weight=[1e12, 1e12, 1, 1])
    assert dg.check(far, b=b).verdict == dg.check(problem, b=b).verdict == "optimal"
    monkeypatch.setattr(checking, "fits_exact", lambda problem: False)
    assert dg.check(problem, b=b + F(1, 10**7)).verdict == "undecided"
    assert dg.check(problem, b=b + 1).verdict == "not-optimal"


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("b", "verdict"), [(-2.2, "optimal"), (-1.9, "optimal"), (-2.3, "not-optimal"), (-1.7, "not-optimal")]
)
def test_xi_without_b_may_belong_to_any_best_b(b, verdict, exact):
    problem = dg.soft_svm(SIX_X, SIX_Y, C=F(1, 5))  # w = 2/5, and b is from −2.2 to −1.8
    xi = np.maximum(0, 1 - np.multiply(SIX_Y, 0.4 * np.ravel(SIX_X) + b))
    report = certify(problem, Candidate(np.array([0, -1, 1, -1, 1, 0]) / 5, slack=xi), exact=exact)
    assert (report.verdict, report.b) == (verdict, pytest.approx(np.clip(b, -2.2, -1.8)))


@pytest.mark.parametrize(("miss", "verdict"), [(1e-12, "optimal"), (1e-8, "not-optimal")])
def test_xi_is_met_to_tol_where_all_targets_are_equal(miss, verdict):
    problem = make_problem("one-class", [[2], [4]])  # w = 1
    assert dg.check(problem, alpha=[0.5, 0], w=[1], xi=[miss, 0]).verdict == verdict


def test_a_xi_of_zero_leaves_b_in_the_middle():
    flat = dg.svr([[0], [0], [0]], [1, 2, 4], epsilon=3)
    assert dg.check(flat, beta=[0, 0, 0], xi=[0, 0, 0]).b == 2.5


def test_a_row_that_does_not_count_does_not_excuse_a_wrong_xi():
    line = dg.svr([[1], [2], [3], [0]], [1, 2, 3, 1e12], epsilon=0.5, sample_weight=[1, 1, 1, 0])
    for middle, verdict in [(0, "optimal"), (1, "not-optimal")]:
        assert dg.check(line, beta=[-0.25, 0, 0.25, 0], b=1, xi=[0, middle, 0, 0]).verdict == verdict


def test_the_exact_alpha_is_the_feasible_one():
    report = dg.check(dg.soft_svm(SIX_X, SIX_Y), alpha=[0, F(5, 8), 1 + F(1, 10**12), 1, F(5, 8), 0], w=[0.5])
    assert report.exact.alpha == (0, F(5, 8), 1, 1, F(5, 8), 0)
    assert (report.exact.w, report.exact.b_range) == ((F(1, 2),), (F(-5, 2),) * 2)


@pytest.mark.parametrize("exact", [False, True])
def test_the_range_of_b_is_for_the_stretched_w(exact):
    problem = dg.soft_svm([[1], [3]], [-1, 1], C=10)  # w = 1, b = −2
    report = certify(problem, Candidate(np.array([-0.5, 0.5]), np.array([0.5])), own=True, exact=exact)
    assert (report.verdict, report.b_range) == ("optimal", pytest.approx((-2, -2)))
    assert not exact or report.exact.b_range == (-2, -2)


def test_a_ragged_pair_of_multipliers_is_refused():
    with pytest.raises(InputError, match="rectangular"):
        dg.check(dg.svr([[1], [2]], [1, 2]), alpha=([0, 0], [0]))


@pytest.mark.parametrize("kernel", [None, dg.Polynomial(1, 1, 0)])
@pytest.mark.parametrize("exact", [False, True])
def test_the_nearest_float_to_alpha_is_not_called_wrong_in_any_arithmetic(kernel, exact):
    problem = dg.soft_svm([[0], [3]], [-1, 1], C=1e12, kernel=kernel)  # α = 2/9, which rounds down
    verdicts = [
        dg.check(problem, alpha=[alpha] * 2, b=-1, exact=exact).verdict
        for alpha in (2 / 9, 2 / 9 - 1e-13, F(2, 9) - F(1, 10**17))
    ]
    assert verdicts == ["undecided", "not-optimal", "not-optimal"]
