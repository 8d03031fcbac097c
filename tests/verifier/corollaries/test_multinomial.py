"""The bounds for multinomial logistic regression, against the same formulas in 60 decimal digits."""

from dataclasses import replace
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from scipy import optimize, sparse, special

import dualgap as dg
from dualgap.auditing.fit import MULTINOMIAL
from dualgap.core.candidate import Candidate
from dualgap.verifier.corollaries.multinomial import _product, against_rival, objective_bounds, optimum_bound

decimals = np.vectorize(Decimal, otypes=[object])
Y = np.arange(9) % 3
OWN = np.eye(3, dtype=int)[Y]


@pytest.fixture(autouse=True)
def sixty_digits():
    with localcontext(prec=60):
        yield


def problem_of(X, weights, intercept=None):
    problem = dg.ridge(X, Y[: len(weights)], C=Fraction(7, 3), sample_weight=weights)
    return replace(problem, model=replace(MULTINOMIAL, intercept=intercept))


def exact_objective(X, weights, W, b):
    scores = decimals(X) @ decimals(W).T + decimals(b)
    losses = [sum((f - row[y]).exp() for f in row).ln() for row, y in zip(scores, Y, strict=True)]
    return (decimals(W) ** 2).sum() / 2 + decimals(weights) @ losses * 7 / 3


def exact_dual(X, weights, Q):
    """Its value, and the imbalance r."""
    own = OWN[: len(Q)]
    wrong, costs = decimals(Q * (1 - own)), decimals(weights) * 7 / 3
    q = wrong + own * (1 - wrong.sum(axis=1, keepdims=True))
    A = costs[:, None] * (own - q)
    entropies = [-sum(p * p.ln() for p in row if p) for row in q]
    return costs @ entropies - ((A.T @ decimals(X)) ** 2).sum() / 2, A.sum(axis=0)


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("seed", range(6))
def test_the_objective_is_enclosed_closely(seed, offset):
    random = np.random.default_rng(seed)
    X, weights, W = random.normal(size=(9, 2)) + offset, random.random(9), random.normal(size=(3, 2))
    W[:, 1] = -W[:, 0] if seed % 2 else W[:, 1]  # an offset then cancels within the product, or against b
    b = random.normal(size=3) - offset * W.sum(axis=1)
    low, high = objective_bounds(problem_of(sparse.csr_array(X) if seed < 2 else X, weights), W, b)
    assert low <= exact_objective(X, weights, W, b) <= high
    assert high - low <= 1e-13 * (1 + offset) * high


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("seed", range(6))
def test_the_dual_value_is_bounded_closely(seed, offset):
    random = np.random.default_rng(seed)
    X, weights = random.normal(size=(9, 2)) / 9 + offset, np.repeat(random.random(3) + 0.1, 3)
    Q = np.full((9, 3), random.random() / 3 + 0.1)  # balanced, so that an offset cancels
    Q[0, 1] *= offset > 0
    found, exact = optimum_bound(problem_of(X, weights, 0), Q, np.inf), exact_dual(X, weights, Q)[0]
    assert exact * (1 - Decimal("1e-13") * int(1 + offset)) <= found <= exact


@pytest.mark.parametrize("seed", range(6))
def test_the_rounding_of_the_multipliers_counts_where_rows_are_few(seed):
    """The rows are equal and Q holds the classes' shares, so AᵀX is nothing but rounding."""
    X, weights = np.full((5, 1), 1e14), np.random.default_rng(seed).random(5) + 0.5
    Q = np.tile(weights @ OWN[:5] / weights.sum(), (5, 1))
    assert 0 < optimum_bound(problem_of(X, weights, 0), Q, np.inf) <= exact_dual(X, weights, Q)[0]


def test_rows_of_zeros_leave_the_entropy_of_the_classes():
    found = optimum_bound(problem_of(np.zeros((9, 1)), np.ones(9)), np.full((9, 3), 1 / 3), 24)
    assert 0 <= 21 * Decimal(3).ln() - Decimal(found) < 1e-12


def test_an_imbalance_costs_what_the_intercepts_could_make_of_it():
    X, weights = np.linspace(-2, 3, 18).reshape(9, 2), np.arange(9.0) % 3 + 2
    Q = np.tile(weights[:3] / 9, (9, 1)) + 1e-3 * np.eye(9, 3, 1)
    X -= weights @ X / weights.sum()
    X[3:6] = -X[:3] - X[6:]
    value, r = exact_dual(X, weights, Q)
    spread = 70 / 14 + 2 * np.sqrt(70) * np.linalg.norm(X, axis=1).max()
    charge = float(value) - optimum_bound(problem_of(X, weights), Q, 70)
    assert 1 <= charge / (float(np.abs(r).sum()) / 2 * spread) <= 1.03


@pytest.mark.parametrize("seed", range(3))
def test_no_probabilities_give_a_bound_above_the_optimum(seed):
    random = np.random.default_rng(seed)
    X, weights = random.normal(size=(9, 1)) / 10, np.array([9.0, 1, 0.1] * 3)
    problem = problem_of(X, weights)

    def objective(point):
        return (
            -problem.costs @ special.log_softmax(X * point[:3] + point[3:], axis=1)[OWN == 1]
            + point[:3] @ point[:3] / 2
        )

    best = optimize.minimize(objective, np.zeros(6), jac="3-point", tol=1e-10)
    right = special.softmax(X * best.x[:3] + best.x[3:], axis=1)
    assert optimum_bound(problem, right, best.fun * 1.01) == pytest.approx(best.fun, rel=1e-4)
    near, far = (Candidate(w=best.x[:3, None], b=best.x[3:] * factor) for factor in (1, 2))
    verdicts = [
        against_rival(problem, *points, right, 1e-3).verdict
        for points in ((near, near), (far, near), (near, far))
    ]
    assert verdicts == ["optimal", "not-optimal", "optimal"]
    for Q in (np.full((9, 3), 1 / 3), np.ones((9, 3)), random.normal(size=(9, 3)) * 5, right * np.nan):
        assert optimum_bound(problem, Q, best.fun * 1.01) <= best.fun


def test_probabilities_that_add_up_to_more_than_one_prove_nothing():
    problem = problem_of(np.zeros((9, 1)), np.ones(9), 0)
    assert optimum_bound(problem, np.full((9, 3), 0.5), np.inf) == pytest.approx(21 * np.log(2), rel=1e-12)
    assert optimum_bound(problem, np.full((9, 3), np.nextafter(0.5, 1)), np.inf) == 0


@pytest.mark.parametrize(("x", "a"), [(1, 1), (1e-200, 1e-200), (1e100, 1e-320)])
def test_a_products_bound_covers_cancelling_underflow_and_a_rounded_factor(x, a):
    X, A = x * np.array([[0.1, -0.7, -0.3]]), a * np.array([[1.3], [-0.9], [0.2]])
    for roundings in (0, 50):
        found, error = _product(X, A, roundings)
        moved = decimals(A) + roundings * np.maximum(decimals(abs(A)) / 2**53, Decimal(2) ** -1023) * [
            [1],
            [-1],
            [-1],
        ]
        assert abs(decimals(X) @ moved - decimals(found)) <= decimals(error)


def test_an_overflow_proves_nothing_and_a_class_needs_weight():
    X = np.full((9, 2), 1e150)
    assert objective_bounds(problem_of(X, np.ones(9)), np.full((3, 2), 1e200), np.zeros(3)) == (0, np.inf)
    with pytest.raises(dg.InputError, match="no weight"):
        optimum_bound(problem_of(X, 1.0 * (Y > 0)), np.zeros((9, 3)), 1)
