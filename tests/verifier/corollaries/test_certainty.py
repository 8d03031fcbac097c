"""Bounds on scores from a loose fit, against exact optima."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.core.numbers import fractions
from dualgap.verifier import certify
from dualgap.verifier.corollaries import certainty
from dualgap.verifier.corollaries.certainty import (
    largest_moves,
    may_be_constant,
    optimal_intercepts,
    outward,
    score_bounds,
    score_enclosure,
)
from dualgap.verifier.rounding.arithmetic import FLOAT
from dualgap.verifier.scores import linear_scores


def spoiled(report, size, random):
    beta = report.beta * (1 - size * random.random(len(report.beta)))
    return certify(report.problem, Candidate(beta), 0.9, own=True)


@pytest.mark.parametrize("seed", range(24))
def test_bounds_hold_every_exact_optimum(seed):
    random = np.random.default_rng(seed)
    X, new = random.integers(-3, 4, size=(8, 2)), random.integers(-6, 7, size=(20, 2))
    kernel = dg.Polynomial(2, 1, 1) if seed % 2 else dg.Linear()
    state = (dg.soft_svm, dg.svr, dg.squared_hinge)[seed % 3]
    problem = state(X, [-1, 1] * 4, Fraction(1, 10 ** (seed % 4)), kernel=kernel)
    optimum = dg.solve(problem, exact=True)
    scores = kernel(new, X).astype(int).astype(object) @ np.array(optimum.exact.beta)
    for size in (0, 1e-6, 1e-2, 0.5):
        low, high = score_bounds(spoiled(optimum, size, random), new.astype(float))
        assert (low <= scores + optimum.exact.b_range[0]).all()
        assert (high >= scores + optimum.exact.b_range[1]).all()
        assert size or (high - low).max() < optimum.b_range[1] - optimum.b_range[0] + 1e-2


def test_scores_are_constant_only_where_w_may_be_zero():
    assert may_be_constant(dg.solve(dg.soft_svm([[0], [1], [2]], [1, -1, 1])))
    assert not may_be_constant(dg.solve(dg.soft_svm([[0], [1]], [-1, 1])))
    assert not may_be_constant(dg.solve(dg.soft_svm([[0], [1]], [-1, 1], C=1e-7), exact=True))


U = 2.0**-53
TWO = dg.solve(dg.soft_svm([[-1], [1]], [-1, 1], C=10))  # w = 1 and b = 0


def test_rounding_counts_each_term_by_its_size():
    low, high = outward(np.array([-2.0]), np.array([-1.0]), -4.0, 2.0)
    assert (low, high) == (-2 - 64 * U, -1 + 56 * U)


def test_the_largest_move_is_to_the_farther_bound():
    moves = largest_moves(np.ones(2), (np.array([-1.0, 0]), np.array([2.0, 4])))
    assert (moves > [2, 3]).all() and moves == pytest.approx([2, 3])


@pytest.mark.parametrize("changes", [{"dual": None}, {"dual": 9.0}, {"w": None, "coefficients": None}])
def test_without_a_gap_or_a_point_any_score_is_possible(changes):
    report = replace(TWO, **changes)
    assert np.array(score_bounds(report)).tolist() == [[-np.inf] * 2, [np.inf] * 2]
    assert np.array(score_bounds(report, np.ones((1, 1)))).tolist() == [[-np.inf], [np.inf]]
    assert not may_be_constant(replace(report, scores=None))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_gap_moves_a_score_by_its_root_times_the_length(container):
    report = dg.solve(dg.soft_svm(container([[1.0], [3]]), [-1, 1], C=10))  # w = 1 and b = −2
    low, high = score_bounds(replace(report, dual=report.primal - 0.02), np.array([[7.0]]), fixed_b=True)
    length = 5 if container is np.asarray else 7  # dense rows are measured from their middle
    assert (low + high) / 2 == pytest.approx(5)
    assert 0.2 * length <= (high - low) / 2 <= 0.21 * length


def test_a_primal_point_is_scored_as_it_was_given():
    report = dg.check(TWO.problem, beta=TWO.beta, w=[1.25], b=0, tol=0.9)
    assert score_enclosure(report)[0] == pytest.approx([-1.25, 1.25])


@pytest.mark.parametrize(
    ("X", "new"),
    [
        ([[2**53], [2**53 + 1]], np.array([[2.0**53 + 2]])),
        ([[2.0**53], [2.0**53 + 2]], np.array([[2**53 + 1]])),
        (sparse.csr_array([[2.0**53], [2.0**53 + 2]]), np.array([[2**53 + 1]])),
    ],
)
def test_rows_that_float64_rounds_are_enclosed(X, new):
    optimum = dg.solve(dg.hard_svm(X, [-1, 1]), exact=True)
    low, high = score_bounds(optimum, new)
    given = X.toarray() if sparse.issparse(X) else X
    stacked = certainty._with_new_rows(optimum.problem, new).exact.X
    assert stacked[:, 0].tolist() == [int(row[0]) for row in (*given, *new)]
    assert float(low[0]) <= optimum.exact.w[0] * int(new[0, 0]) + optimum.exact.b_range[0] <= float(high[0])


def test_new_rows_of_a_gram_matrix_have_their_rounding():
    report = dg.solve(dg.soft_svm(np.eye(2), [-1, 1], C=0.1, kernel="precomputed"))
    K = np.array([[1e9, 1e9 + 1], [-1e9, 1e9 / 3], [0, 0]])
    values, rounding, lengths = (part[2:] for part in score_enclosure(report, K, np.array([4.0, 4, 0])))
    assert (abs(fractions(K) @ fractions(report.coefficients) - fractions(values)) < rounding).all()
    assert (rounding >= 8 * U * 0.1 * np.abs(K).sum(axis=1)).all() and rounding.max() < 1e-6
    assert lengths == pytest.approx([2, 2, 0], rel=0.05) and lengths[2] > 0
    assert score_enclosure(report, K, np.array([4.0, 4, np.inf])) is None


@pytest.mark.parametrize("state", [dg.soft_svm, dg.squared_hinge, dg.logistic])
def test_the_best_intercept_lies_strictly_inside_its_range(state):
    problem = state([[0], [0]], [-1, 1])
    low, high = optimal_intercepts(problem, np.array([1.0, 3]) * 1e3 + [2e3 - 1, 1], np.zeros(2))
    assert -3000 - 1e-8 < low < -3000 < high < -3000 + 1e-8


def test_the_intercept_of_a_nu_form_moves_as_far_as_the_least_known_score():
    """Both classes fill their share of νN with their worst row, so b = −(f₀ + f₁)/2."""
    problem = dg.nu_svm(np.zeros((4, 1)), [-1, 1, -1, 1], 0.25)
    low, high = optimal_intercepts(problem, np.array([1.0, 3, -9, 9]), np.array([0.5, 0.5, 0, 0]))
    assert -2.5 - 1e-12 < low <= -2.5 and -1.5 <= high < -1.5 + 1e-12
    low, high = optimal_intercepts(problem, np.array([0.1, 0.7, -9, 9]), np.zeros(4))
    assert Fraction(low) < -(Fraction(0.1) + Fraction(0.7)) / 2 < Fraction(high)


def test_a_dual_point_is_scored_by_its_multipliers_and_not_by_its_rounded_w():
    report = certify(TWO.problem, Candidate(TWO.beta), 0.5)
    assert score_enclosure(replace(report, w=np.array([9.0])))[0] == pytest.approx([-1, 1])


def test_a_diagonal_that_rounding_made_negative_is_still_a_length():
    report = dg.solve(dg.soft_svm(np.eye(2), [-1, 1], kernel="precomputed"))
    assert 0 < score_enclosure(report, np.zeros((1, 2)), np.array([-1e-20]))[2][-1] < 1e-9
    problem = dg.soft_svm(np.diag([1, -1e-20]), [-1, 1], kernel="precomputed")
    assert 0 < certainty.feature_lengths(problem)[1] < 1e-9


@pytest.mark.parametrize("state", [dg.squared_hinge, dg.logistic])
def test_with_one_class_the_intercept_has_no_upper_end(state):
    problem = state([[0], [0]], [-1, 1]).subset([1])
    assert optimal_intercepts(problem, np.zeros(1), np.zeros(1))[1] == np.inf


def test_scores_that_overflow_leave_any_intercept():
    problem = dg.logistic([[0], [0]], [-1, 1])
    assert optimal_intercepts(problem, np.array([0, 1e308]), np.zeros(2)) == (-np.inf, np.inf)


def test_a_rounded_root_is_left_behind_until_the_slope_has_a_sign():
    # Two grave mistakes have slopes that cancel but for e⁻³⁰, so the best b, 0, is ill determined.
    low, high = optimal_intercepts(dg.logistic([[0], [0]], [-1, 1]), np.array([30.0, -30]), np.zeros(2))
    assert -1 < low < -0.03 and 0.03 < high < 1


def test_the_rounding_of_the_reported_point_adds_to_that_of_its_scores():
    own = linear_scores(TWO.problem, FLOAT, TWO.w, TWO.beta, TWO.beta)
    assert (score_enclosure(replace(TWO, point=None))[1] > own.radius).all()


def test_the_step_past_a_root_covers_the_largest_scores_rounding():
    problem = dg.squared_hinge([[0], [0], [0]], [-1, 1, 1])
    assert certainty._past_the_root(problem, np.array([0, 0, 2.0**20]), 0.0, 1) >= 128 * U * 2**20
