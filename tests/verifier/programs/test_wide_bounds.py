"""Where the bounds of a proof are far apart, a verdict on an answer must hold at both ends."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from flint import fmpq

import dualgap as dg
from dualgap.verifier.programs.bounds import LowerBound
from dualgap.verifier.programs.judging import judge_claim, judge_point
from dualgap.verifier.programs.multipliers import judge_multipliers, lagrangian_trial
from dualgap.verifier.programs.reals import rationals
from dualgap.verifier.programs.violations import measure

x = cp.Variable()


@pytest.fixture(scope="module")
def best():
    return dg.check(cp.Problem(cp.Minimize(x), [x >= 1]), values={x: 1})


def between(report, low, high):
    return replace(report._proof, low=LowerBound(fmpq(low), frozenset()), high=fmpq(high))


def at_one(report):
    return measure(report._proof.program, {x: rationals(np.array(1.0))})


@pytest.mark.parametrize("ends", [(0, 1), (1, 2)])
def test_a_point_at_one_end_is_undecided(best, ends):
    wide = replace(best, _proof=between(best, *ends), verdict=dg.Verdict.UNDECIDED)
    report = judge_point(wide, at_one(best), "the cause")
    assert report.verdict == "undecided" and report.reason.startswith("the cause")


@pytest.mark.parametrize("status", ["unbounded", "infeasible_or_unbounded"])
def test_a_feasible_point_does_not_refute_unboundedness(best, status):
    open_below = replace(best, _proof=replace(best._proof, low=None), verdict=dg.Verdict.UNDECIDED)
    assert judge_claim(open_below, "SCS", status).verdict == "undecided"


def test_an_unfinished_lagrangian_decides_nothing(best):
    assert judge_multipliers(best, at_one(best), {}, between(best, 1, 1)).verdict == "optimal"
    for trial in (between(best, 0, 1), replace(best._proof, low=None)):
        assert judge_multipliers(best, at_one(best), {}, trial).verdict == "undecided"


def test_the_lagrangian_is_sought_more_closely_than_its_margin(best):
    """The margin is tol of the objective's terms, which are 1 + 1."""
    assert 0 < lagrangian_trial(best, at_one(best), {}).atol < best.tol
