"""A proof that is cut short, wherever that happens, gives true bounds or none. No test here reads a clock."""

import itertools
import math
from fractions import Fraction as F

import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from dualgap.api.plans import solve_within
from dualgap.core.candidate import Candidate
from dualgap.core.numbers import fractions
from dualgap.solvers import plan, stages
from dualgap.solvers.budget import Budget
from dualgap.verifier import OutOfTime, certify, cut_short_when, proof_timer, scores, screening
from dualgap.verifier.exact_scores import exact_scores
from dualgap.verifier.kernels import linear
from dualgap.verifier.rounding.arithmetic import FLOAT, terms_of
from dualgap.verifier.rounding.pieces import check_time, in_pieces
from tests.verifier.test_screening import PROBLEMS, every_problem_is_large, optimum, truth_of  # noqa: F401


def late(*given):
    raise OutOfTime


def after(checks):
    count = itertools.count()
    return cut_short_when(lambda: next(count) >= checks)


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_bounds_are_true_wherever_the_proof_is_cut(name, monkeypatch):
    best, reasons = optimum(name), set()
    monkeypatch.setattr(scores, "LONG_SUPPORT", 0)
    monkeypatch.setattr(scores, "FINE_ABOVE", 1e-20)
    for checks in range(14):
        try:
            with after(checks):
                report = certify(best.problem, Candidate(best.beta), 1e-15, own=True)
        except OutOfTime:
            assert not reasons
            continue
        reasons.add(report.reason[:26])
        assert best.dual * (1 - 1e-9) <= report.dual <= best.primal
        assert report.primal is None or report.primal >= best.dual
        if name != "no free row":  # there a row outside the support decides b
            np.testing.assert_allclose(report.scores, best.scores, atol=1e-8)
        assert "cut short" not in report.reason or "cut short" in repr(report)
    assert "the proof was cut short, w" in reasons


@pytest.mark.parametrize("name", ["soft", "tube"])
def test_the_scores_that_were_not_reached_keep_a_true_radius(name, monkeypatch):
    best, truth = optimum(name), truth_of(name)
    monkeypatch.setattr(screening, "summed_roughly", late)
    vectors, terms = np.array([best.coefficients, best.beta]), terms_of(best.problem, FLOAT)
    found = screening.screened_scores(best.problem, terms, vectors, None)
    assert (found.is_cut_short, found.rough.tolist()) == (True, (best.beta == 0).tolist())
    np.testing.assert_allclose(
        found.radius[found.rough], 1.02 * (abs(found.primal[found.rough]) + best.w_norm)
    )
    assert (abs(truth.primal.hi - found.primal) <= found.radius).all()
    assert (found.magnitude >= truth.magnitude / 1.001).all()


def test_a_wider_arithmetic_that_is_cut_short_leaves_the_earlier_bounds(monkeypatch):
    best = optimum("soft")
    monkeypatch.setattr("dualgap.verifier.evidence.check_time", late)
    report = certify(best.problem, Candidate(best.beta), 1e-15, own=True)
    assert (report.verdict, report.arithmetic) == ("undecided", "float64")
    assert report.reason.startswith("the proof was cut short at a relative gap of")


@pytest.mark.parametrize("threads", [1, 2])
def test_the_limit_reaches_every_thread_and_ends_with_its_block(threads):
    with after(3), pytest.raises(OutOfTime):
        list(in_pieces(lambda piece: check_time(), range(9), threads))
    assert list(in_pieces(lambda piece: check_time() or piece, range(9), threads)) == list(range(9))


@pytest.fixture
def no_time(monkeypatch):
    monkeypatch.setattr(plan, "SHORT_PROOF", -1)
    monkeypatch.setattr(Budget, "is_overdue", lambda self, spare: True)


@pytest.mark.parametrize("name", ["soft", "tube"])
def test_with_no_time_for_a_proof_the_point_is_kept(name, request):
    best = optimum(name)
    request.getfixturevalue("no_time")
    report = dg.solve(best.problem, max_time=0, warm_start=best)
    assert (report.verdict, report.stopped_by) == ("undecided", "max_time")
    assert "no time was left" in repr(report) and report.to_dict()["bounds"] == [report.dual, report.primal]
    assert report.dual <= best.dual <= best.primal <= report.primal
    np.testing.assert_allclose(report.beta, best.beta, atol=1e-9)
    np.testing.assert_allclose(report.scores, best.scores, atol=0.2)
    np.testing.assert_allclose(report.scores, report.decision_function(best.problem.X), atol=1e-9)


@pytest.mark.parametrize("model", [dg.soft_svm, dg.logistic])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_linear_proof_is_true_wherever_it_is_cut(model, form, monkeypatch):
    monkeypatch.setattr(linear, "HELD", 0)
    monkeypatch.setattr(linear, "STRIP", 200)
    best = dg.solve(model(form(PROBLEMS["soft"].X), PROBLEMS["soft"].y))
    point, outcomes = Candidate(best.beta, 1.1 * best.w), set()
    whole = certify(best.problem, point, own=True)
    for checks in range(70):
        try:
            with after(checks):
                report = certify(best.problem, point, own=True)
        except OutOfTime:
            assert not outcomes
            continue
        assert checks >= 6 and report.bounds == whole.bounds
        outcomes.add(report.faults)
    assert outcomes == {(), whole.faults}  # the explanation is the last thing to be given up


def test_sweeps_that_are_stopped_early_still_count():
    X = sparse.random_array((1200, 5000), density=0.01, format="csr", rng=0)
    problem = dg.soft_svm(X, np.arange(1200) % 2)
    report = solve_within(problem, 1e-9, Budget(max_iter=4))
    assert (report.stopped_by, report.route[0].step) == ("max_iter", "coordinate descent")
    assert report.dual > 0 and report.w.any()


def test_time_is_kept_for_a_large_linear_proof(monkeypatch):
    problem, budgets = dg.soft_svm(PROBLEMS["soft"].X, PROBLEMS["soft"].y), [Budget(100), Budget(100)]
    monkeypatch.setattr(stages.time, "thread_time", itertools.count().__next__)
    solve_within(problem, 1e-9, budgets[0])
    monkeypatch.setattr(stages, "TIMED_VALUES", 0)
    solve_within(problem, 1e-9, budgets[1])
    assert budgets[0].reserved == 0 < budgets[1].reserved


def test_with_no_bound_for_the_point_a_solve_falls_back_on_w_0(monkeypatch, request):
    best = optimum("soft")
    request.getfixturevalue("no_time")
    monkeypatch.setattr(plan, "certify_unsummed", lambda *given: None)
    report = dg.solve(best.problem, max_time=0, warm_start=best)
    assert (report.stopped_by, report.dual, report.route[-1].step) == ("max_time", 0, "w = 0")
    assert report.primal >= best.primal
    assert "no time was left" in report.notes[0]


@pytest.mark.parametrize(("limit", "end"), [(1, 1.25), (10, 11)])
def test_a_proof_may_use_part_of_the_time_past_the_limit(limit, end, monkeypatch):
    timed, interrupted = Budget(limit), Budget()
    monkeypatch.setattr(Budget, "elapsed", lambda self: limit)
    interrupted.interrupt()
    for now in (end - 0.01, end + 0.01):
        monkeypatch.setattr(Budget, "elapsed", lambda self, now=now: now)
        assert (timed.is_overdue(), interrupted.is_overdue(), Budget().is_overdue()) == (now > end,) * 2 + (
            False,
        )
        assert timed.is_overdue(spare=0.02)


def test_a_budget_keeps_time_for_the_proof_and_stays_spent(monkeypatch):
    monkeypatch.setattr(Budget, "elapsed", lambda self: 1)
    budget, left = Budget(10, proof_seconds=math.sqrt), []
    for support in (4, 1, 100, 1):
        budget.reserve(support)
        left.append(budget.remaining())
    assert left == [7, 8, 0, 0]


def test_the_time_of_a_proof_is_scaled_up_from_a_sample(monkeypatch):
    monkeypatch.setattr(screening, "_seconds", lambda task: task() and 1.0)
    seconds = proof_timer(dg.one_class(np.arange(2048.0)[:, None] / 999, kernel=dg.Gaussian(1)))
    assert (seconds(0), seconds(64)) == (4, 4 + F(2016, 1024))
    assert proof_timer(PROBLEMS["soft"]) is None


def test_a_proof_that_is_cut_after_float32_keeps_those_scores(monkeypatch):
    best = optimum("soft")
    monkeypatch.setattr(screening, "summed_in_runs", late)
    vectors, terms = np.array([best.coefficients, best.beta]), terms_of(best.problem, FLOAT)
    found = screening.screened_scores(best.problem, terms, vectors, best.b + 0.5)
    assert found.is_cut_short
    assert (abs(truth_of("soft").primal.hi - found.primal) <= found.radius).all()
    assert found.radius.max() < 0.01


@pytest.mark.parametrize("model", [dg.soft_svm, dg.svr])
def test_a_guessed_score_has_no_slack_and_its_radius_grows_with_the_kernel(model, monkeypatch):
    X = PROBLEMS["soft"].X[:60]
    best = dg.solve(model(X, np.sign(X[:, 0] + 0.7), kernel=dg.Polynomial(2, 1, 1)))
    monkeypatch.setattr(screening, "summed_in_runs", late)
    terms, longest = terms_of(best.problem, FLOAT), 1.02 * (1 + (X * X).sum(axis=1).max())
    found = screening.screened_scores(best.problem, terms, np.array([best.beta] * 2), None)
    guess, y = found.primal[found.rough], terms.y[found.rough]
    np.testing.assert_allclose(guess + best.b, y * (1 if model is dg.svr else 2))
    np.testing.assert_allclose(found.radius[found.rough], 1.02 * (abs(guess) + best.w_norm * longest))
    np.testing.assert_allclose(found.magnitude[found.rough], 1.02 * abs(best.beta).sum() * longest**2)


def test_a_guessed_score_that_underflows_is_within_its_radius(monkeypatch):
    monkeypatch.setattr(screening, "summed_in_runs", late)
    problem = dg.svr(np.full((3, 1), 1e-100), np.zeros(3), epsilon=0, kernel=dg.Polynomial(5, 1, 0))
    found = screening.screened_scores(problem, terms_of(problem, FLOAT), np.array([[1.0, 0, 0]] * 2), None)
    assert found.rough.tolist() == [False, True, True]
    assert (abs(fractions(found.primal) - F(1e-100) ** 10) <= fractions(found.radius)).all()


def test_exact_scores_of_a_very_long_support_can_be_cut_short():
    N = 2**14 + 1
    problem, beta = dg.svr(np.zeros((N, 1)), np.zeros(N), kernel="rbf"), np.full(N, F(1))
    with cut_short_when(lambda: True), pytest.raises(OutOfTime):
        exact_scores(problem, None, beta, beta)


def test_the_strips_of_a_large_matrix_add_up_to_the_whole(monkeypatch):
    monkeypatch.setattr(linear, "HELD", 0)
    monkeypatch.setattr(linear, "STRIP", 7)
    X, weights = np.arange(-15, 15).reshape(10, 3), np.arange(-4, 6)
    values = linear.LinearValues(dg.svr(X, weights))
    assert values.sizes_times(np.array([1.0, 2, 3])).tolist() == (abs(X) @ [1, 2, 3]).tolist()
    assert values.combination(1.0 * weights).magnitude.tolist() == (abs(weights) @ abs(X)).tolist()
    assert "sizes" not in vars(values)
