"""The two bounds that serve models without a dual, against closed forms."""

import math

import numpy as np
import pytest

import dualgap as dg
from dualgap.verifier import hulls, second_level
from dualgap.verifier.hulls import margin_cost, squared_distances
from dualgap.verifier.second_level import cross_entropy, decrement, is_minimum, separated


def test_distances_in_Z():
    X, y = [[1], [3], [6]], [1, -1, 1]
    squares = np.array([[0, 4, 25], [4, 0, 9], [25, 9, 0]])
    assert squared_distances(dg.hard_svm(X, y)).tolist() == squares.tolist()
    curved = squared_distances(dg.hard_svm(X, y, kernel=dg.Gaussian(0.1)))
    np.testing.assert_allclose(curved, 2 - 2 * np.exp(-0.1 * squares), rtol=1e-14)


def test_the_cost_of_a_margin_is_two_over_the_squared_distance_of_the_hulls():
    distances = squared_distances(dg.hard_svm([[0], [2], [5], [9]], [1, 1, -1, -1]))
    up, down = np.array([3.0, 3, 0, 0]), np.array([0, 0, 1.5, 0.5])  # the points 1 and 6
    assert 2 / 25 * (1 - 1e-13) < margin_cost(distances, up, down) < 2 / 25 * (1 - 1e-15)
    for wrong in (0 * up, np.array([3.0, -1, 0, 0])):
        assert margin_cost(distances, wrong, down) == margin_cost(distances, down, wrong) == 0
    assert margin_cost(np.zeros((4, 4)), up, down) > 1e50


# At the score 1 a quarter of the weight is positive, and at 3 four fifths: the fit is exact at both.
SCORES, TARGETS, WEIGHTS = np.array([1.0, 1, 3, 3]), np.array([1.0, 0, 1, 0]), np.array([1.0, 3, 4, 1])
A = (math.log(4) + math.log(3)) / 2
B = -math.log(3) - A
LEAST = -(math.log(1 / 4) + 3 * math.log(3 / 4) + 4 * math.log(4 / 5) + math.log(1 / 5)) / 9


@pytest.mark.parametrize(("dA", "dB"), [(0.02, 0), (0, -0.1), (-0.05, 0.1)])
def test_the_decrement_is_newtons_and_bounds_the_excess(dA, dB):
    logits, design = (A + dA) * SCORES + B + dB, np.column_stack([SCORES, np.ones(4)])
    p = 1 / (1 + np.exp(-logits))
    gradient, hessian = (
        design.T @ (WEIGHTS / 9 * (p - TARGETS)),
        design.T * (WEIGHTS / 9 * p * (1 - p)) @ design,
    )
    nu, bound = decrement(SCORES, TARGETS, WEIGHTS, A + dA, B + dB)
    assert nu**2 == pytest.approx(gradient @ np.linalg.solve(hessian, gradient))
    assert bound / 3 < cross_entropy(logits, TARGETS, WEIGHTS) - LEAST < bound
    assert nu**2 < bound < nu**2 * (1 + 1e-10)


def test_a_point_far_from_the_minimum_proves_nothing():
    assert 0 < decrement(SCORES, TARGETS, WEIGHTS, A, B)[1] < 1e-25
    assert decrement(SCORES, TARGETS, WEIGHTS, A, B + 0.6)[1] is None
    assert decrement(SCORES, TARGETS, WEIGHTS, 0, 1e4) == (math.inf, None)
    assert decrement(SCORES + 1e13, TARGETS, WEIGHTS, A, B - 1e13 * A)[1] is None


def leverage(scores, logits):
    """The length of each (s, 1) in the norm of the inverse Hessian, and each curvature."""
    design, curvature = np.column_stack([scores, np.ones(4)]), 1 / (2 + 2 * np.cosh(logits))
    inverse = np.linalg.inv(design.T * (WEIGHTS / 9 * curvature) @ design)
    return np.sqrt(np.diag(design @ inverse @ design.T)), curvature


@pytest.mark.parametrize("shift", [0, -100])
def test_every_term_of_the_gradient_may_round(shift):
    scores, logits = SCORES + shift, A * SCORES + B
    lengths, curvature = leverage(SCORES, logits)
    sizes = np.abs(1 / (1 + np.exp(-logits)) - TARGETS) + curvature * (
        np.abs(A * scores) + abs(B - A * shift)
    )
    nu, bound = decrement(scores, TARGETS, WEIGHTS, A, B - A * shift)
    assert (math.sqrt(bound) - nu) * 2**53 == pytest.approx(64 * WEIGHTS / 9 @ (sizes * lengths))


def test_the_longest_row_limits_the_proof():
    for step in np.arange(0.1, 0.5, 0.01):
        nu, bound = decrement(SCORES, TARGETS, WEIGHTS, A, B + step)
        assert (bound is None) == (nu * leverage(SCORES, A * SCORES + B + step)[0].max() > 0.5)
    assert decrement(np.append(SCORES, 2e12), np.append(TARGETS, 1), np.append(WEIGHTS, 1), A, B)[1] is None


@pytest.mark.parametrize("scores", [SCORES + 2.0**52 + [0, 0, 1, 1], SCORES * 1e200])
def test_the_decrement_does_not_depend_on_the_units_of_the_scores(scores):
    expected = decrement(SCORES, TARGETS, WEIGHTS, 0, 0)[0]
    assert decrement(scores, TARGETS, WEIGHTS, 0, 0)[0] == pytest.approx(expected)


def test_equal_scores_leave_only_B():
    assert decrement(np.ones(4), TARGETS, WEIGHTS, 0, math.log(5 / 4))[1] < 1e-25


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        ([0, 0, 1, 1], True),
        ([1, 1, 0, 0], True),
        ([0, 1, 0, 1], False),
        ([1, 0, 0, 1], False),
        ([0, 1, 1, 0], False),
        ([0.1, 0.1, 0.9, 0.9], False),
    ],
)
def test_separated_scores(targets, expected):
    assert separated(np.arange(4.0), np.array(targets)) is expected
    assert separated(1e-20 * np.arange(4.0), np.array(targets)) is expected
    assert not separated(np.ones(4), np.array(targets))


@pytest.mark.parametrize(("excess", "expected"), [(None, False), (0.0, True), (1.0, True), (1.01, False)])
def test_the_excess_is_measured_against_the_minimum(excess, expected):
    assert is_minimum(3.0, excess, 0.5) is expected


def test_faulty_arithmetic_gives_no_bound(monkeypatch):
    for module in (hulls, second_level):
        monkeypatch.setattr(module, "arithmetic_fault", lambda: "float64 does not round to nearest")
    assert margin_cost(np.array([[0.0, 4], [4, 0]]), np.array([1.0, 0]), np.array([0, 1.0])) == 0
    assert decrement(SCORES, TARGETS, WEIGHTS, A, B)[1] is None
