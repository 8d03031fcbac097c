"""Bad input gets an error that names its cause."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import dualgap as dg
from tests.examples import SIX_X, SIX_Y

X, y = np.array(SIX_X, dtype=float), SIX_Y
SIX = dg.soft_svm(X, y)


def with_value(value):
    spoiled = X.copy()
    spoiled[2, 0] = value
    return spoiled


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dg.soft_svm(with_value(np.nan), y), r"X\[2, 0\] is NaN"),
        (lambda: dg.soft_svm(sparse.csr_array(with_value(np.inf)), y), r"X\[2, 0\] is infinite"),
        (lambda: dg.soft_svm(with_value(1e200), y), "past the limit"),
        (lambda: dg.soft_svm(np.ma.masked_equal(X, 3), y), "masked"),
        (lambda: dg.soft_svm(list(np.ma.masked_equal(X, 3)), y), "masked"),
        (lambda: dg.soft_svm([[1, 0], [1]], [0, 1], kernel="precomputed"), "rectangular"),
        (lambda: dg.soft_svm(X + 1j, y), "real numbers"),
        (lambda: dg.soft_svm([[1], [2, 3]], [0, 1]), "rectangular"),
        (lambda: dg.soft_svm(pd.DataFrame({"a": list("uvwxyz")}), y), "real numbers"),
        (lambda: dg.soft_svm(X.ravel(), y), "reshape"),
        (lambda: dg.soft_svm(np.empty((0, 2)), []), "empty"),
        (lambda: dg.soft_svm(sparse.csr_array((6, 2_000_000_000)), y), "features are past the limit"),
        (lambda: dg.soft_svm(X, [1] * 6), "only one class"),
        (lambda: dg.soft_svm(X, [0, 1, 2] * 2), "has 3"),
        (lambda: dg.soft_svm(X, y[:5]), "X has 6 rows, but y has 5"),
        (lambda: dg.soft_svm(X, [*y[:5], np.nan]), r"y\[5\]"),
        (lambda: dg.soft_svm(X, ["a", "b", None] * 2), r"y\[2\]"),
        (lambda: dg.svr(X, [*y[:5], np.nan]), r"y\[5\] is NaN"),
        (lambda: dg.soft_svm(X, y, C=0), "C must be positive"),
        (lambda: dg.soft_svm(X, y, C=np.inf), "C must be finite"),
        (lambda: dg.soft_svm(X, y, C="1"), "C must be a number"),
        (lambda: dg.soft_svm(X, y, C=1, lam=1), "not both"),
        (lambda: dg.svr(X, y, epsilon=-1), "epsilon must be non-negative"),
        (lambda: dg.soft_svm(X, y, sample_weight=[1, 1, -1, 1, 1, 1]), r"sample_weight\[2\] is negative"),
        (lambda: dg.soft_svm(X, y, sample_weight=[1, 1, 0, 1, 0, 0]), "only one class has a positive weight"),
        (lambda: dg.svr(X, y, sample_weight=np.zeros(6)), "every sample weight is zero"),
        (lambda: dg.Gaussian(0), "gamma must be positive"),
        (lambda: dg.Polynomial(2.5), "whole number"),
        (lambda: dg.soft_svm(X, y, kernel="sigmoid"), "unknown kernel"),
        (lambda: dg.soft_svm(X * 1e100, y, kernel=dg.Polynomial(5)), "overflows"),
        (lambda: dg.soft_svm(X[:2], y[1:3], kernel=[[1, 2], [2, 1]]), "smallest eigenvalue is -1,"),
        (lambda: dg.soft_svm(X, y, kernel=lambda A, B: np.tanh(A @ B.T - 1)), "smallest eigenvalue"),
        (lambda: dg.soft_svm(X, y, kernel=dg.Polynomial(2, 1, -1)), "smallest eigenvalue"),
        (lambda: dg.soft_svm(X, y, kernel=np.triu(np.ones((6, 6)))), "not symmetric"),
        (lambda: dg.soft_svm(X, y, kernel=np.eye(5)), r"need \(6, 6\)"),
        (lambda: dg.soft_svm(X, y, kernel=lambda a, b: 1.0), "two matrices"),
        (lambda: dg.verify(X), "expected a problem"),
        (lambda: dg.verify(SIX, solver="nobody"), "not installed"),
        (lambda: dg.verify(SIX, tol=0), "tol must be positive"),
        (lambda: dg.verify(SIX, tol=1), "below 1"),
        (lambda: dg.primal(SIX, form="tube"), "slack, hinge, lambda, norm-bound"),
        (lambda: dg.primal(SIX, R=1), "norm-bound"),
        (lambda: dg.verify(dg.svr(np.zeros((3001, 1)), np.zeros(3001), kernel="rbf")), "limit is 3,000"),
        (lambda: dg.solve(dg.svr(np.zeros((2001, 1)), np.zeros(2001), kernel="rbf"), exact=True), "2,000"),
        (lambda: dg.check(SIX), "nothing to check"),
        (lambda: dg.check(SIX, alpha=[1, 2]), "alpha needs 6 values"),
        (lambda: dg.check(SIX, w=[np.nan]), "NaN"),
        (lambda: dg.check(SIX, alpha=y, beta=y), "not both"),
        (lambda: dg.check(dg.svr(X, y), alpha=y), "the pair"),
        (lambda: dg.check(dg.ridge(X, y), w=[1], b=2), "fixes b"),
        (lambda: dg.check(dg.soft_svm(X, y, kernel="rbf"), w=[1]), "linear kernel only"),
        (lambda: dg.solve(SIX).predict([[1, 2]]), "2 columns"),
    ],
)
def test_the_cause_is_named(call, message):
    with pytest.raises(dg.InputError, match=message):
        call()


@pytest.mark.parametrize(("low", "high"), [(0, 1), (1, 2), ("no", "yes"), ("9", "10"), (False, True)])
def test_the_label_that_sorts_last_is_positive(low, high):
    report = dg.verify(dg.soft_svm(X, [high if label > 0 else low for label in y]))
    assert report.w == pytest.approx([0.5])
    assert report.predict([[0], [9]]).tolist() == [low, high]


def test_a_problem_does_not_change_with_the_users_array():
    data = X.copy()
    problem = dg.soft_svm(data, y)
    data[:] = 0
    assert dg.verify(problem).primal == pytest.approx(25 / 8)


def test_fractions_and_large_integers_are_kept():
    thirds = dg.verify(dg.hard_svm([[Fraction(1, 3)], [Fraction(-1, 3)]], [1, -1]), exact=True)
    assert thirds.exact.objective == Fraction(9, 2)
    neighbours = dg.verify(dg.hard_svm([[2**60 + 1], [2**60]], [1, -1]))  # equal in float64
    assert neighbours.dual <= 2 <= neighbours.primal
    assert neighbours.verdict == "optimal"
