"""What is said of an answer where the bounds on the optimum are wide, or one is missing."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg
from dualgap.api import programs
from dualgap.solvers.plan import Stage
from dualgap.verifier.programs.bounds import LowerBound
from dualgap.verifier.programs.reals import rational, rationals

y = cp.Variable(name="y")
FLOOR = y >= -100
PROBLEM = cp.Problem(cp.Minimize(y), [FLOOR])


@pytest.fixture
def bounded(monkeypatch):
    """Puts a stage that reaches just these bounds in place of a plan."""

    def install(low, high, plan="PLAN", point=(1.0,), **flags):
        def reach(route):
            if low is not None:
                route.proof = replace(route.proof, low=LowerBound(rational(low), frozenset(), **flags))
            if high is not None:
                route.proof = replace(route.proof, high=rational(high), point=rationals(np.array(point)))

        monkeypatch.setattr(programs, plan, [Stage(reach, when=lambda route: True)])

    return install


@pytest.mark.parametrize(
    ("low", "high", "value", "verdict"),
    [
        (1, 2, 1, "undecided"),
        (1, 2, 2, "undecided"),
        (1, 2, 0.9, "not-optimal"),
        (1, 2, 2.1, "not-optimal"),
        (1, None, 9, "undecided"),
        (None, 2, -9, "undecided"),
    ],
)
def test_both_ends_must_agree(bounded, low, high, value, verdict):
    bounded(low, high)
    report = dg.check(PROBLEM, values={y: value})
    assert report.verdict == verdict and "edge of the tolerance" not in report.reason


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (2, 2, "optimal"),
        (0, 1, "undecided"),
        (None, 2, "undecided"),
        (0, None, "undecided"),
        (-9, 0, "not-optimal"),
    ],
)
def test_the_lagrangian_needs_a_proof_either_way(bounded, low, high, verdict):
    bounded(1 - 2**-40, 1)
    bounded(low, high, "TRIAL_PLAN")
    assert dg.check(PROBLEM, values={y: 1}, multipliers={FLOOR: 0}).verdict == verdict


@pytest.mark.parametrize(("least", "verdict"), [(0.2, "undecided"), (0.7, "optimal"), (-1, "not-optimal")])
def test_the_lagrangian_is_held_against_the_far_end_of_the_optimum(bounded, least, verdict):
    bounded(0.5, 1)
    bounded(least, least, "TRIAL_PLAN")
    assert dg.check(PROBLEM, values={y: 1}, multipliers={FLOOR: 0}, atol=0.5).verdict == verdict


@pytest.mark.parametrize(("least", "verdict"), [(-4 - 1.4e-5, "optimal"), (-4 - 1.6e-5, "not-optimal")])
def test_the_lagrangian_may_fall_short_by_tol_of_the_objectives_terms(bounded, least, verdict):
    bounded(-4, -4)
    bounded(least, least, "TRIAL_PLAN")
    problem = cp.Problem(cp.Minimize(-3 * y - 16), [FLOOR])  # its terms are 3·(4 + 1)
    assert dg.check(problem, values={y: -4}, multipliers={FLOOR: 0}).verdict == verdict


@pytest.mark.parametrize(("dual", "verdict"), [(-0.9e-3, "optimal"), (-1.1e-3, "not-optimal")])
def test_a_sign_counts_against_the_largest_cost(bounded, dual, verdict):
    bounded(-1000, -1000)
    bounded(-1000, -1000, "TRIAL_PLAN")
    problem = cp.Problem(cp.Minimize(-1000 * y), [FLOOR])
    assert dg.check(problem, values={y: 1}, multipliers={FLOOR: dual}).verdict == verdict


@pytest.mark.parametrize("large", [50, -50])
@pytest.mark.parametrize(("dual", "verdict"), [(-4.9e-5, "optimal"), (-5.1e-5, "not-optimal")])
def test_a_sign_counts_against_the_largest_multiplier_of_either_sign(bounded, large, dual, verdict):
    bounded(1, 1)
    bounded(1, 1, "TRIAL_PLAN")
    problem = cp.Problem(cp.Minimize(y), [FLOOR, fixed := y == 1])
    assert dg.check(problem, values={y: 1}, multipliers={FLOOR: dual, fixed: large}).verdict == verdict


@pytest.mark.parametrize(("short", "verdict"), [(1.9, "optimal"), (2.1, "undecided")])
def test_among_uneven_costs_the_lagrangian_may_fall_short_by_twice_the_gap(bounded, short, verdict):
    z, optimum = cp.Variable(), 1e7 + 1
    bounded(optimum - 1, optimum, point=(1.0, 1.0))
    bounded(optimum - short, optimum - short, "TRIAL_PLAN")
    problem = cp.Problem(cp.Minimize(y + 1e7 * z), [FLOOR])
    assert dg.check(problem, values={y: 1, z: 1}, multipliers={FLOOR: 0}).verdict == verdict


@pytest.mark.parametrize(
    ("status", "low", "high", "verdict"),
    [
        ("unbounded", None, 1, "undecided"),
        ("unbounded", 1, None, "not-optimal"),
        ("infeasible_or_unbounded", None, 1, "undecided"),
        ("infeasible_or_unbounded", 0, 1, "not-optimal"),
    ],
)
def test_a_claim_is_refuted_only_whole(bounded, monkeypatch, status, low, high, verdict):
    bounded(low, high)
    monkeypatch.setattr(cp.Problem, "status", status)
    assert dg.check(cp.Problem(cp.Minimize(cp.Variable()))).verdict == verdict


@pytest.mark.parametrize(
    ("low", "high", "options", "words"),
    [
        (None, None, {}, "neither an exactly feasible point nor a ray"),
        (None, 1, {}, "neither multipliers nor a direction"),
        (2, 1, {}, "make the bounds cross"),
        (1, 2, {}, "leave a relative gap of 1;"),
        (0, 2**-8, {}, "give an atol of 0.004 or more"),
        (0, 1, {}, "leave a wide gap"),
        (0, 1, {"atol": 1}, "to a gap of 1"),
        (1, 2, {"atol": 1}, "to a gap of 1"),
        (1, 1, {}, "to a relative gap of 0"),
    ],
)
def test_each_reason(bounded, low, high, options, words):
    bounded(low, high, point=(-1000.0,))
    assert words in dg.verify(cp.Problem(cp.Minimize(-y)), **options).reason


def test_an_assumption_is_stated(bounded):
    bounded(1, None, charged=True, assumed=True)
    report = dg.verify(PROBLEM)
    assert "assuming that its quad_form" in report.reason and report.notes[0].startswith("assumed")


@pytest.mark.parametrize(("low", "high"), [(1, None), (None, 1)])
def test_multipliers_beside_one_bound(bounded, low, high):
    bounded(low, high)
    bounded(None if low else 1, 0.5, "TRIAL_PLAN")
    report = dg.check(PROBLEM, values={y: 1}, multipliers={FLOOR: 0})
    assert report.verdict == ("not-optimal" if low else "undecided")
    bounded(1, 1, "TRIAL_PLAN")
    assert dg.check(PROBLEM, values={y: 1}, multipliers={FLOOR: 0}).verdict == "undecided"
