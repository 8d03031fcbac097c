"""The wide bounds of a point that was not verified, against exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.verifier import certify, certify_unsummed, scores, unsummed

KERNELS = [None, dg.Polynomial(2, 1, 1), dg.Gaussian(0.5)]
MODELS = [dg.soft_svm, dg.svr, dg.squared_hinge, dg.logistic, dg.ridge, dg.one_class, dg.hard_svm]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("model", MODELS)
def test_the_bounds_hold_those_of_exact_arithmetic(model, kernel):
    rng = np.random.default_rng(0)
    for scale in (1e-3, 1, 50):
        X, y = scale * rng.normal(size=(6, 2)), np.array([1.0, -1] * 3)
        problem = model(X, kernel=kernel) if model is dg.one_class else model(X, y, kernel=kernel)
        beta, other = problem.y * rng.random(6), rng.normal(size=6)
        for candidate in (
            Candidate(beta),
            Candidate(beta, other[:2]) if kernel is None else Candidate(beta, None, other),
        ):
            report = certify_unsummed(problem, candidate, 1e-9)
            exact = certify(problem, report.point, exact=True)
            assert report.verdict == "undecided"
            assert report.dual <= exact.dual
            assert report.primal is None if problem.is_hard else report.primal >= exact.primal
            np.testing.assert_allclose(report.scores, exact.scores, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("kernel", "length", "w"), [(None, 3, 6), (dg.Polynomial(1, 4, 0), 6, 12)])
def test_the_bounds_are_reached_where_all_terms_point_one_way(kernel, length, w):
    """The two rows are ±z, and β = ±1 is against their targets, so w = 2z and each residual is 1 + 2‖z‖²."""
    problem = dg.ridge([[3.0], [-3.0]], [-1, 1], C=5, kernel=kernel)
    report = certify_unsummed(problem, Candidate(np.array([1.0, -1.0])), 1e-9)
    primal, dual = w**2 / 2 + 2 * 5 * (1 + w * length) ** 2, -(w**2) / 2 - 2 * (1 + 1 / 20)
    assert primal <= report.primal <= 1.2 * primal
    assert 1.05 * dual <= report.dual <= dual


def test_the_length_of_w_is_rounded_up_where_no_loss_hides_it():
    """The rows are equal and ‖z‖ = 1, so ‖w‖ is the coefficients' sum, which float64 rounds down to 1."""
    problem = dg.svr([[0], [0]], [0, 0], C=1e-60, kernel=dg.Gaussian(1))
    report = certify_unsummed(problem, Candidate(np.zeros(2), None, np.array([1, 2.0**-53])), 1e-9)
    assert (1 + Fraction(1, 2**53)) ** 2 / 2 <= Fraction(report.primal) < 0.5 + 1e-15


def test_a_score_that_underflows_still_has_its_loss():
    problem = dg.svr([[1e-200], [-1e-200]], [0, 0], C=1e200, epsilon=0)
    report = certify_unsummed(problem, Candidate(np.zeros(2), np.array([1e-200])), 1e-9)
    assert Fraction(report.primal) >= 2 * Fraction(1e200) * Fraction(1e-200) ** 2


def test_b_is_the_best_for_a_sample_of_the_rows_that_have_weight(monkeypatch):
    monkeypatch.setattr(unsummed, "SAMPLE_ROWS", 3)
    y, weights = [90, 1, 50, 50, 2, 50, 50, 7], [0] + [1] * 7
    problem = dg.svr(sparse.csr_array(np.ones((8, 1))), y, epsilon=0, sample_weight=weights)
    assert certify_unsummed(problem, Candidate(np.zeros(8), np.array([0.5])), 1e-9).b == 2 - 0.5


def test_no_bound_is_given_where_the_derivation_does_not_hold(monkeypatch):
    X, y, point = np.eye(2), [1, -1], Candidate(np.array([0.5, -0.5]))
    problem = dg.soft_svm(X, y)
    assert certify_unsummed(problem, point, 1e-9) is not None
    for refused in (
        (dg.soft_svm(X, y, kernel="precomputed"), point),
        (dg.nu_svm(X, y), point),
        (problem, Candidate(w=np.ones(2))),
        (problem, Candidate(point.beta, np.array([np.nan, 0]))),
        (problem, Candidate(point.beta, np.array([1e200, 0]))),
    ):
        assert certify_unsummed(*refused, 1e-9) is None
    monkeypatch.setattr(scores, "arithmetic_fault", lambda: "spoiled")
    assert certify_unsummed(problem, point, 1e-9) is None
