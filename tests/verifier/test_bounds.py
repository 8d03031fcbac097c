"""The bounds, on scores whose errors are large enough to see."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import dualgap as dg
from benchmarks.oracle import Oracle, exact
from dualgap.core.candidate import Candidate
from dualgap.core.models import CONVEX
from dualgap.core.numbers import fraction, fractions
from dualgap.core.problem import make_problem
from dualgap.verifier.bounds import dual_value, feasible, primal_value
from dualgap.verifier.exact_scores import exact_scores
from dualgap.verifier.intercept import intercept_range, middle
from dualgap.verifier.rounding.arithmetic import FLOAT, RATIONAL, Interval, terms_of
from dualgap.verifier.scores import Scores
from tests.examples import SIX_X, SIX_Y, random_problem

ZERO = Interval(Fraction(0), Fraction(0))


def given_scores(g, radius=0.0, norm=ZERO, max_length=0):
    g = np.array(g, dtype=float)
    return Scores(g, np.full(len(g), radius), norm, g, norm, Fraction(max_length), 0 * g, Fraction(0))


def test_the_primal_covers_every_score_in_its_interval():
    terms = terms_of(dg.soft_svm([[0], [1], [2]], [1, -1, 1], C=2), FLOAT)
    value = primal_value(terms, given_scores([0, 0, 1], 0.25, Interval(Fraction(2), Fraction(4))), 0.0)
    # Slacks of 1, 1 and 0, each of which may be off by 1/4.
    assert value.low <= 1 + 2 * 1.5
    assert value.high >= 2 + 2 * 2.75
    assert (value.low, value.high) == pytest.approx((1 + 2 * 1.25, 2 + 2 * 2.75))


def test_a_hard_margin_must_hold_at_both_ends():
    terms = terms_of(dg.hard_svm([[0], [1]], [1, -1]), FLOAT)
    norm = Interval(Fraction(-1), Fraction(4))
    assert primal_value(terms, given_scores([1.3, -1.3], 0.25, norm), 0.0) == Interval(0, 2)
    assert primal_value(terms, given_scores([1.2, -1.3], 0.25, norm), 0.0) is None
    assert primal_value(terms, given_scores([1.3, -1.2], 0.25, norm), 0.0) is None


@pytest.mark.parametrize(
    ("y", "g", "b", "epsilon"), [(1, 1e-17, 1, 0), (1e17, 1, 1e17, 0), (-1e17, 1, 0, 1e17)]
)
def test_a_loss_that_rounds_to_zero_is_still_charged(y, g, b, epsilon):
    terms = terms_of(dg.svr([[0]], [y], epsilon=epsilon), FLOAT)
    assert primal_value(terms, given_scores([g]), float(b)).high >= g


@pytest.mark.parametrize(
    ("model", "y", "g"), [("logistic", [1, -1], [800, -800]), ("ridge", [0, 0], [1e-200, 0])]
)
def test_a_loss_that_underflows_is_still_charged(model, y, g):
    terms = terms_of(make_problem(model, [[0], [1]], y, C=1e200), FLOAT)
    assert primal_value(terms, given_scores(g), 0.0).high >= (1e-148 if model == "logistic" else 1e-200)


@pytest.mark.parametrize("model", [name for name in CONVEX if name != "hard-svm"])
@pytest.mark.parametrize("seed", range(6))
def test_both_values_hold_when_only_the_losses_round(model, seed):
    """With w = 0 and K = 0 there is no error in the scores to hide behind."""
    rng = np.random.default_rng(seed)
    problem = make_problem(
        model, np.zeros((2, 1)), [0.3, 0.7], C=Fraction(1, 3 + seed), sample_weight=[0.7, 0.7]
    )
    terms, oracle, scores = terms_of(problem, FLOAT), Oracle(problem), given_scores([0, 0])
    b = rng.normal() if problem.free_b else problem.model.intercept
    primal = primal_value(terms, scores, float(b))
    assert primal.low <= oracle.primal(Candidate(np.zeros(2), b=b))[0] <= primal.high
    beta = np.array([1 if model == "one-class" else -1, 1]) * rng.random() / 20
    dual = dual_value(terms, scores, beta, problem.model.intercept, None)
    assert dual.low <= oracle.dual(exact(beta)) <= dual.high
    assert primal.high - primal.low < 1e-12 > dual.high - dual.low


@pytest.mark.parametrize("excess", [0.01, -0.01, 0.3])
@pytest.mark.parametrize("shift", [0, -5, 100])
def test_an_unbalanced_beta_never_lifts_the_dual_above_the_optimum(excess, shift):
    """Unrepaired, an imbalance raises D by about b·Σβ."""
    problem = dg.soft_svm(np.add(SIX_X, shift), SIX_Y)
    beta = np.array([0, -0.625, 1, -1, 0.625 + excess, 0])
    scores = replace(exact_scores(problem, None, fractions(beta), fractions(beta)), max_length=Fraction(110))
    assert dual_value(terms_of(problem, FLOAT), scores, beta, None, None).low <= 25 / 8


def test_an_imbalance_is_charged_to_the_gains_and_to_the_norm():
    flat = dg.svr([[0], [0]], [100, 100], epsilon=0)  # the optimum is 0
    assert dual_value(terms_of(flat, FLOAT), given_scores([0, 0]), np.array([1, -0.9]), None, None).low <= 0
    far = dg.hard_svm([[99], [101]], [-1, 1])  # the optimum is 1/2, and this β has Σβx = 0
    beta = np.array([-101.0, 99.0])
    assert dual_value(terms_of(far, FLOAT), given_scores([0, 0], max_length=101), beta, None, None).low <= 0.5


def test_the_dual_takes_the_norm_at_its_worse_end():
    terms, norm = terms_of(dg.soft_svm([[0], [1]], [1, -1]), FLOAT), Interval(Fraction(1), Fraction(3))
    value = dual_value(terms, given_scores([0, 0], norm=norm), np.array([1.0, -1.0]), None, None)
    assert (value.low, value.high) == pytest.approx((0.5, 1.5))


@pytest.mark.parametrize("model", ["soft-svm", "hard-svm", "svr"])
@pytest.mark.parametrize("spread", [0.1, 100])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_repair_is_feasible(model, spread, sign):
    problem = random_problem(model, 0, N=7, sample_weight=[1, 0, 2, 1, 0.5, 1, 3])
    beta = sign * spread * np.random.default_rng(1).normal(0.5, size=7)
    repaired = feasible(terms_of(problem, RATIONAL), fractions(beta), balanced=True)
    assert Oracle(problem).infeasibility(list(repaired)) == 0
    rounded = feasible(terms_of(problem, FLOAT), beta, balanced=True)
    np.testing.assert_allclose(rounded, repaired.astype(float), atol=1e-13 * spread)


def test_the_repair_moves_free_multipliers_first():
    terms = terms_of(dg.soft_svm(SIX_X, SIX_Y), FLOAT)
    assert feasible(terms, np.array([0, -0.25, 1, -1, 0.5, 0]), True) == pytest.approx(
        [0, -1 / 3, 1, -1, 1 / 3, 0]
    )
    assert feasible(terms, np.array([-1.0, -1, 1, 0, 0, 0]), True).tolist() == [-0.5, -0.5, 1, 0, 0, 0]
    assert feasible(terms, np.array([-2.0, 2, 2, 0, 0, 0]), False).tolist() == [-1, 0, 1, 0, 0, 0]


@pytest.mark.parametrize("model", ["soft-svm", "svr"])
@pytest.mark.parametrize("weights", [[0, 1, 2], [0.1, 0.2, 0.3, 0.5], [Fraction(1, 3), Fraction(2, 3), 1]])
@pytest.mark.parametrize("seed", range(8))
def test_the_range_of_b_against_brute_force(model, weights, seed):
    rng = np.random.default_rng(seed)
    g, y = (
        rng.integers(-4, 5, (6, 1)),
        np.resize([1, -1], 6) * (rng.integers(4, size=6) if model == "svr" else 1),
    )
    settings = {"sample_weight": [1, 1, *rng.choice(weights, 4)], "epsilon": 1 if model == "svr" else None}
    problem = make_problem(model, g, y, **settings)
    oracle = Oracle(problem)
    values = {b: oracle.primal(Candidate(w=np.ones(1), b=b))[0] for b in range(-9, 10)}
    best = [b for b, value in values.items() if value == min(values.values())]
    assert intercept_range(problem, terms_of(problem, FLOAT), problem.X[:, 0]) == (best[0], best[-1])


@pytest.mark.parametrize("model", ["logistic", "squared-hinge"])
@pytest.mark.parametrize("offset", [0, 3000])
def test_the_best_b_of_a_smooth_loss(model, offset):
    problem = make_problem(model, np.add(SIX_X, offset), SIX_Y, sample_weight=[1, 2, 3, 1, 0, 5])
    low, high = intercept_range(problem, terms_of(problem, FLOAT), problem.X[:, 0])
    left, at, right = (
        Oracle(problem).primal(Candidate(w=np.ones(1), b=low + step)) for step in (-1e-9, 0, 1e-9)
    )
    assert low == high
    assert left > at < right


@pytest.mark.parametrize("g", [[-5000, -5000, -5000, 1], [5000, 5000, 5000, -1], [0, 0, 0, 750]])
def test_the_best_logistic_b_may_be_far_from_most_scores(g):
    problem = make_problem("logistic", np.c_[g], [1, -1, 1, -1], sample_weight=[2, 2, 2, 2e5])
    b, _ = intercept_range(problem, terms_of(problem, FLOAT), problem.X[:, 0])
    left, at, right = (
        Oracle(problem).primal(Candidate(w=np.ones(1), b=b + step)) for step in (-1e-9, 0, 1e-9)
    )
    assert left > at < right


@pytest.mark.parametrize(
    ("g", "y", "b"), [([0, 0], [1, -1], -0.5), ([0, 0, 1e20], [1, -1, 1], -0.5), ([-1, 5, 0], [1, -1, 1], -3)]
)
def test_the_best_b_of_the_squared_hinge_is_a_weighted_mean(g, y, b):
    problem = make_problem("squared-hinge", np.c_[g], y, sample_weight=[2, 6, 2][: len(g)])
    found = intercept_range(problem, terms_of(problem, FLOAT), problem.X[:, 0])
    assert found == pytest.approx((b, b), rel=1e-14)


@pytest.mark.parametrize(
    ("model", "g", "weights", "b"),
    [
        ("squared-hinge", [0, 1e20, 0], [1, 1e-30, 0], 1 - 1e-10),
        ("squared-hinge", [0, 1e100, 0], [1e150, 1e150, 1e-200], -5e99),
        ("logistic", [0, 0, 0], [3e-200, 1e-200, 0], np.log(3)),
        ("logistic", [0, 0, 0], [3e150, 1e150, 1e-200], np.log(3)),
    ],
)
def test_the_best_b_with_wildly_different_weights(model, g, weights, b):
    problem = make_problem(model, np.c_[g], [1, -1, 1], sample_weight=weights)
    found = intercept_range(problem, terms_of(problem, FLOAT), problem.X[:, 0])
    assert found == pytest.approx((b, b), rel=1e-14)


@pytest.mark.parametrize("row", [0, 1])
def test_one_logistic_class_has_no_best_b_to_chase(row):
    problem = make_problem("logistic", [[2], [2]], [1, -1]).subset([row])
    assert intercept_range(problem, terms_of(problem, FLOAT), problem.X[:, 0]) == (-2, -2)


@pytest.mark.parametrize("weights", [[2**53, 1, 2**53], [1, 1e-20, 1]])
def test_a_weight_that_a_float_sum_would_lose_breaks_a_tie(weights):
    problem = dg.svr(np.zeros((3, 1)), [0, 1, 2], epsilon=0, sample_weight=weights)
    assert intercept_range(problem, terms_of(problem, FLOAT), np.zeros(3)) == (1, 1)


@pytest.mark.parametrize("model", ["hard-svm", "soft-svm", "squared-hinge"])
def test_the_range_of_b_where_no_loss_is_paid(model):
    problem = make_problem(model, [[-3], [-2], [4], [5]], [-1, -1, 1, 1])
    for rows, expected, b in [
        ([0, 1, 2, 3], (-3, 1), -1),
        ([0, 1], (-np.inf, 1), 1),
        ([2, 3], (-3, np.inf), -3),
    ]:
        part = problem.subset(rows)
        found = intercept_range(part, terms_of(part, FLOAT), part.X[:, 0])
        assert found == expected
        assert fraction(middle(*found)) == b


def test_a_hard_margin_that_no_b_meets_takes_the_least_violation():
    problem = dg.hard_svm([[0], [1]], [-1, 1])
    assert intercept_range(problem, terms_of(problem, FLOAT), problem.X[:, 0]) == (-0.5, -0.5)
