"""`dualgap.path` against hand examples, exact optima and scikit-learn."""

import json
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC, SVR

import dualgap as dg
from dualgap.api.paths import tracing
from dualgap.core.models import MODELS
from dualgap.solvers import path_following
from tests.examples import problem_of, random_data, random_problem
from tests.paths import degenerate_problem, exact_optimum
from tests.shared import shared_cases

PAIR = dg.soft_svm([[-1], [1]], [-1, 1])  # α = min(C, ½)
WITH_A_PATH = "soft-svm", "svr", "quantile", "one-class"


def assert_is_true_at(path, C):
    report, (low, high) = path.at(C), exact_optimum(path.problem, C)
    assert report.verdict == "optimal"
    assert Fraction(report.dual) <= high and low <= Fraction(report.primal) <= high * (1 + Fraction(2, 10**9))
    return report


def test_two_points():
    path = dg.path(PAIR, C=(0.1, 10))
    assert (path.verdict, path.unproved, path.low, path.high) == ("optimal", (), 0.1, 10)
    assert path.breakpoints.tolist() == [0.5]
    assert path.changes == ((0.5, 0, "bounded", "free"), (0.5, 1, "bounded", "free"))
    report = path.at(0.25)
    assert (report.alpha.tolist(), report.b, report.b_range) == ([0.25, 0.25], 0, (-0.5, 0.5))
    assert path.at(7).alpha.tolist() == [0.5, 0.5]
    frame = path.to_frame()
    alpha = np.minimum(frame.C, 0.5)
    assert np.allclose(frame.objective, 2 * alpha - 2 * alpha**2) and np.allclose(frame.w_norm, 2 * alpha)
    assert np.allclose(frame.loss, 2 - 4 * alpha) and (frame.bounded == 2 * (frame.C < 0.5)).all()
    assert "every C from 0.1 to 10 is solved" in repr(path) and "bounded to free" in path._repr_html_()
    assert json.loads(json.dumps(path.to_dict()))["changes"][1]["row"] == 1


def test_b_bends_where_no_role_changes():
    bends = 0
    for problem in (
        *map(degenerate_problem, range(0, 30, 5)),
        *(random_problem("svr", seed, N=10) for seed in range(4)),
    ):
        path = dg.path(problem, C=(1e-3, 1))
        frame = path.to_frame()
        for C in (frame.C[1:].to_numpy() + frame.C[:-1].to_numpy()) / 2:
            assert path.at(C).b == pytest.approx(np.interp(C, frame.C, frame.b), abs=1e-9)
        slopes = np.diff(frame.b) / np.diff(frame.C)
        bent = frame.C[1:-1][np.abs(np.diff(slopes)) > 1e-3]
        bends += sum(not np.isclose(C, path.breakpoints).any() for C in bent)
    assert bends


@pytest.mark.parametrize("seed", range(40))
def test_degenerate_data_against_the_exact_optimum(seed):
    path = dg.path(degenerate_problem(seed), C=(1e-3, 100))
    assert path.verdict == "optimal" and path.relative_gap <= 1e-9
    for C in (*10 ** np.random.default_rng(seed).uniform(-3, 2, 2), *path.breakpoints[:1]):
        assert [step.step for step in assert_is_true_at(path, C).route] == ["path"]


@pytest.mark.slow
@pytest.mark.parametrize("case", shared_cases("hard.json"))
def test_hard_cases_against_the_exact_optimum(case):
    problem = problem_of(case, float)
    if problem.is_hard:
        with pytest.raises(dg.InputError, match="has no path"):
            dg.path(problem, C=(1, 2))
        return
    path = dg.path(problem, C=(problem.C / 3, problem.C * 3))
    assert path.verdict == "optimal"
    assert path.at(problem.C).primal == pytest.approx(float(case["expected"]["objective"]), rel=1e-9, abs=0)
    assert_is_true_at(path, problem.C * 3 ** np.random.default_rng(len(case["id"])).uniform(-1, 1))


@pytest.mark.parametrize("model", WITH_A_PATH)
@pytest.mark.parametrize("kernel", [None, dg.Gaussian(0.5)])
def test_the_roles_between_breakpoints_are_those_of_fresh_solves(model, kernel, monkeypatch):
    monkeypatch.setattr(tracing, "KNOTS", 7)
    problem = random_problem(model, 3, kernel, N=16)
    if model == "one-class":
        problem = dg.one_class(problem.X + 2, kernel=kernel)
    path = dg.path(problem, C=(0.01, 30))
    middles = [(start + end) / 2 for start, end in pairwise([0.01, *path.breakpoints, 30])]
    roles = [dg.solve(problem.with_parameters(C=C), exact=kernel is None).roles for C in middles]
    expected = [
        (C, row, before[row], after[row])
        for C, (before, after) in zip(path.breakpoints, pairwise(roles), strict=True)
        for row in np.flatnonzero(before != after)
    ]
    assert len(expected) > 3 and list(path.changes) == expected


@pytest.mark.parametrize(("model", "peer"), [("soft-svm", SVC), ("svr", SVR)])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_rows_of_the_kernel_on_demand_against_scikit_learn(model, peer, kernel, monkeypatch):
    monkeypatch.setattr(path_following, "WHOLE_GRAM_ROWS", 0)
    monkeypatch.setattr(tracing, "MAX_SOLVES", 1)
    (X, y), weights = random_data(model, 1, N=150), np.resize([1, 2, 0.5], 150)
    make = dg.svr if model == "svr" else dg.soft_svm
    own = dg.Gaussian(0.5) if kernel == "rbf" else None
    path = dg.path(make(sparse.csr_array(X), y, kernel=own, sample_weight=weights), C=(0.01, 10))
    assert path.verdict == "optimal"
    for C in (0.01, 0.3, 10):
        fitted = peer(C=C, kernel=kernel, gamma=0.5, tol=1e-9).fit(X, y, weights)
        scores = fitted.predict(X) if model == "svr" else fitted.decision_function(X)
        report, b = path.at(C), fitted.intercept_[0]
        assert report.scores - report.b == pytest.approx(scores - b, abs=1e-4)
        assert report.b_range[0] - 1e-4 <= b <= report.b_range[1] + 1e-4


def test_a_follower_that_is_always_wrong_costs_only_time(monkeypatch):
    knots = path_following.Follower.knots

    def wrong(follower, high, count):
        found = knots(follower, high, count)
        found.C[1:] = np.minimum(1.5 * found.C[1:], high)
        found.beta[:] *= 0.9
        return found

    monkeypatch.setattr(path_following.Follower, "knots", wrong)
    problem = dg.soft_svm([[-1], [1], [3]], [-1, 1, 1], sample_weight=[3, 1, 1])
    path = dg.path(problem, C=(0.01, 2))
    assert path.verdict == "optimal"
    assert path.breakpoints[-1] == pytest.approx(0.5, rel=1e-4)
    for C in (0.011, 0.07, 0.499, 1.9):
        assert_is_true_at(path, C)
    monkeypatch.setattr(tracing, "MAX_SOLVES", 6)
    path = dg.path(problem, C=(0.01, 2))
    assert path.verdict == "undecided" and "6 solves did not mend it" in path.reason
    assert path.unproved[-1][1] == 2 and path.stopped_by is None
    assert_is_true_at(path, 1.9)


def test_a_tolerance_that_no_solve_reaches():
    path = dg.path(random_problem("soft-svm", 0, dg.Gaussian(0.5), N=6), C=(1, 1.001), tol=1e-200)
    assert (path.verdict, path.unproved, path.relative_gap) == ("undecided", ((1, 1.001),), None)
    assert "at C = 1" in path.reason


def test_no_time():
    path = dg.path(random_problem("soft-svm", 0), C=(1, 2), max_time=0)
    assert (path.verdict, path.stopped_by, path.unproved) == ("undecided", "max_time", ((1, 2),))
    assert len(path.breakpoints) == len(path.to_frame()) == 0 and "time limit" in repr(path)
    assert path.at(1.5).verdict == "optimal"


def test_lambda():
    path = dg.path(PAIR, lam=(0.3, 7))
    assert Fraction(path.low) <= Fraction(1, 14) and Fraction(path.high) >= 1 / (2 * Fraction(0.3))
    assert Fraction(1, 14) == path.at(lam=7).problem.exact.C and path.at(lam=0.3).verdict == "optimal"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "give a range"),
        ({"C": (1, 2), "lam": (1, 2)}, "not both"),
        ({"C": 1}, "must be a range"),
        ({"C": (1, 2, 3)}, "must be a range"),
        ({"C": "12"}, "must be a range"),
        ({"C": (2, 1)}, "low below high"),
        ({"lam": (1, 1)}, "low below high"),
        ({"C": (0, 1)}, "must be positive"),
        ({"C": (1, np.inf)}, "must be finite"),
        ({"C": (1, 2), "tol": 2}, "below 1"),
    ],
)
def test_bad_ranges(given, cause):
    with pytest.raises(dg.InputError, match=cause):
        dg.path(PAIR, **given)


def test_refusals():
    assert tuple(name for name, model in MODELS.items() if tracing.has_path(model)) == WITH_A_PATH
    with pytest.raises(dg.InputError, match="these have one: soft-svm"):
        dg.path(dg.logistic([[-1], [1]], [-1, 1]), C=(1, 2))
    with pytest.raises(dg.LimitError, match="20,000"):
        dg.path(dg.one_class(np.ones((20_001, 1))), C=(1, 2))
    path = dg.path(PAIR, C=(1, 2))
    for given, cause in (
        ({"C": 3}, "outside the path"),
        ({}, "give C or λ"),
        ({"C": "1"}, "must be a number"),
    ):
        with pytest.raises(dg.InputError, match=cause):
            path.at(**given)


@pytest.mark.parametrize(
    ("seed", "C", "role"), [(16, 6.6, "non_sv"), (11, 2, "bounded"), (1, 1.35, "bounded")]
)
def test_a_residue_at_a_solved_knot_frees_no_row(seed, C, role):
    X = np.random.default_rng(seed).normal(size=(8, 3)) * [1e4, 1, 1]
    problem = dg.soft_svm(X, [1, -1, 1, 1, -1, 1, 1, -1])
    assert dg.solve(problem.with_parameters(C=C), exact=True).roles[6] == role
    changes = [change for change in dg.path(problem, C=(0.01, 100)).changes if change.row == 6]
    assert [changes[0].before, *(change.after for change in changes if change.C < C)][-1] == role


def test_C_does_not_multiply_the_rounding_of_the_tabled_objective():
    knots = dg.path(dg.soft_svm([[1e6], [4e6], [7e6]], [-1, 1, 1]), C=(0.01, 100)).to_frame()
    np.testing.assert_allclose(knots.objective, (2 / 3e6) ** 2 / 2, rtol=1e-9)
