"""The bounds on Platt's A and B, against sigmoids that are fitted anew."""

from itertools import product

import numpy as np
import pytest
from scipy.special import expit

import dualgap as dg
from dualgap.solvers.sigmoid import fit_sigmoid
from dualgap.verifier.corollaries.calibration import (
    fitted_score_bounds,
    logit_bounds,
    sigmoid_radius,
    stays_separated,
)

SCORES, Y = np.array([-2, -1, -0.5, 0.5, 1, 3]), np.array([-1, -1, 1, -1, 1, 1])
BEST = fit_sigmoid(SCORES, Y)


def radius(error, A=BEST.A, B=BEST.B):
    return sigmoid_radius(A, B, SCORES, (SCORES - error, SCORES + error), (Y > 0) * 1.0, np.full(6, 1 / 6))


def test_the_radius_holds_the_sigmoid_of_any_scores_within_the_bounds():
    for signs in product([-1e-3, 1e-3], repeat=6):
        other = fit_sigmoid(SCORES + signs, Y)
        assert np.hypot(other.A - BEST.A, other.B - BEST.B) <= radius(1e-3) < 0.1


def test_the_radius_reaches_the_best_pair_from_a_wrong_one():
    assert 1e-3 <= radius(0, B=BEST.B + 1e-3) < 1e-2


def test_the_radius_is_three_gradients_over_the_least_curvature():
    design = np.column_stack([SCORES, np.ones(6)])
    p = expit(design @ [BEST.A, BEST.B + 1e-3])
    least = np.linalg.eigvalsh(design.T * (p * (1 - p)) @ design)[0]
    assert radius(0, B=BEST.B + 1e-3) == pytest.approx(3 * np.linalg.norm((p - (Y > 0)) @ design) / least)


@pytest.mark.parametrize("error", [0.01, 5, np.inf])
def test_wide_bounds_prove_nothing(error):
    assert radius(error) == np.inf


def test_logits_move_with_the_scores_and_with_the_sigmoid():
    bounds = np.array([[-0.75, 0.0]]), np.array([[0.5, np.inf]])
    low, high = logit_bounds(bounds, np.array([-2.0, 0]), np.array([1.0, 0]), np.array([0.8, 0]))
    assert low[0] == pytest.approx([-1, -np.inf]) and high[0] == pytest.approx([3.5, np.inf])
    assert low[0, 0] < -1 and high[0, 0] > 3.5


@pytest.mark.parametrize(("error", "expected"), [(0.25, True), (0.5, False)])
def test_classes_stay_separated_until_their_bounds_meet(error, expected):
    assert stays_separated(np.sign(SCORES), (SCORES - error, SCORES + error)) == expected


def test_the_radius_is_the_same_for_negated_scores():
    for error in np.geomspace(1e-3, 2e-2, 400):  # across the error at which the proof ends
        bounds = -SCORES - error, -SCORES + error
        mirrored = sigmoid_radius(-BEST.A, BEST.B, -SCORES, bounds, (Y > 0) * 1.0, np.full(6, 1 / 6))
        assert mirrored == pytest.approx(radius(error), rel=1e-9)


@pytest.mark.parametrize(("error", "digits"), [(0, 2e-2), (1e-3, 1e-7)])
def test_the_radius_allows_for_rounding_and_for_lost_curvature(error, digits):
    lengths, p = np.hypot(np.abs(SCORES) + error, 1), BEST.probability(SCORES)
    rounding = 92 * 2.0**-53 * lengths * (1 + abs(BEST.B) + np.abs(BEST.logits(SCORES)))
    gradient = np.mean(rounding + error * (1 + BEST.A * lengths / 4))
    design, curvatures = np.column_stack([SCORES, np.ones(6)]), p * (1 - p) / 6
    root = np.linalg.eigvalsh(design.T * curvatures @ design)[0] ** 0.5 - error * curvatures.sum() ** 0.5
    assert radius(error) == pytest.approx(3 * gradient / root**2, rel=digits, abs=0)


def test_held_out_rows_take_their_bounds_from_their_fold():
    svm, fold = (dg.solve(dg.soft_svm([[-1], [1]], [-1, 1], C=C)) for C in (9, 1 / 8))
    low, high = fitted_score_bounds(svm, [(np.array([1]), fold)])
    assert [*low, *high] == pytest.approx([-1, -0.5, -1, 1], abs=1e-5)


def test_one_endless_bound_proves_nothing():
    assert radius(np.array([0, 0, 0, 0, 0, np.inf])) == np.inf


def test_a_large_logit_is_rounded_outward_where_B_cancels_it():
    scores = np.array([[2.0**40]])
    low, high = logit_bounds((scores, scores), np.array([2.0]), np.array([-(2.0**41)]), np.zeros(1))
    assert low <= -(2.0**-12) and high >= 2.0**-12
