"""Verdicts that rest on two reports, or on none."""

from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.verifier import certify, joint_bounds, joint_verdict, objective_range, undecided, withdrawn
from dualgap.verifier.blame import blame_primal, blame_sides, judge_side, may_be_best_intercept
from dualgap.verifier.lambda_check import judge_lambda_form
from tests.examples import SIX_X, SIX_Y

SIX, BETA, W = dg.soft_svm(SIX_X, SIX_Y), np.array([0, -0.625, 1, -1, 0.625, 0]), np.array([0.5])
BEST = Candidate(BETA, w=W, b=-2.5)
OPTIMUM, NOTHING = certify(SIX, BEST), undecided(SIX, "no point")
WRONG = replace(certify(SIX, replace(BEST, b=0.0)), faults=(), tol=0.25, rounding=0.5)
FOUR = replace(OPTIMUM, primal=4.0, dual=4.0)


@pytest.mark.parametrize(
    ("verdicts", "joint"),
    [
        (["optimal", "optimal"], "optimal"),
        (["optimal", "undecided"], "undecided"),
        (["undecided", "not-optimal"], "not-optimal"),
        (["not-optimal", "infeasible"], "infeasible"),
        ([None], None),
    ],
)
def test_the_joint_verdict_is_the_worst(verdicts, joint):
    assert joint_verdict(verdicts) == joint
    assert joint_verdict(verdicts, confirmed=False) == ("undecided" if joint in ("optimal", None) else joint)


def test_joint_bounds_are_rounded_outward():
    parts = [replace(OPTIMUM, dual=value, primal=value) for value in (1.0, 2.0**-60)]
    assert joint_bounds(parts) == (1, 1 + 2.0**-52)
    assert joint_bounds([*parts, replace(FOUR, primal=None)]) == (5, None)
    assert joint_bounds([*parts, NOTHING]) == (None, None)


def test_a_withdrawn_report_keeps_its_bounds_and_accuses_nobody():
    report = withdrawn(dg.check(SIX, w=[1], b=0), "the cause")
    assert (report.verdict, report.reason, report.faults, report.at_fault) == (
        "undecided",
        "the cause",
        (),
        None,
    )
    assert report.dual <= 3.125 <= report.primal


def test_the_range_of_a_points_own_objective():
    low, high = objective_range(replace(FOUR, rounding=0.5))
    assert 3 - 1e-14 < low < 3 and 4 < high < 4 + 1e-14
    low, high = objective_range(replace(FOUR, primal=3.1, rounding=0.0))
    assert low < F(3.1) * (1 - F(1, 2**50)) and F(3.1) * (1 + F(1, 2**50)) < high
    short = dg.check(dg.hard_svm([[3], [-3]], [1, -1]), alpha=[0, 0], w=[0.25], b=0)  # stretched, it has 1/18
    low, high = objective_range(short)
    assert low < 1 / 32 < high < low + 1e-12
    assert objective_range(NOTHING) is objective_range(replace(FOUR, primal=None)) is None


@pytest.mark.parametrize(
    ("primal", "dual", "side"), [(6, 2, None), (6.01, 2, "primal"), (6, 1.99, "dual"), (7, 1, "both")]
)
def test_a_side_is_blamed_only_beyond_tol_and_rounding(primal, dual, side):
    report = replace(WRONG, primal=float(primal), dual=float(dual))
    assert blame_sides(report, FOUR, has_primal=True).at_fault == side
    assert blame_sides(report, NOTHING, has_primal=True).at_fault is None
    alone = blame_primal(report, FOUR)
    assert (alone.verdict, alone.at_fault) == (
        ("not-optimal", "primal") if primal > 6 else ("undecided", None)
    )


def test_an_undecided_answer_is_blamed_only_for_what_was_given():
    report = withdrawn(replace(WRONG, primal=7.0, dual=4.0), "rounding")
    assert blame_sides(report, FOUR, has_primal=False) is report is blame_primal(report, NOTHING)
    blamed = blame_sides(report, FOUR, has_primal=True)
    assert blamed.reason == "a better point exists; w or b is at fault, not the dual value"


def test_a_poor_point_is_told_its_objective_and_the_optimum():
    assert dg.check(SIX, w=[1], b=-5).reason == "its primal objective is 4.5, and the optimum is 3.125"


@pytest.mark.parametrize(("b", "may"), [(-13.1, False), (-12.9, True), (7.9, True), (8.1, False)])
def test_the_best_intercept_moves_with_w(b, may):
    """A gap of ½ leaves w within 1, and the longest row has the length 10."""
    optimum = replace(OPTIMUM, primal=3.5, dual=3.0, b_range=(-3.0, -2.0))
    assert may_be_best_intercept(b, optimum) == may
    assert may_be_best_intercept(b, replace(optimum, primal=3.0, dual=3.5)) == may
    assert may_be_best_intercept(b, NOTHING) and may_be_best_intercept(b, replace(optimum, primal=None))


def test_an_exact_optimums_intercept_is_still_rounded():
    exact = certify(SIX, BEST, exact=True)
    assert may_be_best_intercept(-2.5 - 2e-15, exact) and not may_be_best_intercept(-2.5 - 4e-15, exact)


def test_a_solvers_word_is_judged_only_as_far_as_the_optimum_is_known():
    inseparable = dg.solve(dg.hard_svm(SIX_X, SIX_Y))
    rough = certify(SIX, replace(BEST, w=2 * W), own=True)
    endless = dg.solve(dg.nu_svm(SIX_X, [1] + [-1] * 5, 0.9))  # ν is above twice the smaller class's share
    for optimum, side, found, denies, finding in (
        (OPTIMUM, "primal", None, False, None),
        (OPTIMUM, "primal", None, True, "an optimum exists"),
        (NOTHING, "primal", None, True, "undecided"),
        (rough, "primal", BEST, False, "undecided"),
        (inseparable, "primal", None, True, "infeasible"),
        (inseparable, "dual", BEST, False, "unbounded"),
        (endless, "primal", None, True, "unbounded"),
        (endless, "dual", None, True, "infeasible"),
        (OPTIMUM, "primal", replace(BEST, beta=0 * BETA), False, "optimal"),
        (OPTIMUM, "dual", replace(BEST, w=0 * W), False, "optimal"),
        (OPTIMUM, "primal", Candidate(0 * BETA, coefficients=BETA), False, "optimal"),
        (certify(SIX, Candidate(BETA)), "primal", Candidate(BETA / 2), False, "not-optimal"),
    ):
        assert judge_side(optimum, side, found, denies, 1e-9)[::2] == (finding, None)
    assert "box" in judge_side(OPTIMUM, "dual", Candidate(2 * BETA), False, 1e-9)[2]


@pytest.mark.parametrize(
    ("b", "value", "holds"),
    [
        (-2.5, 1 + 0.9e-6, True),
        (-2.5, 1 - 1.1e-6, None),
        (-2.5, 1 + 0.9e-3, None),
        (-2.5, 1 - 1.1e-3, False),
        (-2.5 + 1e-5, 1, None),
        (-2, 3.625 / 3.125, None),
    ],
)
def test_the_lambda_form_holds_fails_or_was_solved_too_poorly(b, value, holds):
    check = judge_lambda_form(OPTIMUM, Candidate(w=W, b=b), 3.125 * value)
    assert check.holds is holds
    assert (check.lam, check.objective) == (0.5, pytest.approx(3.125 * value / 6))


def test_the_distance_of_the_lambda_forms_minimiser():
    assert judge_lambda_form(OPTIMUM, Candidate(w=3 * W), 1.0).distance == pytest.approx(2)
    assert judge_lambda_form(OPTIMUM, None, None).holds is None
    weights = [0, 1, 1, 1, 1, 1]
    curved = certify(
        dg.soft_svm(SIX_X, SIX_Y, kernel=dg.Polynomial(1, 1, 0), sample_weight=weights), Candidate(BETA)
    )
    assert judge_lambda_form(curved, Candidate(coefficients=3 * BETA[1:]), 1.0).distance == pytest.approx(2)


@pytest.mark.parametrize(("units", "holds"), [(0.9, True), (1.1, None), (9, None), (11, False)])
def test_at_an_optimum_of_zero_the_lambda_form_may_differ_by_rounding(units, holds):
    """Two rows at C = 3. A score may be off by 8u·(|b| + max|y|) + 2Nu·max|K|·Σ|coefficients|."""
    for kernel, point, units_of_u in (
        (None, Candidate(w=np.zeros(1), b=-4.0), 8 * (4 + 5)),
        (dg.Polynomial(1, 1, 0), Candidate(coefficients=np.array([-2.0, -4.0]), b=-4.0), 8 * 9 + 4 * 4 * 6),
    ):
        problem = dg.svr([[2], [-1]], [-3, -5], C=3, epsilon=2, kernel=kernel)
        optimum = certify(problem, point, exact=True)
        assert optimum.primal == 0
        assert judge_lambda_form(optimum, point, units * 6 * units_of_u * 2.0**-53).holds is holds
