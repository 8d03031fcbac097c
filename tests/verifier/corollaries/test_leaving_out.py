"""Which rows the full fit settles, at the edge of each rule, and what a validation's fits prove."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import dualgap as dg
from dualgap.verifier.corollaries import validation
from dualgap.verifier.corollaries.leaving_out import inactive_rows, settled_rows, support_bounds_the_error
from dualgap.verifier.corollaries.validation import ProvedFit


def is_settled(state, margin, radius=0.0, b_radius=0.0, **settings):
    """For a row of each class at this margin, and of length 2."""
    problem = state([[2], [-2]], [1, -1], **settings)
    fit = ProvedFit(None, scores=margin * problem.y, radius=np.full(2, radius), b_radius=b_radius)
    first, second = settled_rows(problem, fit)
    assert first == second
    return first


@pytest.mark.parametrize(
    ("margin", "radius", "b_radius", "expected"),
    [
        (1.5, 0.2, 0.2, True),
        (1, 0, 0, False),
        (1.5, 0.5, 0, False),
        (1.5, 0, 0.5, False),
        (1.5, 0.3, 0.3, False),
        (0.5, 0, 0, False),
        (0, 0, 0, False),
        (-0.5, 0.4, 9, True),
        (-0.5, 0.5, 0, False),
        (5, np.inf, 0, False),
    ],
)
def test_the_hinge_settles_rows_past_the_margin_and_mistakes(margin, radius, b_radius, expected):
    assert is_settled(dg.soft_svm, margin, radius, b_radius, C=0.01) == expected


def test_least_squares_settles_no_mistake():
    assert not is_settled(dg.lssvm, -5)


@pytest.mark.parametrize(("C", "expected"), [(0.8, True), (0.93, False)])
def test_without_b_a_row_is_settled_beyond_its_own_effect(C, expected):
    # At the least margin, 1, the row moves its score by at most 4C/(1 + e), which is 1 at C = 0.9296.
    assert is_settled(dg.kernel_logistic, 1.5, 0.5, C=C, kernel=dg.Linear()) == expected


def test_a_row_of_no_weight_is_settled():
    problem = dg.svr([[0], [1]], [0, 1], sample_weight=[0, 1])
    assert settled_rows(problem, ProvedFit(None, scores=np.full(2, 9.0))).tolist() == [True, False]


def test_the_count_of_support_vectors_needs_b_to_be_held():
    free_b, no_b = dg.soft_svm([[0], [1]], [0, 1]), dg.lssvm([[0], [1]], [0, 1])
    assert support_bounds_the_error(free_b, ProvedFit(None, has_free=True))
    assert support_bounds_the_error(no_b, ProvedFit(None))
    assert not support_bounds_the_error(free_b, ProvedFit(None))


@pytest.mark.parametrize("state", [dg.soft_svm, dg.squared_hinge, dg.svr, dg.lssvm])
@pytest.mark.parametrize("C", [1 / 64, 2])
def test_a_loose_fit_encloses_the_exact_scores(state, C):
    X = np.random.default_rng(0).integers(-3, 4, (10, 2))
    problem = state(X, [-1, 1] * 5, C=C, kernel=dg.Polynomial(2, 1, 1))
    optimum = dg.solve(problem, exact=True)
    beta = 0.999 * optimum.beta
    alone = validation.proved_alone(dg.check(problem, beta=beta, tol=0.5))
    both = np.array([beta, -beta])
    together, wrong = validation.proved_together(problem, both, np.full(2, C), np.ones((2, 10)), 0.5)
    assert wrong is None and together.verdict == "optimal"
    for fit in (alone, together):
        low, high = fit.bounds(np.arange(10))
        assert ((low <= optimum.scores) & (optimum.scores <= high)).all()
        assert np.isfinite(high - low).all()


def test_a_report_without_a_gap_encloses_nothing():
    report = dg.solve(dg.soft_svm([[0], [1]], [0, 1]))
    assert validation.proved_alone(replace(report, dual=None)).radius == np.inf


def test_the_verdict_on_a_search():
    assert validation.cell_verdict([]) == "optimal"
    assert validation.cell_verdict(["undecided"]) == "undecided"
    found = [validation.search_verdict(*given) for given in ((0, True), (1, True), (0, False), (1, False))]
    assert found == ["optimal", "undecided", "infeasible", "undecided"]


@pytest.mark.parametrize(
    ("counts", "score"), [([1, 0, 1], -1), ([0, 1, 0], 1), ([0, 0, 1], -1), ([1, 1, 0], None)]
)
def test_a_lone_class_is_predicted(counts, score):
    X, y, settings = [[0], [1], [2]], [-1, 1, 1], {"sample_weight": [1, 1, 0]}
    fit = validation.lone_class(dg.soft_svm(X, y, **settings), np.array(counts))
    assert (fit and fit.scores[0]) == score
    assert validation.lone_class(dg.svr(X, y, **settings), np.array(counts)) is None


@pytest.mark.parametrize(
    ("state", "C", "has_free", "b_radius"),
    [(dg.soft_svm, 1 / 16, False, 0.75), (dg.soft_svm, 9, True, 0), (dg.squared_hinge, 9, True, 0)],
)
def test_both_proofs_find_the_roles_and_the_range_of_b(state, C, has_free, b_radius):
    weights = np.array([2.0, 2, 1])
    report = dg.solve(state([[-1], [1], [9]], [-1, 1, 1], C=C, sample_weight=weights))
    [together] = validation.proved_together(
        report.problem, report.beta[None], np.array([C]), weights[None], 1e-9
    )
    for fit in (together, validation.proved_alone(report)):
        assert (fit.support.tolist(), fit.has_free) == ([True, True, False], has_free)
        assert fit.b_radius == pytest.approx(b_radius, abs=1e-4)
        assert fit.radius.min() > 0 and fit.radius.max() < 1e-4


def test_the_radius_is_the_gaps_root_times_the_lengths_of_the_row_and_of_the_longest():
    problem = dg.soft_svm([[-1], [1], [3]], [-1, 1, 1], C=9, kernel=dg.Polynomial(1, 1, 0))
    beta = np.array([-0.55, 0.55, 0])  # w = 1.1, so P = 0.605 and D = 0.495
    alone = validation.proved_alone(dg.check(problem, beta=beta, tol=0.5))
    [together] = validation.proved_together(problem, beta[None], np.array([9.0]), np.ones((1, 3)), 0.5)
    for fit in (alone, together):
        assert fit.radius == pytest.approx(0.22**0.5 * np.array([4, 4, 6]), rel=0.05)
    assert together.relative_gap == pytest.approx(0.11 / 0.495, rel=0.05)


def test_the_radius_covers_a_reported_b_that_is_not_the_midpoint():
    report = dg.solve(dg.soft_svm([[-1], [1]], [-1, 1], C=1 / 8))
    fit = validation.proved_alone(replace(report, scores=report.scores + 0.5))
    assert fit.radius == pytest.approx([0.5, 0.5], abs=1e-5)
    assert validation.proved_alone(replace(report, roles=None)).scores is None


def test_only_a_tiny_score_within_its_radius_may_be_a_tie():
    X, y, rows = np.eye(4), [-1, 1, 1, 1], np.arange(4)
    fit = ProvedFit(None, scores=np.array([-1e-9, -1e-9, 1e-3, 0]), radius=np.array([1e-8, 1e-10, 1, 0]))
    assert validation.possible_ties(dg.soft_svm(X, y), fit, rows).tolist() == [0, 3]
    assert not validation.possible_ties(dg.svr(X, y), fit, rows).size
    assert not validation.possible_ties(dg.soft_svm(X, y), replace(fit, radius=np.inf), rows).size


@pytest.mark.parametrize(
    ("proof", "scores", "radius"),
    [
        (None, [0, -1e-9], [1e-8 + 1e-13, 1e-8]),
        ("wide", [0, -1e-9], [1e-8 + 1e-13, 1e-8]),
        ("narrow", [-1e-20, 0], [1e-8 + 1e-13, 1.1e-8]),
        ("rational", [-1e-20, 1e-60], [0, 0]),
    ],
)
@pytest.mark.parametrize("optimum", [1000, -1000])
def test_a_tie_is_settled_as_far_as_the_proof_goes(proof, scores, radius, optimum):
    report = dg.solve(dg.soft_svm([[0], [1]], [0, 1]), exact=True)
    width = Fraction(1, 10**20 if proof == "wide" else 10**45)
    enclosed = replace(report.exact, objective=None, enclosure=(optimum, optimum + width))
    exact = replace(
        report, scores=np.array([-1e-20, 1e-60]), exact=report.exact if proof == "rational" else enclosed
    )
    fit = ProvedFit(
        None, scores=np.array([1e-13, -1e-9]), radius=np.full(2, 1e-8), rounding=np.full(2, 1e-16)
    )
    settled = validation.with_ties_settled(report.problem, fit, np.arange(2), proof and exact)
    assert settled.scores.tolist() == scores
    assert settled.radius == pytest.approx(radius, rel=1e-9, abs=1e-30)


def test_a_batch_that_overflows_proves_nothing(monkeypatch):
    def overflow(*_):
        raise OverflowError

    monkeypatch.setattr(validation, "prove_many", overflow)
    ones = np.ones((2, 2))
    assert list(validation.proved_together(dg.soft_svm(ones, [0, 1]), ones, ones[0], ones, 0.5)) == [None] * 2


def test_a_multiplier_is_free_up_to_its_own_rows_cost():
    problem = dg.soft_svm([[-1], [1]], [-1, 1], C=0.25, sample_weight=[4, 4])
    beta, weights = np.array([[-0.5, 0.5]]), problem.weights[None]
    assert next(validation.proved_together(problem, beta, np.array([0.25]), weights, 1e-9)).has_free


def test_the_radius_allows_for_adding_a_large_intercept():
    report = dg.solve(dg.svr([[0], [0]], [2**40, 2**40], epsilon=0))
    assert (validation.proved_alone(report).radius >= 64 * 2.0**-13).all()


def test_a_smooth_loss_adds_the_range_of_its_intercept():
    report = dg.check(dg.squared_hinge([[-1], [1]], [-1, 1]), beta=[-0.39, 0.39], tol=0.5)
    fit = validation.proved_alone(report)
    assert fit.radius == pytest.approx(np.full(2, 3 * (2 * report.gap) ** 0.5), rel=0.05)


@pytest.mark.parametrize(
    ("state", "expected"), [(dg.soft_svm, True), (dg.logistic, False), (dg.nu_svm, False), (dg.lssvm, False)]
)
def test_only_a_loss_that_is_zero_nearby_makes_a_row_inactive(state, expected):
    problem = state([[1], [-1], [0], [0]], [1, -1, 1, 1], sample_weight=[1, 1, 1, 0])
    fit = ProvedFit(None, scores=np.array([9.0, -9, -9, -9]))
    assert inactive_rows(problem, fit).tolist() == [expected, expected, False, True]
