"""The ranges of `report.sensitivity` against exact difference quotients."""

import math
import pickle
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import dualgap as dg
from dualgap.core.models import CONVEX
from dualgap.core.problem import make_problem
from dualgap.verifier.corollaries.sensitivity import sensitivity, slope_in_cost, slopes_in_weights
from dualgap.verifier.rounding.arithmetic import Interval
from tests.examples import SIX_X, SIX_Y, random_problem

STEP = Fraction(1, 10**30)


def slopes(value, at):
    """The exact quotients to the left and to the right, which are within about STEP of the slopes."""
    here = value(at)
    return [(value(at + step) - here) / step for step in (-STEP, STEP) if at + step >= 0]


def assert_holds(bounds, quotients, width=1e-3):
    """The range holds both slopes, and little else."""
    assert bounds[0] - 1e-25 <= min(quotients) and max(quotients) <= bounds[1] + 1e-25
    assert tuple(bounds) == pytest.approx((min(quotients), max(quotients)), rel=width, abs=width)


def optimum(problem):
    return dg.solve(problem, exact=True).exact.objective


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("model", ["soft-svm", "svr", "quantile", "squared-hinge", "ridge", "one-class"])
def test_small_degenerate_problems(model, seed):
    random = np.random.default_rng(seed)
    X, weights = random.integers(-2, 3, size=(6, 2)), [1, 1, 2, 1, 1, 0]
    y = np.resize([1, -1], 6) if model in ("soft-svm", "squared-hinge") else random.integers(-2, 3, size=6)
    kernel, C = [dg.Linear(), dg.Polynomial(2, 1, 1)][seed % 2], [Fraction(1, 30), Fraction(3)][seed // 2]

    def problem(weights):
        return make_problem(model, X, y, kernel=kernel, C=C, sample_weight=weights)

    whole = problem(weights)
    found = dg.solve(whole).sensitivity
    assert_holds(found.C, slopes(lambda C: optimum(whole.with_parameters(C=C)), C))
    for n in (0, 2, 5):
        quotients = slopes(lambda s, n=n: optimum(problem([*weights[:n], s, *weights[n + 1 :]])), weights[n])
        if weights[n]:
            assert_holds(found.weights[n], quotients)
        else:  # a weight of 0 can only rise, and that slope is the low end
            assert_holds(found.weights[n, [0, 0]] + [0, 5e-4], quotients)
    if model == "svr":
        assert_holds(
            found.epsilon, slopes(lambda e: optimum(whole.with_parameters(epsilon=e)), whole.exact.epsilon)
        )
    else:
        assert found.epsilon is None


def test_a_weight_has_a_kink_where_b_is_a_range_but_c_has_none():
    """w = 2C, and b is anywhere in ±(1 − 2C). The optimum is 2C − 2C²."""
    found = dg.solve(dg.soft_svm([[-1], [1], [60]], [-1, 1, 1], C=0.125)).sensitivity
    assert_holds(found.C, [1.5], 1e-6)
    assert_holds(found.weights[0], [0, 0.1875], 1e-5)
    assert found.weights[2].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("epsilon", "expected"), [(Fraction(1, 2), [-6, -6]), (1, [-6, 0]), (2, [0, 0]), (1e-7, [-6, -6])]
)
def test_epsilon_has_a_kink_where_alpha_is_not_unique(epsilon, expected):
    """Two targets at one x, so the optimum is 2C·max(0, 1 − ε)."""
    assert_holds(
        dg.solve(dg.svr([[1], [1]], [-1, 1], C=3, epsilon=epsilon)).sensitivity.epsilon, expected, 1e-5
    )


def test_a_kink_in_epsilon_among_other_rows():
    problem = dg.svr([[0], [0], [1], [2]], [-1, 1, 3, 2], C=2, epsilon=1)
    left, right = quotients = slopes(lambda e: optimum(problem.with_parameters(epsilon=e)), 1)
    assert (float(left), float(right)) == (-4.5, -4)
    assert_holds(dg.solve(problem).sensitivity.epsilon, quotients)


def test_at_epsilon_zero_there_is_only_a_slope_to_the_right():
    low, high = dg.solve(dg.svr([[1], [1]], [-1, 1], C=3, epsilon=0)).sensitivity.epsilon
    assert low == -math.inf and -6 <= high < -5.999


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_range_for_epsilon_is_as_narrow_in_any_unit(unit):
    problem = dg.svr([[-1], [1]], [-unit, unit], C=9 * unit, epsilon=unit / 2)  # the optimum is ½(unit − ε)²
    assert_holds(np.divide(dg.solve(problem).sensitivity.epsilon, unit), [-0.5], 1e-4)


def test_the_chords_are_rounded_outward():
    report, chords = dg.solve(dg.svr([[1], [1]], [-1, 1], C=3, epsilon=0.5)), []

    def solve(problem):
        other = dg.solve(problem)
        chords.append(
            (Fraction(other.primal) - Fraction(report.dual)) / (problem.exact.epsilon - Fraction(1, 2))
        )
        return other

    low, high = sensitivity(report, solve).epsilon
    assert low < min(chords) < max(chords) < high


def test_poor_solves_widen_the_range_for_epsilon():
    report = dg.solve(dg.svr([[1], [1]], [-1, 1], C=3, epsilon=0.5))
    assert sensitivity(report, lambda _: replace(report, primal=None)).epsilon == (-math.inf, 0)
    low, high = sensitivity(report, lambda _: replace(report, primal=4.0)).epsilon
    assert low < -1000 and high == 0
    low, high = replace(report, dual=-1.0).sensitivity.epsilon
    assert -math.inf < low < -6 and high == 0


@pytest.mark.parametrize("model", [name for name in CONVEX if name != "hard-svm"])
def test_every_loss_with_a_gaussian_kernel(model):
    problem, step = random_problem(model, 0, dg.Gaussian(0.5)), 1e-4
    found = dg.solve(problem).sensitivity
    less, more = (dg.solve(problem.with_parameters(C=1.5 + h), tol=1e-11).primal for h in (-step, step))
    assert pytest.approx([(more - less) / (2 * step)] * 2, rel=1e-3) == found.C
    low, high = found.weights.sum(axis=0) / 1.5  # to scale every weight is to scale C
    assert low <= found.C[1] and found.C[0] <= high


@pytest.mark.parametrize("w", [0, 0.2, 0.45, 0.7, 2])
def test_a_poor_answer_gives_wide_but_true_ranges(w):
    problem = dg.soft_svm(SIX_X, SIX_Y, C=1)
    found, best = dg.check(problem, w=[w], b=-5 * w).sensitivity, dg.solve(problem).sensitivity
    assert found.C[0] <= best.C[1] and best.C[0] <= found.C[1]
    assert (found.weights[:, 0] <= best.weights[:, 1]).all() and (
        best.weights[:, 0] <= found.weights[:, 1]
    ).all()


def test_the_slope_in_c_allows_for_the_distance_to_the_optimum():
    """With a gap of 2, ‖w‖² is 5 to 16 once it is widened, and w is within 2 of the optimum."""
    value = Interval(Fraction(100), Fraction(102))
    assert slope_in_cost(value, Interval(Fraction(7), Fraction(14)), Fraction(2)) == pytest.approx((41, 51))
    assert slope_in_cost(value, Interval(Fraction(62), Fraction(62)), Fraction(2)) == pytest.approx((25, 44))
    assert slope_in_cost(value, Interval(Fraction(0), Fraction(200)), Fraction(2)) == (0, 51)


def test_the_slope_in_c_is_rounded_outward():
    low, high = slope_in_cost(
        Interval(Fraction(1), Fraction(1)), Interval(Fraction(0), Fraction(0)), Fraction(3)
    )
    assert low < Fraction(1, 3) < high == math.nextafter(low, 1)


@pytest.mark.parametrize(
    ("model", "scores", "expected"),
    [
        (dg.soft_svm, (-1, 0.5), [[1, 4], [0, 3]]),
        (dg.soft_svm, (2, np.inf), [[0, 0], [6, np.inf]]),
        (dg.ridge, (0, 3), [[0, 8], [2, 32]]),
        (dg.logistic, (0, np.inf), [[0, 2 * math.log(2)], [2 * math.log(2), np.inf]]),
    ],
)
def test_the_loss_over_a_range_of_scores(model, scores, expected):
    found = slopes_in_weights(model([[0], [1]], [1, -1], C=2), *np.tile(np.array(scores, float), (2, 1)).T)
    np.testing.assert_allclose(found, expected, atol=1e-13)


@pytest.mark.parametrize("score", [0.9, 1.1, 1.5, 1e9, -3.3])
def test_the_loss_is_rounded_outward(score):
    C, y, epsilon, scores = Fraction(1, 3), Fraction(1), Fraction(1, 10), np.array([score])
    [[low, high]] = slopes_in_weights(dg.svr([[0]], [y], C=C, epsilon=epsilon), scores, scores)
    exact = C * max(abs(y - Fraction(score)) - epsilon, 0)
    assert low <= exact * (1 - Fraction(40, 2**53)) and exact * (1 + Fraction(40, 2**53)) <= high


def test_a_loss_that_underflows_is_not_called_zero():
    scores = np.array([800.0, -740.0])
    found = slopes_in_weights(dg.logistic([[0], [1]], [1, -1], C=1e100), scores, scores)
    assert (found[:, 0] == 0).all() and (found[:, 1] > math.exp(math.log(1e100) - 740)).all()


def test_where_there_is_none():
    X, y = [[0], [1], [3], [4]], [-1, -1, 1, 1]
    for problem in (dg.hard_svm(X, y), dg.nu_svm(X, y), dg.pocket(X, y), dg.hard_svm(SIX_X, SIX_Y)):
        assert dg.solve(problem).sensitivity is None
    report = dg.solve(dg.soft_svm(X, y))
    for change in ({"primal": None}, {"dual": None}, {"primal": math.inf}, {"beta": None}):
        assert replace(report, **change).sensitivity is None


def test_it_is_computed_once_and_survives_a_pickle():
    report = dg.solve(dg.soft_svm(SIX_X, SIX_Y))
    unread = pickle.loads(pickle.dumps(report))
    assert report.sensitivity is report.sensitivity
    assert pickle.loads(pickle.dumps(report)).sensitivity.C == unread.sensitivity.C == report.sensitivity.C
