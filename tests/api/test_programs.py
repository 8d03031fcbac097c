"""What `verify`, `check` and `solve` do with each kind of problem, and with the other kind's options."""

import subprocess
import sys
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg

MODEL = dg.soft_svm([[0], [3], [4], [6], [7], [10]], [-1, -1, 1, -1, 1, 1], C=1)  # the optimum is 25/8


def small_lp():
    x = cp.Variable(2, name="x")
    return cp.Problem(cp.Minimize(cp.sum(x)), [3 * x >= 1]), x


@pytest.mark.parametrize("state", [dg.primal, dg.dual, lambda model: dg.dualize(dg.primal(model))])
def test_formulations_and_duals_are_programs(state):
    report = dg.verify(state(MODEL))
    assert isinstance(report, dg.ProgramReport) and report.verdict == "optimal"
    assert report.bounds == pytest.approx((25 / 8, 25 / 8), rel=1e-9)


def test_a_formulations_constraints_keep_their_names():
    report = dg.check(dg.dual(MODEL), values={"alpha": [0, 2, 2, 2, 2, 0]})
    assert report.reason.startswith("it misses upper (")


def test_a_models_report_has_bounds_too():
    report = dg.verify(MODEL)
    assert report.bounds == (report.dual, report.primal) == tuple(report.to_dict()["bounds"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda program: dg.verify(program, form="hinge"), "form does not apply to a cvxpy problem"),
        (lambda program: dg.verify(program, solver="absent"), "not installed"),
        (lambda program: dg.verify(program, tol=0), "tol must be positive"),
        (lambda program: dg.verify(program, atol=np.nan), "atol must be finite"),
        (lambda program: dg.verify(program, max_time=-1), "max_time must be non-negative"),
        (lambda program: dg.solve(program), r"dualgap\.verify\(problem\) solves"),
        (lambda program: dg.verify(MODEL, atol=1e-3), "atol does not apply to a model"),
        (lambda program: dg.check(MODEL, b=0, atol=1e-3), "atol does not apply to a model"),
        (lambda program: dg.check(MODEL, values={}), "values does not apply to a model"),
        (lambda program: dg.verify(program.objective), "expected a problem"),
    ],
)
def test_no_option_is_ignored(call, message):
    with pytest.raises(dg.InputError, match=message):
        call(small_lp()[0])


@pytest.mark.parametrize("solver", [None, "CLARABEL"])
@pytest.mark.parametrize(
    "problem", [MODEL, small_lp()[0], dg.platt(MODEL.X, MODEL.y)], ids=["svm", "lp", "platt"]
)
def test_max_time(problem, solver):
    report = dg.verify(problem, solver=solver, max_time=0)
    assert report.verdict != "optimal" and report.stopped_by == "max_time"
    report = dg.verify(problem, solver=solver, max_time=60, tol=1e-4)
    assert report.verdict in ("optimal", None) and report.stopped_by is None  # platt has no verdict


def test_a_named_solver_is_judged_unrepaired_and_changes_nothing():
    problem, x = small_lp()
    x.value = np.array([7.0, 7.0])
    report = dg.verify(problem, solver="scs", tol=1e-15)
    assert (report.verdict, report.route[-1].claimed) == ("not-optimal", "optimal")
    assert report.values[x] == pytest.approx([1 / 3, 1 / 3], rel=1e-3)
    assert x.value.tolist() == [7, 7] and problem.status is None and problem.constraints[0].dual_value is None


def test_a_solver_that_cannot_take_the_problem():
    y = cp.Variable()
    report = dg.verify(cp.Problem(cp.Minimize(cp.exp(y) - y)), solver="OSQP")
    assert report.verdict == "undecided" and "OSQP said 'cannot take this problem'" in report.reason


def test_check_in_fractions():
    problem, x = small_lp()
    report = dg.check(problem, values={x: [Fraction(1, 3)] * 2}, exact=True, tol=1e-30)
    assert report.verdict == "optimal" and report.bounds == (Fraction(2, 3), Fraction(2, 3))


@pytest.mark.slow
def test_checking_a_model_loads_no_cvxpy():
    script = "import dualgap as dg, sys; dg.check(dg.soft_svm([[0], [1]], [-1, 1]), alpha=[1, 1]); "
    subprocess.run([sys.executable, "-c", script + "assert 'cvxpy' not in sys.modules"], check=True)
