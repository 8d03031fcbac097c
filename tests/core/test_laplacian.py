"""The Laplacian kernel, against scikit-learn and a value by hand."""

import math

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.svm import SVC

import dualgap as dg
from tests.examples import SIX_X, SIX_Y, random_data


@pytest.mark.parametrize("d", [3, 1000])
@pytest.mark.parametrize("left", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("right", [np.asarray, sparse.csr_array])
def test_the_values_are_scikit_learns(d, left, right):
    rng = np.random.default_rng(d)
    A, B = (rng.normal(size=(N, d)) * (rng.random((N, d)) < 2 / d) for N in (7, 5))
    A[0] = 0
    np.testing.assert_allclose(dg.Laplacian(0.3)(left(A), right(B)), laplacian_kernel(A, B, 0.3), rtol=1e-14)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("route", [dg.verify, dg.solve])
def test_two_points_by_hand(route, exact):
    """Both multipliers are 1/(1 − K₁₂), and so is the optimum."""
    report = route(dg.hard_svm([[0, 0], [1, -2]], [-1, 1], kernel=dg.Laplacian(gamma=0.5)), exact=exact)
    assert report.verdict == "optimal"
    assert report.primal == pytest.approx(1 / (1 - math.exp(-1.5)), rel=1e-9)


def test_it_agrees_with_the_same_kernel_as_a_callable():
    built_in = dg.solve(dg.soft_svm(SIX_X, SIX_Y, kernel=dg.Laplacian(0.25)))
    supplied = dg.solve(dg.soft_svm(SIX_X, SIX_Y, kernel=lambda A, B: laplacian_kernel(A, B, 0.25)))
    assert built_in.primal == pytest.approx(supplied.primal, rel=2e-9)


def test_the_scores_are_scikit_learns():
    X, y = random_data("soft-svm", 0, N=60)
    report = dg.solve(dg.soft_svm(X, y, C=3, kernel="laplacian"))
    peer = SVC(C=3, kernel=laplacian_kernel, tol=1e-10).fit(X, y)
    assert report.verdict == "optimal"
    np.testing.assert_allclose(report.decision_function(X + 0.1), peer.decision_function(X + 0.1), atol=1e-5)


def test_only_equal_rows_cannot_be_separated():
    report = dg.solve(dg.hard_svm([[0], [1], [1]], [1, -1, 1], kernel="laplacian"))
    assert (report.verdict, report.conflict) == ("infeasible", (1, 2))
