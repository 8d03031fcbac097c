"""`dg.solve`: the same answers as the cvxpy formulations, and its limits, warm starts and interrupts."""

import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from fractions import Fraction
from functools import partial

import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import minmax_scale

import dualgap as dg
from dualgap.api import plans, progress
from dualgap.core.models import CONVEX
from dualgap.core.problem import make_problem
from dualgap.solvers.budget import Budget
from tests.cli.test_shared_cases import check, files_of
from tests.examples import SIX_X, SIX_Y, problem_of, random_data, random_problem
from tests.shared import shared_cases

KERNELS = [dg.Linear(), dg.Polynomial(2, 0.5, 1), dg.Gaussian(0.5)]
SLOW_RUNGS = ("OSQP", "CLARABEL", "exact pivoting")


def took_the_fast_route(report):
    return not any(step.step.startswith(SLOW_RUNGS) for step in report.route)


def overlap(first, second):
    return max(first.dual, second.dual) <= min(first.primal or np.inf, second.primal or np.inf)


@pytest.fixture(scope="module")
def optimum():
    return dg.solve(random_problem("soft-svm", 0, dg.Gaussian(2), C=10, N=2000))


@pytest.mark.parametrize("model", CONVEX)
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@settings(max_examples=3)
@given(seed=st.integers(0, 10**6), C=st.sampled_from([1.0, 0.02, 30.0]), weighted=st.booleans())
def test_it_agrees_with_the_cvxpy_formulations(model, kernel, seed, C, weighted):
    weights = np.arange(24) % 5 / 2 if weighted else None
    problem = random_problem(model, seed, kernel, C, sample_weight=weights)
    fast, reference = dg.solve(problem), dg.verify(problem, check_lambda=False)
    assert (fast.verdict, reference.verdict) == ("optimal", "optimal")
    assert took_the_fast_route(fast)
    assert overlap(fast, reference)
    np.testing.assert_allclose(fast.scores, reference.scores, atol=1e-4)
    assert not weighted or not fast.beta[::5].any()


@pytest.mark.parametrize("case", shared_cases("real.json"))
def test_real_data_needs_no_slow_rung(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path, words = str(files_of(case)[0]), case["args"].split()
    if path.endswith(".csv"):
        table = pandas.read_csv(path, **({"sep": ";"} if "wine" in path else {"header": None}))
        X, y = table.iloc[:, :-1], table.iloc[:, -1]
    else:
        X, y = load_svmlight_file(path)
    if case.get("prepare", "").startswith("scale"):
        X = minmax_scale(X.toarray(), (-1, 1))
    options = {flag.strip("-"): value for flag, value in zip(words[::2], words[1::2], strict=True)}
    model, kernel = options.pop("model", "soft-svm"), {"name": options.pop("kernel", "linear")}
    for name, number in (("degree", int), ("gamma", Fraction), ("coef0", Fraction)):
        kernel |= {name: number(options.pop(name))} if name in options else {}
    report = dg.solve(problem_of({"model": model, "X": X, "y": y, "kernel": kernel, "params": options}))
    check(report.to_dict(), case["expected"])
    assert took_the_fast_route(report)


@pytest.mark.parametrize("case", shared_cases("hard.json"))
def test_hard_cases_get_the_true_verdict_and_true_bounds_at_every_step(case):
    report, expected = dg.solve(problem_of(case, float)), case["expected"]
    assert report.verdict == expected["status"]
    for step in report.route if "objective" in expected else ():
        truth, digits = Fraction(expected["objective"]), Fraction(1, 10**24)
        assert step.dual is None or step.dual <= truth * (1 + digits)
        assert step.primal is None or step.primal >= truth * (1 - digits)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_inseparable_data_is_infeasible(kernel):
    X, y = random_data("soft-svm", 0, N=600)
    X[1] = X[0]
    report = dg.solve(dg.hard_svm(X, y, kernel=kernel))
    assert report.verdict == "infeasible"
    assert len(set(y[list(report.conflict)])) == 2


def test_exact_gives_the_fraction_that_verify_gives():
    problem = dg.soft_svm(SIX_X, SIX_Y, C=Fraction(1, 3), kernel=dg.Polynomial(2, 1, 1))
    objective = dg.solve(problem, exact=True).exact.objective
    assert isinstance(objective, Fraction)
    assert objective == dg.verify(problem, exact=True).exact.objective


@pytest.mark.parametrize("model", ["hard-svm", "soft-svm", "squared-hinge"])
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("label", [-1, 1])
def test_a_subset_with_one_class_predicts_that_class(model, kernel, label):
    problem = random_problem(model, 0, kernel)
    report = dg.solve(problem.subset(problem.y == label))
    assert (report.verdict, report.primal) == ("optimal", 0)
    assert (report.predict(problem.X) == label).all()


@pytest.mark.parametrize("model", CONVEX)
@pytest.mark.parametrize("kernel", KERNELS[::2], ids=str)
def test_a_warm_start_from_another_problem_changes_no_optimum(model, kernel):
    problem = random_problem(model, 1, kernel, C=3)
    other = random_problem("soft-svm", 2, dg.Polynomial(), C=0.1, sample_weight=np.arange(24) % 3)
    warm = dg.solve(problem, warm_start=dg.solve(other))
    assert warm.verdict == "optimal"
    assert overlap(warm, dg.solve(problem))


@pytest.mark.parametrize("model", ["soft-svm", "hard-svm", "kernel-logistic"])
@pytest.mark.parametrize("kernel", KERNELS[::2], ids=str)
def test_no_time_at_all_still_gives_true_bounds(model, kernel):
    problem = random_problem(model, 0, kernel, N=500)
    stopped = dg.solve(problem, max_time=0)
    assert stopped.verdict == "undecided"
    assert stopped.reason.startswith("stopped at the time limit") and stopped.stopped_by == "max_time"
    assert overlap(stopped, dg.solve(problem))


def stop_after(monkeypatch, looks, stop):
    """Call `stop(budget)` when a solver has reported its progress so many times."""
    seen = []

    def note(budget, phase, gap):
        seen.append(phase)
        if len(seen) == looks:
            stop(budget)

    monkeypatch.setattr(Budget, "progress", note)
    monkeypatch.setattr(progress, "QUICK", 0)


@pytest.mark.parametrize(
    ("stop", "field", "cause"),
    [
        (lambda budget: signal.raise_signal(signal.SIGINT), "interrupt", "interrupted"),
        (lambda budget: setattr(budget, "seconds", 0), "max_time", "stopped at the time limit"),
        (lambda budget: setattr(budget, "max_iter", 3), "max_iter", "stopped at max_iter=3"),
    ],
)
def test_stopping_midway_returns_the_best_point_which_a_warm_start_finishes(
    optimum, monkeypatch, stop, field, cause
):
    stop_after(monkeypatch, 8, stop)
    stopped = dg.solve(optimum.problem, progress=True)
    assert stopped.verdict == "undecided"
    assert stopped.reason.startswith(cause)
    assert stopped.stopped_by == stopped.to_dict()["stopped_by"] == field
    assert optimum.stopped_by is None
    assert 0 < stopped.dual < optimum.dual < optimum.primal < stopped.primal
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert dg.solve(optimum.problem, warm_start=stopped).verdict == "optimal"


def test_a_second_interrupt_raises(optimum, monkeypatch):
    stop_after(monkeypatch, 2, lambda budget: [signal.raise_signal(signal.SIGINT) for _ in range(2)])
    with pytest.raises(KeyboardInterrupt):
        dg.solve(optimum.problem, progress=True)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_tolerance_past_float64_is_undecided_with_the_cause():
    report = dg.solve(random_problem("soft-svm", 0, dg.Gaussian(2), C=0.1, N=2001), tol=1e-30)
    assert report.verdict == "undecided"
    assert report.relative_gap < 1e-12
    assert "gap" in report.reason


def test_progress_shows_the_gap_on_standard_error_only_when_wanted(optimum, capsys, monkeypatch):
    monkeypatch.setattr(progress, "PROGRESS_DELAY", 0)
    for terminal, wanted, shown in (
        (False, True, True),
        (False, None, False),
        (True, None, True),
        (True, False, False),
    ):
        monkeypatch.setattr(sys.stderr, "isatty", partial(bool, terminal))
        dg.solve(optimum.problem, progress=wanted)
        out, err = capsys.readouterr()
        assert (out, "gap" in err, bool(err)) == ("", shown, shown)


def test_the_estimated_gap_ends_near_the_true_one(optimum):
    gaps = []
    plans.solve_within(optimum.problem, 1e-9, Budget(on_progress=lambda phase, gap: gaps.append(gap)))
    assert gaps[0] == 1
    assert np.nanmin(gaps) < 1e-3


def test_threads_and_processes_give_the_serial_result():
    problems = [
        random_problem(model, 3, dg.Gaussian(1), N=700) for model in ("soft-svm", "svr", "one-class")
    ] * 2
    serial = [dg.solve(problem).beta for problem in problems]
    for pool in (ThreadPoolExecutor(4), ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))):
        with pool:
            np.testing.assert_array_equal([report.beta for report in pool.map(dg.solve, problems)], serial)


def test_the_fast_route_loads_no_slow_library():
    script = """
import sys, dualgap as dg
for kernel in (dg.Linear(), dg.Gaussian()):
    assert dg.solve(dg.soft_svm([[0], [1], [2], [3]], [0, 1, 0, 1], kernel=kernel)).verdict == "optimal"
assert not {"cvxpy", "flint", "scipy.optimize"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"tol": 0}, "tol must be positive"),
        ({"max_time": -1}, "max_time must be non-negative"),
        ({"max_time": "soon"}, "max_time must be a number"),
        ({"memory": 0}, "memory must be positive"),
        ({"warm_start": np.zeros(6)}, "report of an earlier solve"),
    ],
)
def test_bad_settings_are_refused_by_name(keywords, message):
    with pytest.raises(dg.InputError, match=message):
        dg.solve(make_problem("soft-svm", SIX_X, SIX_Y), **keywords)


def test_a_warm_start_may_be_for_unrelated_rows(optimum):
    problem = dg.soft_svm(SIX_X, SIX_Y)
    warm = dg.solve(problem, warm_start=optimum)
    assert warm.verdict == "optimal" and overlap(warm, dg.solve(problem))
