"""Badly scaled and degenerate problems whose optima are known exactly."""

from fractions import Fraction

import pytest

import dualgap as dg
from tests.examples import problem_of
from tests.shared import shared_cases

DIGITS = Fraction(1, 10**24)  # the optima are given to 25 digits


@pytest.mark.parametrize("case", shared_cases("hard.json"))
@pytest.mark.parametrize("exact", [False, True])
def test_the_ladder_ends_with_the_true_verdict(case, exact):
    report, expected = dg.verify(problem_of(case, float), exact=exact), case["expected"]
    assert report.verdict == expected["status"]
    if report.verdict == "optimal":
        optimum = Fraction(expected["objective"])
        assert Fraction(report.dual) <= optimum * (1 + DIGITS)
        assert Fraction(report.primal) >= optimum * (1 - DIGITS)
        assert report.relative_gap <= 1e-9
        assert report.b_range == pytest.approx(
            [float(end) for end in expected["b_range"]], rel=1e-8, abs=1e-12
        )
        assert report.lambda_check is None or report.lambda_check.holds is not False
        assert not exact or report.exact.objective is not None or case["kernel"]["name"] == "gaussian"


@pytest.mark.parametrize("case", shared_cases("hard.json"))
@pytest.mark.parametrize("solver", ["OSQP", "CLARABEL"])
def test_a_solvers_own_answer_never_gets_a_false_verdict(case, solver):
    report, expected = dg.verify(problem_of(case, float), solver=solver, check_lambda=False), case["expected"]
    assert (report.verdict == "infeasible") == (expected["status"] == "infeasible")
    if report.dual is not None and report.verdict != "infeasible":
        optimum = Fraction(expected["objective"])
        assert Fraction(report.dual) <= optimum * (1 + DIGITS)
        assert report.primal is None or Fraction(report.primal) >= optimum * (1 - DIGITS)
        assert report.verdict != "optimal" or report.primal <= optimum * (1 + 1e-9)
