"""The verifier's float64 passes over a large kernel, against double-double."""

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

import dualgap as dg
from dualgap.verifier.rounding.arithmetic import FLOAT
from dualgap.verifier.rounding.double_double import double_double
from dualgap.verifier.scores import kernel_scores


def scores_and_errors(X, gamma, C):
    """The verifier's scores for some β, and how far they are from sums of differences in double-double."""
    rng = np.random.default_rng(1)
    beta = rng.random(X.shape[0]) / X.shape[0] * (np.arange(X.shape[0]) % 3 > 0)
    problem = dg.one_class(X, C=C, kernel=dg.Gaussian(gamma))
    scores = kernel_scores(problem, FLOAT, beta, beta)
    rows, checked = X.toarray() if sparse.issparse(X) else X, np.flatnonzero(beta)[::40]
    squares = sum((double_double(column[checked, None]) - column) ** 2 for column in rows.T)
    K = np.exp(-gamma * squares)  # to within an ulp of float64, where the radius allows for eight
    errors = [float(K[m] @ beta - scores.primal[n]) for m, n in enumerate(checked)]
    return scores.radius[checked], np.abs(errors)


@pytest.mark.parametrize(
    ("d", "gamma", "offset"),
    [(1, 1.0, 0), (20, 0.05, 0), (20, 0.05, 1e7), (3, 9.0, 5), (100, 0.01, 0), (150, 0.01, 0)],
)
def test_the_second_pass_is_tighter_and_still_holds_the_truth(d, gamma, offset):
    X = np.random.default_rng(d).normal(size=(1020, d)) + offset
    (plain, plain_error), (fine, fine_error) = (scores_and_errors(X, gamma, C) for C in (1e-3, 1e9))
    assert (plain_error <= plain).all()
    assert (fine_error <= fine).all()
    assert (fine < plain / 2).all()


@pytest.mark.parametrize("C", [1e-3, 1e9])
def test_sparse_rows_past_one_block(C):
    radius, error = scores_and_errors(sparse.random_array((1600, 90), density=0.015, rng=0).tocsr(), 0.7, C)
    assert (error <= radius).all()


def test_threads_change_no_bit():
    X = np.random.default_rng(0).normal(size=(1600, 3))
    problem, found = dg.one_class(X, C=1e-3, kernel=dg.Gaussian()), []
    for threads in (1, 3):
        with threadpool_limits(threads):
            scores = kernel_scores(problem, FLOAT, X[:, 0].copy(), X[:, 1].copy())
        found.append([scores.primal, scores.dual, scores.radius])
    np.testing.assert_array_equal(*found)
