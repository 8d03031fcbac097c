"""Tolerances follow a problem's scale: rounding refutes nothing, and no unit or constant hides a fault."""

from functools import partial

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg


def least(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints))


def most(objective, *constraints):
    return cp.Problem(cp.Maximize(objective), list(constraints))


def projection(a):
    x = cp.Variable(len(a), name="x")
    return least(cp.sum_squares(x - a) / 2, x >= 0)


def projection_dual(a, error=0):
    u = cp.Variable(len(a))
    return most((1 + error) * a @ a / 2 - cp.sum_squares(u + a) / 2, u >= 0)


@pytest.mark.parametrize("a", [[200.24], [673.27, -0.01], [2.0024e9]])
def test_terms_that_cancel_may_be_rounded_but_not_wrong(a):
    assert dg.check_dual(projection_dual, projection, instances=[{"a": a}])
    wrong = dg.check_dual(partial(projection_dual, error=1e-12), projection, instances=[{"a": a}])
    assert wrong.diagnosis == "too-high"


def test_the_lasso_with_large_targets():
    def lasso(A, b):
        x = cp.Variable(A.shape[1])
        return least(cp.sum_squares(A @ x - b) / 2 + 0.01 * cp.norm1(x))

    def dual(A, b):
        u = cp.Variable(len(b))
        return most(b @ b / 2 - cp.sum_squares(b - u) / 2, cp.norm_inf(A.T @ u) <= 0.01)

    def make(rng):
        return {"A": rng.normal(size=(3, 5)), "b": 1e6 * rng.normal(size=3)}

    assert dg.check_dual(dual, lasso, instances=make, examples=6).proofs == 6


def ridge(A, b):
    x = cp.Variable(A.shape[1])
    return least(cp.sum_squares(A @ x - b) + cp.sum_squares(x))


def ridge_dual(A, b, error=0):
    u = cp.Variable(len(b))
    return most(2 * b @ u - cp.quad_form(u, A @ A.T + np.eye(len(b))) + error)


def test_a_rounded_gram_matrix():
    instances = [{"A": [[36159.50549095], [94708.09631292]], "b": [-1.0, 0]}]
    assert dg.check_dual(ridge_dual, ridge, instances=instances)
    assert dg.check_dual(partial(ridge_dual, error=1e-3), ridge, instances=instances).verdict == "refuted"


def test_a_rescaled_variable_is_no_difference():
    def dual(A, b):
        u = cp.Variable(len(b))
        return most(2 * b @ u - cp.sum_squares(A.T @ u) - cp.sum_squares(u) + (len(b) == 1))

    report = dg.check_dual(dual, ridge, instances=[{"A": [[3.0]], "b": [2.0]}])
    assert (report.verdict, report.differences) == ("refuted", ())


def lp(A, b, c):
    x = cp.Variable(len(c), name="x")
    return least(c @ x, A @ x >= b, x >= 0)


def lp_dual(A, b, c, factor=1):
    y = cp.Variable(len(b), name="y")
    return most(b @ y, A.T @ y <= factor * c, y >= 0)


@pytest.mark.parametrize("size", [1e-12, 1e-15, 1e12])
def test_a_large_multiplier_excuses_nothing(size):
    check = partial(dg.check_dual, against=lp, instances=[{"A": [[size]], "b": [size], "c": [1.0]}])
    assert check(lp_dual)
    assert check(partial(lp_dual, factor=2)).diagnosis == "too-high"


def test_values_below_the_allowance_agree_only_if_they_do_without_it():
    def make(rng):
        A, b, c = (rng.uniform(0.1, 1, shape) for shape in ((3, 2), 3, 2))
        return {"A": A, "b": 1e-7 * b, "c": 1e-7 * c}

    assert dg.check_dual(lp_dual, lp, instances=make, examples=3).examples == 3
    report = dg.check_dual(partial(lp_dual, factor=2), lp, instances=make, examples=3)
    assert report.verdict == "inconclusive" and "try other sizes" in report.reason


@pytest.mark.parametrize("distance", [cp.sum_squares, cp.norm])
@pytest.mark.parametrize(("a", "K"), [(1e-4, 0), (1e-7, 0), (1, 1e7), (1, 1e12), (1e-3, 1)])
def test_minimisers_are_told_apart_at_any_scale(distance, a, K):
    def nearest(a, sign=1, weight=1):
        return least(weight * distance(cp.Variable(len(a), name="w") - sign * a) + K)

    check = partial(dg.check_equivalent, nearest, instances=[{"a": [a, 2 * a]}])
    assert check(partial(nearest, weight=3))
    assert check(partial(nearest, sign=-1)).diagnosis == "minimiser"


@pytest.mark.parametrize("b", [1e-4, 1e-8])
def test_a_small_solution_must_be_recovered(b):
    check = partial(dg.check_dual, lp_dual, lp, instances=[{"A": [[1.0]], "b": [b], "c": [1.0]}])
    assert check(recover=lambda b: {"x": b})
    assert check(recover=lambda b: {"x": 0 * b}).diagnosis == "recovery"
    assert check(recover=lambda b: {"x": 2 * b}).diagnosis == "recovery"
